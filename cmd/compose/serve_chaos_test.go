//go:build unix

package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/llm/llmtest"
)

var chaosRuns = flag.Int("chaos-runs", 30, "how many runs TestClusterSurvivesChaos makes; from 1000, pauses outlast leases")

// chaosSpec pays twice. A payment's line in the ledger is its idempotency key.
const chaosSpec = `
layers:
  - type: history
  - type: tools
    config:
      tools: [{name: pay, description: Pay., command: [sh, -c, "echo $COMPOSE_IDEMPOTENCY_KEY >> ledger; sleep 0.1; echo $COMPOSE_IDEMPOTENCY_KEY"]}]
  - {type: model, config: {provider: openai, model: m, base_url: %q}}
`

func TestClusterSurvivesChaos(t *testing.T) {
	t.Parallel()
	runs, pause, calm := *chaosRuns, 500*time.Millisecond, 300*time.Millisecond
	if runs >= 1000 {
		pause, calm = 40*time.Second, 2*time.Second // a run that nobody takes over fails the test
	}
	database := pgtest.Start(t)
	provider := llmtest.ServeFunc(t, func(r *llmtest.Request) llmtest.Reply {
		reply := llmtest.Call("pay", "{}")
		if r.Turn == 2 {
			reply = llmtest.Say("Paid twice.")
		}
		reply.Delay = 300 * time.Millisecond
		return reply
	})
	dir, store := specFolder(t, map[string]string{"pay.yaml": fmt.Sprintf(chaosSpec, provider.URL)}), database.Database(t)
	var nodes [3]atomic.Pointer[nodeProcess]
	var frozen [3]atomic.Bool
	for i := range nodes {
		nodes[i].Store(startNode(t, dir, store, "--workers=8"))
	}
	anyNode := func() *nodeProcess {
		for {
			if i := rand.N(len(nodes)); !frozen[i].Load() {
				return nodes[i].Load()
			}
		}
	}

	// Each client asks whichever node is there, and repeats what was not answered.
	logs := make([][]gjson.Result, runs)
	var next, ended atomic.Int64
	var clients sync.WaitGroup
	for range min(runs, 60) {
		clients.Go(func() {
			for i := int(next.Add(1)) - 1; i < runs; i = int(next.Add(1)) - 1 {
				for run := ""; !hasEnded(logs[i]) && t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
					if run == "" {
						reply, _ := anyNode().try("/v1/runs", `{"spec": "pay", "prompt": "Pay"}`, "Idempotency-Key", fmt.Sprint(i))
						run = reply.Get("run_id").Str
						continue
					}
					_ = anyNode().follow(run, int64(len(logs[i])), func(e gjson.Result) {
						if e.Get("seq").Exists() {
							logs[i] = append(logs[i], e)
						}
					})
				}
				ended.Add(1)
			}
		})
	}

	random, start := rand.New(rand.NewPCG(9, uint64(runs))), time.Now()
	kills, pauses, crashed := 0, 0, false
	for int(ended.Load()) < runs || !crashed {
		if time.Sleep(calm + time.Duration(random.Int64N(int64(calm)))); time.Since(start) > 5*time.Minute+time.Duration(runs)*time.Second/3 {
			t.Fatalf("only %d runs ended; a log:\n%s", ended.Load(), anyNode().logged())
		}
		i := random.IntN(len(nodes))
		switch node := nodes[i].Load(); {
		case !crashed && int(ended.Load()) >= runs/3:
			database.Crash(t)
			crashed = true
		case frozen[i].Load() || kills+pauses >= runs/10:
		case (kills+pauses)%2 == 0 || frozen[0].Load() || frozen[1].Load() || frozen[2].Load():
			node.kill()
			nodes[i].Store(startNode(t, dir, store, "--workers=8"))
			kills++
		default:
			frozen[i].Store(true)
			node.signal(syscall.SIGSTOP)
			time.AfterFunc(pause, func() { node.signal(syscall.SIGCONT); frozen[i].Store(false) })
			pauses++
		}
	}
	clients.Wait()

	ledger, _ := os.ReadFile(filepath.Join(dir, "ledger"))
	paid := map[string]int{}
	for key := range strings.FieldsSeq(string(ledger)) {
		if paid[key]++; paid[key] > 1 {
			t.Errorf("the payment %s was made twice", key)
		}
	}
	outcomes, slowest := map[string]int{}, time.Duration(0)
	for _, log := range logs {
		slowest = max(slowest, checkChaosRun(t, anyNode(), log, paid, outcomes))
	}
	t.Logf("%d runs in %v, %d kills, %d pauses, %d payments, slowest takeover %v: %v",
		runs, time.Since(start).Round(time.Second), kills, pauses, len(paid), slowest.Round(100*time.Millisecond), outcomes)
	if len(paid) > outcomes["tool_started"] || outcomes["run_started"] != runs {
		t.Errorf("%d payments, and the events %v", len(paid), outcomes)
	}
	if first := anyNode().call("/v1/runs?limit=200", ""); runs < 200 && int(first.Get("runs.#").Int()) != runs {
		t.Errorf("%d keys made %s runs", runs, first.Get("runs.#"))
	}
	if runs >= 1000 && (slowest == 0 || slowest > 30*time.Second) {
		t.Errorf("the slowest takeover took %v", slowest)
	}
}

func hasEnded(log []gjson.Result) bool {
	return len(log) > 0 && log[len(log)-1].Get("data.status").Exists()
}

// checkChaosRun compares what a client saw with the store and the ledger. It
// returns the longest silence that ended in a takeover.
func checkChaosRun(t *testing.T, node *nodeProcess, seen []gjson.Result, paid, outcomes map[string]int) (slowest time.Duration) {
	run := seen[0].Get("run_id").Str
	stored := node.call("/v1/runs/"+run+"/events?limit=1000", "").Get("events").Array()
	if len(stored) != len(seen) {
		t.Fatalf("%s: the client saw %d events of %d", run, len(seen), len(stored))
	}
	for i, e := range stored {
		kind := e.Get("type").Str
		if outcomes[kind]++; int(seen[i].Get("seq").Int()) != i+1 || seen[i].Get("[type,time]").Raw != e.Get("[type,time]").Raw || hasEnded(stored[:i]) {
			t.Errorf("%s: the event %d is %s, and the client saw %s", run, i+1, e, seen[i])
		}
		switch kind {
		case "run_recovered":
			slowest = max(slowest, e.Get("time").Time().Sub(stored[i-1].Get("time").Time()))
		case "tool_finished":
			if paid[strings.TrimSpace(e.Get("data.content").Str)] != 1 {
				t.Errorf("%s: the ledger lacks %s", run, e)
			}
		case "run_failed", "run_cancelled":
			t.Errorf("%s: %s", run, e)
		}
	}
	return slowest
}
