package runner_test

import (
	"context"
	"sync"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

// A payer is an idempotent tool whose calls end as told, and then succeed.
type payer struct {
	mu       sync.Mutex
	outcomes []error
	keys     []string
}

func (p *payer) tool() *runner.Tool {
	pay := tool("pay", func(ctx context.Context, c *runner.Call) (string, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.keys = append(p.keys, c.Key())
		if n := len(p.keys); n <= len(p.outcomes) {
			return "", p.outcomes[n-1]
		}
		return "paid", ctx.Err()
	})
	pay.Idempotent = true
	return pay
}

// pattern writes the keys as letters, the same letter for the same key.
func (p *payer) pattern() string {
	letters := map[string]rune{}
	var pattern []rune
	for _, key := range p.keys {
		if letters[key] == 0 {
			letters[key] = 'a' + rune(len(letters))
		}
		pattern = append(pattern, letters[key])
	}
	return string(pattern)
}

func TestARepeatOfACutCallHasItsKey(t *testing.T) {
	unknown := runner.ErrOutcomeUnknown
	pay := call("pay", `{"to":"mill","cents":5}`)
	reordered := call("pay", `{"cents":5,"to":"mill"}`)
	other := call("pay", `{"to":"mill","cents":6}`)
	for name, test := range map[string]struct {
		outcomes []error
		use      func(*rig.Session)
		want     string
	}{
		"until one succeeds":         {[]error{unknown, unknown, errBoom}, func(s *rig.Session) { s.Use(pay, reordered, pay, pay, pay) }, "aaaab"},
		"not with other arguments":   {[]error{unknown}, func(s *rig.Session) { s.Use(pay, other, pay) }, "aba"},
		"not after a known failure":  {[]error{errBoom}, func(s *rig.Session) { s.Use(pay, pay) }, "ab"},
		"not after the next prompt":  {[]error{unknown}, func(s *rig.Session) { s.Use(pay); s.Use(pay) }, "ab"},
		"only one of two in a batch": {[]error{unknown}, func(s *rig.Session) { s.Use(pay, pay.And("pay", `{"to":"mill","cents":5}`)) }, "aab"},
	} {
		t.Run(name, func(t *testing.T) {
			p := &payer{outcomes: test.outcomes}
			test.use(rig.Start(t, "limits: {parallel_tools: 1}\n"+withKit, kitOf(p.tool())))
			rig.Equal(t, p.pattern(), test.want)
		})
	}
}

func TestARepeatAfterACancelHasTheKeyInALaterRun(t *testing.T) {
	p := new(payer)
	s := rig.Start(t, withKit, kitOf(p.tool()))
	ctx, listen := cancelAt(t, "tool_started")
	expect(t, s.Run(ctx, runner.Request{Prompt: "Hi", OnEvent: listen}, call("pay", "")), "cancelled")
	expect(t, s.Resume("", call("pay", ""), say("ok")), "succeeded: ok")
	rig.Equal(t, p.pattern(), "aa")
}

func TestARepeatHasTheKeyInAnotherSubAgentAndInAFork(t *testing.T) {
	p := &payer{outcomes: []error{runner.ErrOutcomeUnknown, runner.ErrOutcomeUnknown}}
	s := rig.Start(t, withHelper+withKit, kitOf(p.tool()))
	help := call("helper", `{"task":"Pay."}`)
	s.Prompt("Hi", help, call("pay", ""), say("unsure"), help, call("pay", ""), outage)
	s.Snapshot = s.Snapshot.Fork("copy")
	expect(t, s.Resume("", call("pay", ""), say("paid"), say("ok")), "succeeded: ok")
	rig.Equal(t, p.pattern(), "aaa")
}
