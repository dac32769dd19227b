//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/sqlitedb"
	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/llm/llmtest"
)

func benchStores(b *testing.B, bench func(b *testing.B, store string)) {
	b.Run("sqlite", func(b *testing.B) { bench(b, filepath.Join(b.TempDir(), "sessions.db")) })
	b.Run("postgres", func(b *testing.B) { bench(b, pgtest.Start(b).Database(b)) })
}

// inParallel does count things, with so many clients.
func inParallel(b *testing.B, count, clients int, do func(i int) error) {
	var next atomic.Int64
	var all sync.WaitGroup
	for range clients {
		all.Go(func() {
			for i := int(next.Add(1)); i <= count && !b.Failed(); i = int(next.Add(1)) {
				if err := do(i); err != nil {
					b.Error(err)
				}
			}
		})
	}
	if all.Wait(); b.Failed() {
		b.FailNow()
	}
}

func numberIn(text, pattern string) float64 {
	number, _ := strconv.ParseFloat(regexp.MustCompile(pattern).FindStringSubmatch(text)[1], 64)
	return number
}

func (n *nodeProcess) megabytes(field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.cmd.Process.Pid))
	return numberIn(string(status), field+`:\s+(\d+)`) * 1024 / 1e6
}

// BenchmarkServeStreams gives a node's peak memory with 1,000 runs at once, each
// streaming five pieces a second from its model to a client.
func BenchmarkServeStreams(b *testing.B) {
	const runs = 1000
	benchStores(b, func(b *testing.B, store string) {
		var streaming atomic.Int64
		enough := make(chan struct{})
		provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			for {
				fmt.Fprint(w, `data: {"choices": [{"delta": {"content": "a few more words "}}]}`+"\n\n")
				w.(http.Flusher).Flush()
				select {
				case <-time.After(200 * time.Millisecond):
				case <-r.Context().Done():
					return
				case <-enough:
					fmt.Fprint(w, `data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}`+"\n\ndata: [DONE]\n\n")
					return
				}
			}
		}))
		b.Cleanup(provider.Close)
		talk := fmt.Sprintf("layers: [{type: history}, {type: model, config: {provider: openai, model: m, base_url: %q}}]", provider.URL)
		node := startNode(b, specFolder(b, map[string]string{"talk.yaml": talk}), store, "--workers=1000")
		inParallel(b, runs, runs, func(int) error {
			reply, err := node.try("/v1/runs", `{"spec": "talk", "prompt": "Talk"}`)
			if err != nil {
				return err
			}
			deltas, last := 0, ""
			err = node.follow(reply.Get("run_id").Str, 0, func(e gjson.Result) {
				if last = e.Get("type").Str; last != "text_delta" {
					return
				}
				if deltas++; deltas == 50 && streaming.Add(1) == runs { // so none ends before all have streamed
					close(enough)
				}
			})
			if err == nil && last != "run_succeeded" {
				err = fmt.Errorf("a stream ended with %q", last)
			}
			return err
		})
		b.ReportMetric(node.megabytes("VmHWM"), "peak-MB")
		b.ReportMetric(0, "ns/op")
	})
}

// BenchmarkServePending gives the median time for a page of waiting calls, from
// a store with 1,000 waiting sessions and from one with 100,000, asked in turn.
func BenchmarkServePending(b *testing.B) {
	const ask = `
inputs: {tenant: {type: integer}}
layers:
  - type: history
  - type: ask-human
  - {type: context, config: {values: {tenant: "${inputs.tenant}"}}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: ask_human, arguments: {question: "Go on?"}}]}]}}`
	for _, kind := range []string{"sqlite", "postgres"} {
		b.Run(kind, func(b *testing.B) {
			var nodes []*nodeProcess
			for _, sessions := range []int{1000, 100_000} {
				dir := specFolder(b, map[string]string{"ask.yaml": ask})
				store := filepath.Join(dir, "sessions.db")
				if kind == "postgres" {
					store = pgtest.Start(b).Database(b)
				}
				node := startNode(b, dir, store)
				inParallel(b, 1000, 64, func(i int) error {
					_, err := node.try("/v1/runs?wait=1m", fmt.Sprintf(`{"spec": "ask", "prompt": "Go", "inputs": {"tenant": %d}}`, i%10))
					return err
				})
				multiplySessions(b, store, sessions/1000)
				nodes = append(nodes, node)
			}
			for name, query := range map[string]string{"all": "", "spec": "?spec=ask", "tenant": "?context=tenant=7"} {
				var took [2][]time.Duration
				for i := range 600 {
					start := time.Now()
					page := nodes[i%2].call("/v1/pending"+query, "")
					if took[i%2] = append(took[i%2], time.Since(start)); page.Get("pending.#").Int() != 50 {
						b.Fatal(page)
					}
				}
				for i, size := range []string{"1000", "100000"} {
					b.ReportMetric(float64(slices.Sorted(slices.Values(took[i]))[150].Microseconds())/1000, "ms-"+name+"@"+size)
				}
			}
			b.ReportMetric(nodes[0].megabytes("RssAnon"), "MB@1000")
			b.ReportMetric(nodes[1].megabytes("RssAnon"), "MB@100000")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// multiplySessions copies the rows that a listing or a sweep reads, which is much faster than making runs.
func multiplySessions(b *testing.B, store string, times int) {
	var script string
	for _, insert := range []string{
		`sessions (name, revision, last_run, open_run, touched, state) SELECT name || '-' || i, revision, last_run, open_run, touched, state FROM sessions`,
		`runs (id, session, spec, status, lease, created, ended, announce_at, digest, spec_path, file, owner)
			SELECT id || '-' || i, session || '-' || i, spec, status, lease, created, ended, announce_at, digest, spec_path, file, owner FROM runs`,
		`pending (place, session, spec, call, answerable, expires, body)
			SELECT place || '-' || i, session || '-' || i, spec, call, answerable, expires, body FROM pending`,
		`labels (label, place, needs_answer) SELECT label, place || '-' || i, needs_answer FROM labels`,
	} {
		script += fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO %s, n WHERE i > 1;`, times, insert)
	}
	if strings.Contains(store, "://") {
		pgtest.Exec(b, store, "SET search_path = compose;"+script)
		pgtest.Exec(b, store, "VACUUM ANALYZE") // as autovacuum would have by then
		pgtest.Exec(b, store, "CHECKPOINT")
		return
	}
	db, err := sqlitedb.Open(b.Context(), store, sqlitedb.Rebuildable)
	if err == nil {
		defer db.Close()
		_, err = db.Exec(script)
	}
	if err != nil {
		b.Fatal(err)
	}
}

// BenchmarkServeThroughput makes runs of one turn, from 256 clients. Beside
// their rate it gives the CPU time that a run costs the nodes and the database.
func BenchmarkServeThroughput(b *testing.B) {
	for _, c := range []struct {
		store string
		nodes int
		delay time.Duration
		runs  int
	}{
		{"sqlite", 1, 0, 2000},
		{"postgres", 1, 0, 2000},
		{"postgres", 3, 0, 2000},
		{"postgres", 1, time.Second, 640},
		{"postgres", 3, time.Second, 1920},
	} {
		b.Run(fmt.Sprintf("%s/nodes=%d/model=%v", c.store, c.nodes, c.delay), func(b *testing.B) {
			provider := llmtest.ServeFunc(b, func(*llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "Hello.", Delay: c.delay} })
			dir := specFolder(b, map[string]string{"hi.yaml": fmt.Sprintf(
				"layers: [{type: history}, {type: model, config: {provider: openai, model: m, base_url: %q}}]", provider.URL)})
			store, databaseCPU := filepath.Join(dir, "sessions.db"), func() time.Duration { return 0 }
			if c.store == "postgres" {
				server := pgtest.Start(b)
				store, databaseCPU = server.Database(b), server.CPU
			}
			var nodes []*nodeProcess
			for range c.nodes {
				nodes = append(nodes, startNode(b, dir, store))
			}
			start, before := time.Now(), databaseCPU()
			inParallel(b, c.runs, 256, func(i int) error {
				reply, err := nodes[i%len(nodes)].try("/v1/runs?wait=1m", `{"spec": "hi", "prompt": "Hi"}`)
				if err == nil && reply.Get("status").Str != "succeeded" {
					err = fmt.Errorf("got %s", reply)
				}
				return err
			})
			runs := float64(c.runs)
			b.ReportMetric(runs/time.Since(start).Seconds(), "runs/s")
			b.ReportMetric((databaseCPU()-before).Seconds()*1000/runs, "database-CPU-ms/run")
			var spent time.Duration
			for _, node := range nodes {
				node.kill()
				spent += node.cmd.ProcessState.UserTime() + node.cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(spent.Seconds()*1000/runs, "node-CPU-ms/run")
			b.ReportMetric(0, "ns/op")
		})
	}
}
