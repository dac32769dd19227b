//go:build linux

package main

import (
	"bufio"
	"flag"
	"fmt"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
)

var (
	batchRows = flag.Int("rows", 300, "how many rows the batch has")
	rowBytes  = flag.Int("row-bytes", 100, "how long the text of each is")
)

func TestABatchThatIsKilledHasEveryRowOnce(t *testing.T) {
	t.Parallel()
	s, rows := &site{t, t.TempDir()}, *batchRows
	var asked, spans atomic.Int64
	var allowed atomic.Int64 // calls; later ones wait, so that no batch ends before its signal
	provider := llmtest.ServeFunc(t, func(req *llmtest.Request) llmtest.Reply {
		call := asked.Add(1)
		for call > allowed.Load() && t.Context().Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		return llmtest.Reply{Text: strings.Fields(req.Last().Text)[0], Usage: &llm.Usage{InputTokens: 10, OutputTokens: 1}}
	})
	collector := countSpans(t, "invoke_agent spec", &spans)
	s.check(os.WriteFile(s.path("spec.yaml"), fmt.Appendf(nil, "layers: [{type: model, config: {provider: openai, model: m, base_url: %q}}]", provider.URL), 0o600))
	file, err := os.Create(s.path("rows.csv"))
	s.check(err)
	w := bufio.NewWriter(file)
	fmt.Fprintln(w, "id,prompt")
	for i := range rows {
		fmt.Fprintf(w, "r%d,r%[1]d %s\n", i, strings.Repeat("word ", *rowBytes/5))
	}
	s.check(w.Flush())
	s.check(file.Close())

	const concurrency = 8
	args := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector, "compose", "batch", "spec.yaml", "rows.csv", "--out", "out.jsonl"}
	share := int64(rows / 10)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGKILL, syscall.SIGKILL} {
		before := asked.Load()
		allowed.Store(before + 2*share)
		p := s.launch("env", args...)
		s.await("rows", func() bool { return asked.Load() > before+share })
		t.Log(peakMemory(p))
		s.check(p.Process.Signal(signal))
		allowed.Add(concurrency) // for the calls that Ctrl-C lets finish
		if code := p.code(); signal == syscall.SIGINT && code != 130 {
			t.Errorf("Ctrl-C exits %d:\n%s", code, &p.notes)
		}
	}
	allowed.Store(math.MaxInt64)
	last := s.launch("env", args...)
	if want := fmt.Sprintf("%d tokens in, %d out", 10*rows, rows); last.code() != 0 || !strings.Contains(last.notes.String(), want) {
		t.Fatalf("want %s, got:\n%s", want, &last.notes)
	}
	out, err := os.ReadFile(s.path("out.jsonl"))
	s.check(err)
	seen := map[string]bool{}
	for line := range strings.Lines(string(out)) {
		id := gjson.Get(line, "id").Str
		if seen[id] || !gjson.Valid(line) || gjson.Get(line, "output").Str != id {
			t.Fatalf("a wrong line: %s", line)
		}
		seen[id] = true
	}
	// Only a call that was in flight at a kill is made again.
	if again := int(asked.Load()) - rows; len(seen) != rows || again > 3*concurrency || spans.Load() == 0 {
		t.Errorf("%d rows of %d, %d calls made again, %d runs traced", len(seen), rows, again, spans.Load())
	}
	t.Logf("%d calls were made again", int(asked.Load())-rows)
}

func peakMemory(p *process) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)) // it is only logged
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	peak, _, _ := strings.Cut(rest, "\n")
	return "peak memory " + strings.TrimSpace(peak)
}
