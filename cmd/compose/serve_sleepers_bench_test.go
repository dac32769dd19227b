//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/sqlite"
)

const sleeperSpec = `
inputs: {tenant: {type: integer}}
layers:
  - type: history
  - type: timer
  - {type: context, config: {values: {tenant: "${inputs.tenant}"}}}
  - {type: tools, config: {tools: [{name: pay, description: Pay., command: ["true"], confirm: true}]}}
  - {type: model, config: {provider: openai, model: m, base_url: %q}}
`

// sleeperModel sets a timer for the time in its prompt, or pays if the prompt says so.
func sleeperModel(r *llmtest.Request) llmtest.Reply {
	switch {
	case r.Turn > 0:
		return llmtest.Say("Done.")
	case r.Last().Text == "pay":
		return llmtest.Call("pay", "{}")
	}
	return rig.Call("timer_set", "at", r.Last().Text, "note", "Ring.")
}

// A sleeperNode is a node on a store of its own.
type sleeperNode struct {
	*testing.B
	dir, store  string
	databaseCPU func() time.Duration
	node        *nodeProcess
	perSession  time.Duration // how long it last took to start one
}

func newSleeperNode(b *testing.B, kind string) *sleeperNode {
	spec := fmt.Sprintf(sleeperSpec, llmtest.ServeFunc(b, sleeperModel).URL)
	n := &sleeperNode{B: b, dir: specFolder(b, map[string]string{"sleeper.yaml": spec})}
	n.store = filepath.Join(n.dir, "sessions.db")
	n.databaseCPU = func() time.Duration { return 0 }
	if kind == "postgres" {
		server := pgtest.Start(b)
		n.store = server.Database(b)
		n.databaseCPU = server.CPU
	}
	n.node = startNode(b, n.dir, n.store)
	return n
}

// BenchmarkServeSleepers gives what 100,000 sleeping sessions cost a node: while it is
// idle, when it lists the calls that wait, and in how late other timers fire.
func BenchmarkServeSleepers(b *testing.B) {
	for _, kind := range []string{"sqlite", "postgres"} {
		b.Run(kind, func(b *testing.B) {
			full := newSleeperNode(b, kind)
			full.startSessions("sleeper", 1000, func(int) string { return time.Now().AddDate(1, 0, 0).Format(time.RFC3339) })
			multiplySessions(b, full.store, 100)
			full.startSessions("asker", 500, func(int) string { return "pay" })

			// A process that has never worked shows what the store's contents alone cost.
			full.node.kill()
			full.node = startNode(b, full.dir, full.store)
			empty := newSleeperNode(b, kind)
			reportIdle(b, map[string]*sleeperNode{"0": empty, "100000": full})
			empty.node.kill()

			full.reportPages()
			full.reportLateness("20/s", 200, 50*time.Millisecond)
			full.reportLateness("burst", 1000, 0)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// startSessions makes the first run of some sessions, in ten tenants.
func (n *sleeperNode) startSessions(prefix string, count int, prompt func(i int) string) {
	start := time.Now()
	inParallel(n.B, count, 64, func(i int) error {
		reply, err := n.node.try("/v1/runs?wait=1m", fmt.Sprintf(
			`{"spec": "sleeper", "session": "%s%d", "prompt": %q, "inputs": {"tenant": %d}}`, prefix, i, prompt(i), i%10))
		if err == nil && reply.Get("background_calls.#").Int()+reply.Get("deferred_tool_calls.#").Int() != 1 {
			err = fmt.Errorf("no call waits in %s, as when its time has passed before it was set", reply.Get("session"))
		}
		return err
	})
	n.perSession = time.Since(start) / time.Duration(count)
}

// cpu returns the time that the node has used, as Linux counts it.
func (n *nodeProcess) cpu() time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.cmd.Process.Pid))
	rig.Must(n, err)
	var total time.Duration
	for _, field := range strings.Fields(string(stat))[13:15] {
		ticks, _ := strconv.Atoi(field)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}

// reportIdle watches nodes side by side while they have nothing to do.
func reportIdle(b *testing.B, bySleepers map[string]*sleeperNode) {
	const idleTime = 20 * time.Second
	time.Sleep(5 * time.Second) // for the start, and in a cluster the election
	nodeBefore := map[string]time.Duration{}
	databaseBefore := map[string]time.Duration{}
	for sleepers, n := range bySleepers {
		nodeBefore[sleepers] = n.node.cpu()
		databaseBefore[sleepers] = n.databaseCPU()
	}
	time.Sleep(idleTime)
	percent := func(used time.Duration) float64 { return 100 * used.Seconds() / idleTime.Seconds() }
	for sleepers, n := range bySleepers {
		b.ReportMetric(percent(n.node.cpu()-nodeBefore[sleepers]), "node-%core@"+sleepers)
		b.ReportMetric(percent(n.databaseCPU()-databaseBefore[sleepers]), "database-%core@"+sleepers)
		b.ReportMetric(n.node.megabytes("RssAnon"), "MB@"+sleepers)
	}
}

// reportPages gives the median time for 50 calls. All the sleepers are older than the
// approvals, and have the same spec and tenants.
func (n *sleeperNode) reportPages() {
	for name, query := range map[string]string{"plain": "", "spec": "?spec=sleeper", "tenant": "?context=tenant=7", "all": "?all=true"} {
		took := make([]time.Duration, 101)
		for i := range took {
			start := time.Now()
			page := n.node.call("/v1/pending"+query, "")
			took[i] = time.Since(start)
			if page.Get("pending.#").Int() != 50 {
				n.Fatal(page)
			}
		}
		slices.Sort(took)
		n.ReportMetric(took[len(took)/2].Seconds()*1000, "ms-page-"+name)
	}
}

// reportLateness sets timers that are due at some interval, and gives the time from
// when each is due until its run has recorded its end.
func (n *sleeperNode) reportLateness(name string, count int, interval time.Duration) {
	first := time.Now().Add(3*time.Second + 3*n.perSession*time.Duration(count))
	dueAt := func(i int) time.Time { return first.Add(time.Duration(i-1) * interval) }
	n.startSessions(name, count, func(i int) string { return dueAt(i).Format(time.RFC3339Nano) })
	time.Sleep(time.Until(first))
	cpuBefore := n.node.cpu() + n.databaseCPU()
	time.Sleep(time.Until(dueAt(count)))

	host := n.openHost()
	n.node.until("all have fired", func() bool {
		time.Sleep(500 * time.Millisecond)
		due, err := host.Pending(n.Context(), session.PendingFilter{All: true, ExpiresBefore: time.Now(), Limit: 1})
		rig.Must(n, err)
		open, err := host.Runs(n.Context(), session.RunFilter{Open: true, Limit: 1})
		rig.Must(n, err)
		return len(due)+len(open) == 0
	})
	cpu := n.node.cpu() + n.databaseCPU() - cpuBefore

	late := make([]time.Duration, count)
	for i := range late {
		late[i] = n.lateness(host, fmt.Sprint(name, i+1))
	}
	slices.Sort(late)
	n.ReportMetric(late[count/2].Seconds(), "s-late-p50@"+name)
	n.ReportMetric(late[count*99/100-1].Seconds(), "s-late-p99@"+name)
	n.ReportMetric(cpu.Seconds()*1000/float64(count), "CPU-ms/timer@"+name)
}

// lateness returns how late the one timer of a session has fired.
func (n *sleeperNode) lateness(host *session.Host, name string) time.Duration {
	runs, err := host.Runs(n.Context(), session.RunFilter{Session: name})
	rig.Must(n, err)
	var due time.Time
	for _, run := range slices.Backward(runs) {
		events, err := host.Events(n.Context(), run.ID, 0, 0)
		rig.Must(n, err)
		for _, event := range events {
			switch data := event.Data.(type) {
			case *runner.ToolDeferred:
				due = data.WakeAt
			case *runner.WaitEnded:
				return event.Time.Sub(due)
			}
		}
	}
	n.Fatalf("the timer of %s has not fired", name)
	return 0
}

func (n *sleeperNode) openHost() *session.Host {
	if strings.Contains(n.store, "://") {
		store, err := postgres.Open(n.Context(), n.store)
		rig.Must(n, err)
		n.Cleanup(func() { store.Close() })
		return session.New(store)
	}
	store, err := sqlite.Open(n.Context(), n.store)
	rig.Must(n, err)
	n.Cleanup(func() { store.Close() })
	return session.New(store)
}
