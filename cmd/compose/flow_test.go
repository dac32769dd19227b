//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const (
	payItems = 200
	paySpec  = `
layers:
  - type: tools
    config:
      tools:
        - name: pay
          description: A tool.
          parameters: {type: object, properties: {n: {type: integer}}}
          command: [sh, -c, 'echo "$1" >> effects; printf paid', sh, "n${args.n}"]
          confirm: true
  - type: flow
    config:
      steps:
        - for_each: "${0..199}"
          steps: [{id: pay, call: pay, with: {n: "${item}"}, on_error: continue}]
`
)

func isDenied(item int) bool { return item%3 == 0 }

func TestManyItemsAreAnsweredInAnyOrderByProcessesThatAreKilled(t *testing.T) {
	s := newSite(t, "")
	s.check(os.WriteFile(s.path("spec.yaml"), []byte(paySpec), 0o600))
	started := s.exits(3, "run", "spec.yaml", "--session", "s", "--json")
	if n := gjson.Get(started, "deferred_tool_calls.#").Int(); n != payItems {
		t.Fatalf("%d calls wait, want %d", n, payItems)
	}

	approvers := make([]*approver, 3)
	var all sync.WaitGroup
	for i := range approvers {
		approvers[i] = &approver{site: s, random: rand.New(rand.NewPCG(uint64(i), 1)), span: 100 * time.Millisecond}
		all.Go(approvers[i].work)
	}
	all.Wait()

	var wantEffects, wantOutput []string
	for item := range payItems {
		if isDenied(item) {
			wantOutput = append(wantOutput, "null")
			continue
		}
		wantOutput = append(wantOutput, `"paid"`)
		wantEffects = append(wantEffects, fmt.Sprint("n", item))
	}
	slices.Sort(wantEffects)
	s.expectEffects(wantEffects...)
	last := gjson.Get(s.exits(0, "runs", "--json", "--status", "succeeded"), "runs.0.run_id").Str
	output := gjson.Get(s.exits(0, "show", last, "--json"), "runs.0.result.output").Raw
	if want := "[" + strings.Join(wantOutput, ",") + "]"; output != want {
		t.Errorf("the output is %s, want %s", output, want)
	}

	killed := 0
	for _, a := range approvers {
		killed += a.killed
	}
	if killed == 0 {
		t.Error("no process was killed")
	}
	t.Logf("%d processes were killed", killed)
}

// An approver answers a few of the waiting calls at a time, each time in a new process,
// and kills some of those. Several work at once.
type approver struct {
	*site
	random *rand.Rand
	span   time.Duration // that a process took last
	killed int
}

func (a *approver) work() {
	for range 10 * payItems {
		if gjson.Get(a.read("runs", "--json", "--status", "succeeded"), "runs.#").Int() > 0 {
			return
		}
		waiting := gjson.Get(a.read("pending", "--json", "--limit", "0"), "pending").Array()
		a.random.Shuffle(len(waiting), func(i, j int) { waiting[i], waiting[j] = waiting[j], waiting[i] })
		args := []string{"resume", "--session", "s"}
		for _, call := range waiting[:min(len(waiting), 1+a.random.IntN(30))] {
			args = append(args, a.answer(call)...)
		}
		if wasRefused := a.resume(args); wasRefused { // a run that was killed has to be carried on first
			a.resume(args[:3])
		}
	}
	a.Error("the flow does not end")
}

func (a *approver) read(args ...string) string {
	p := a.start(args...)
	if code := p.code(); code != 0 {
		a.Errorf("%q exits %d:\n%s", args, code, &p.notes)
	}
	return p.out.String()
}

// answer returns the flags for one call. For one that a kill has cut, it looks whether
// the payment was made.
func (a *approver) answer(call gjson.Result) []string {
	id := call.Get("tool_call_id").Str
	item := int(call.Get("args.n").Int())
	switch {
	case isDenied(item):
		return []string{"--deny", id}
	case call.Get("kind").Str == "uncertain" && slices.Contains(a.words("effects"), fmt.Sprint("n", item)):
		return []string{"--result", id + `="paid"`}
	}
	return []string{"--approve", id}
}

func (a *approver) resume(args []string) (wasRefused bool) {
	began := time.Now()
	p := a.start(args...)
	if a.random.IntN(2) == 0 {
		kill := time.AfterFunc(time.Duration(a.random.Float64()*float64(a.span)), func() { _ = p.Process.Kill() })
		defer kill.Stop()
	}
	switch code := p.code(); code {
	case -1:
		a.killed++
	case 0, 3:
		a.span = time.Since(began)
	case 2:
		return true
	case 4: // another approver was first
	default:
		a.Errorf("%q exits %d:\n%s", args, code, &p.notes)
	}
	return false
}
