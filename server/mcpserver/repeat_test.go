package mcpserver_test

import (
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func (c *client) callWithKey(tool, args string, key any) result {
	c.Helper()
	p := params(tool, args)
	p.Meta["compose/idempotency-key"] = key
	got, err := c.CallTool(c.Context(), p)
	rig.Must(c.T, err)
	return result{c.T, asJSON(got)}
}

// A quick run can end before its call follows it. A repeated call always meets an ended run.
func TestARunThatHasEndedAlreadyStillShowsItsProgress(t *testing.T) {
	inEachRevision(t, func(s *site, revision string) {
		const args = `{"prompt": "Hi", "session": "s"}`
		s.connect("ann", revision, nil).callWithKey("hello", args, "k").want(runner.Succeeded)

		late := s.connect("ann", revision, nil)
		late.callWithKey("hello", args, "k").want(runner.Succeeded)
		rig.Equal(s, <-late.progress, "Session s")
		rig.Equal(s, <-late.progress, "Asking the model")
	})
}

func TestACallThatIsRepeatedWithItsKeyRunsOnce(t *testing.T) {
	inEachRevision(t, func(s *site, revision string) {
		const args = `{"prompt": "Pay."}`
		s.connect("ann", revision, nil).callWithKey("pay", args, "k").want(runner.Suspended)

		accepting := s.connect("ann", revision, always("accept", nil))
		accepting.callWithKey("pay", args, "k").want(runner.Succeeded)
		accepting.callWithKey("pay", args, "k").want(runner.Succeeded)
		rig.Equal(s, len(accepting.questions()), 1)
		rig.Equal(s, len(s.payments()), 1)
		rig.Equal(s, len(s.runs("")), 2)

		accepting.callWithKey("pay", `{"prompt": "Pay more."}`, "k").want(runner.Failed, "used for another request")
		accepting.callWithKey("pay", args, 7).want(runner.Failed, "takes a string")
		s.connect("bob", revision, nil).callWithKey("pay", args, "k").want(runner.Failed, "used for another request")
		s.connect("acme", revision, nil).callWithKey("pay", args, "k").want(runner.Suspended)
	})
}
