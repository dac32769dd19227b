//go:build linux

package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
)

func (s *site) put(name, content string) {
	s.Helper()
	s.check(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.check(os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *site) replace(name, old, replacement string) {
	s.Helper()
	s.put(name, strings.Replace(rig.Read(s.path(name)), old, replacement, 1))
}

// rowLines returns the lines of out.jsonl by their ids.
func (s *site) rowLines() map[string]gjson.Result {
	lines := map[string]gjson.Result{}
	for line := range strings.Lines(rig.Read(s.path("out.jsonl"))) {
		lines[gjson.Get(line, "id").String()] = gjson.Parse(line)
	}
	return lines
}

// releasedBatch returns a copy of what the first release left when it was killed.
// One row is done, one waits for approval, one was in its call, and one is left.
// These files are never regenerated.
func releasedBatch(t *testing.T) *site {
	t.Parallel()
	s := &site{t, t.TempDir()}
	s.check(os.CopyFS(s.dir, os.DirFS("testdata/released_batch")))
	return s
}

func batchArgs(spec, store string, more ...string) []string {
	return append([]string{"batch", spec, "rows.csv", "--out", "out.jsonl", "--store", store}, more...)
}

func TestABatchOfTheFirstReleaseFinishes(t *testing.T) {
	for _, spec := range []string{"pay.yaml", "renamed.yaml"} {
		t.Run(spec, func(t *testing.T) {
			s := releasedBatch(t)
			s.check(os.Rename(s.path("pay.yaml"), s.path(spec)))
			s.exits(3, batchArgs(spec, "store.db")...)
			s.expectEffects("1", "3", "4")

			lines := s.rowLines()
			s.exits(0, "resume", spec, "--store", "store.db", "--session", lines["suspended"].Get("session").Str, "--approve", "all")
			s.exits(0, "resume", spec, "--store", "store.db", "--session", lines["killed"].Get("session").Str, "--deny", "all")
			s.exits(0, batchArgs(spec, "store.db")...)
			s.expectEffects("1", "2", "3", "4")
			rig.Equal(t, len(s.rowLines()), 4)
		})
	}
}

func TestABatchOfTheFirstReleaseIsRefusedAfterAChange(t *testing.T) {
	for name, test := range map[string]struct{ file, old, replacement, store, want string }{
		"the row that was killed": {"rows.csv", "third", "3rd", "store.db", "a row was begun in the session"},
		"the row that waits":      {"rows.csv", "second", "2nd", "store.db", "was begun with other values"},
		"the prompt":              {"pay.yaml", "You pay", "You settle", "store.db", "--allow-drift"},
		"the store":               {"rows.csv", "", "", "other.db", "--store"},
	} {
		t.Run(name, func(t *testing.T) {
			s := releasedBatch(t)
			s.replace(test.file, test.old, test.replacement)
			p := s.start(batchArgs("pay.yaml", test.store)...)
			if p.code() != 2 || !strings.Contains(p.notes.String(), test.want) {
				t.Errorf("exit %d: %s", p.ProcessState.ExitCode(), &p.notes)
			}
			s.replace(test.file, test.replacement, test.old)
			s.exits(3, batchArgs("pay.yaml", "store.db")...)
			s.expectEffects("1", "3", "4")
		})
	}
}

const payingSpec = `
inputs: {invoice: {type: integer}}
layers:
  - type: history
  - {type: prompt, config: {system: Version %d.}}
  - type: tools
    config:
      tools:
        - name: pay
          description: Pay.
          parameters: {type: object, properties: {invoice: {type: integer}}}
          fixed: {invoice: "${inputs.invoice}"}
          command: [sh, -c, 'echo "$1" >> "$2"; sleep 0.02', sh, "${args.invoice}", %q]
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: pay}]}, {text: Paid.}]}}
`

// A batchSetup is all that a person may change between two commands.
type batchSetup struct {
	spec, store  string
	version      int
	ids, prompts [12]string
}

func (b batchSetup) write(s *site) []string {
	s.put(b.spec, fmt.Sprintf(payingSpec, b.version, s.path("effects")))
	rows := "id,invoice,prompt\n"
	for i := range b.ids {
		rows += fmt.Sprintf("r%d%s,%[1]d,Pay%[3]s\n", i, b.ids[i], b.prompts[i])
	}
	s.put("rows.csv", rows)
	return batchArgs(b.spec, b.store, "--concurrency", "2", "--allow-drift", "--retry-failed")
}

// edited changes one thing. The rows that it picks are the last to have paid.
func (b batchSetup) edited(s *site, random *rand.Rand) batchSetup {
	row := min(max(len(s.words("effects"))-random.IntN(3), 0), len(b.ids)-1)
	switch random.IntN(6) {
	case 0:
		b.prompts[row] += " now"
	case 1:
		if !s.rowLines()[fmt.Sprint("r", row, b.ids[row])].Exists() { // else a new id is a new row
			b.ids[row] += "x"
		}
	case 2:
		b.spec = "new-" + filepath.Base(b.spec)
	case 3:
		b.spec = filepath.Join("moved", b.spec)
	case 4:
		b.store = "new-" + b.store
	case 5:
		b.version++
	}
	return b
}

// payAndKill kills a batch soon after its next payment. It returns the exit code.
func (s *site) payAndKill(args []string, delay time.Duration) int {
	before := len(s.words("effects"))
	p := s.start(args...)
	ended := make(chan int, 1)
	go func() { ended <- p.code() }()
	s.await("a payment", func() bool { return len(ended) > 0 || len(s.words("effects")) > before })
	time.Sleep(delay)
	_ = p.Process.Kill() // it may have ended
	return <-ended
}

func TestKillsAndEditsNeverRunARowTwice(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &site{t, t.TempDir()}
			random := rand.New(rand.NewPCG(seed, 0))
			accepted := batchSetup{spec: "pay.yaml", store: "store.db"}
			for range 9 {
				tried := accepted.edited(s, random)
				if s.payAndKill(tried.write(s), time.Duration(random.IntN(30))*time.Millisecond) != 2 {
					accepted = tried
				}
			}
			s.exits(exitOfRows(s, accepted), accepted.write(s)...)

			paid := s.words("effects")
			rig.Equal(t, paid, slices.Compact(slices.Clone(paid)))
			lines := s.rowLines()
			rig.Equal(t, len(lines), len(accepted.ids))
			for _, id := range slices.Sorted(maps.Keys(lines)) {
				if lines[id].Get("status").Str == "succeeded" && !slices.Contains(paid, strings.Trim(id, "rx")) {
					t.Errorf("the row %s succeeded, and never paid", id)
				}
			}
		})
	}
}

// exitOfRows runs a batch to its end, and returns the exit code that its lines call for.
func exitOfRows(s *site, b batchSetup) int {
	s.start(b.write(s)...).code()
	if strings.Contains(rig.Read(s.path("out.jsonl")), `"kind":"uncertain"`) {
		return 3
	}
	return 0
}
