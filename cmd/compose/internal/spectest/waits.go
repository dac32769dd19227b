package spectest

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// describeWait says what a call waits for, as seen at some time.
func describeWait(call runner.DeferredCall, now time.Time) string {
	left := text.Duration(call.ExpiresAt.Sub(now))
	switch {
	case call.Kind == snapshot.KindTime:
		return "waits for " + left
	case call.Kind == snapshot.KindSignal && call.ExpiresAt.IsZero():
		return fmt.Sprintf("waits for the signal %q", call.Signal)
	case call.Kind == snapshot.KindSignal:
		return fmt.Sprintf("waits for the signal %q, for at most %s", call.Signal, left)
	case call.Kind == snapshot.KindUncertain:
		return "is uncertain"
	}
	return "waits for its " + string(call.Kind)
}

// whatIsMissing says what a case would need for a waiting call to go on.
func whatIsMissing(call runner.DeferredCall, now time.Time) string {
	name := cmp.Or(call.Step, call.Name)
	if call.Kind.TakesAnswer() {
		return fmt.Sprintf("answers has no %s for %s", call.Kind, name)
	}
	var ends []string
	if call.Kind == snapshot.KindSignal {
		ends = append(ends, fmt.Sprintf("{signal: %q}", call.Signal))
	}
	if !call.ExpiresAt.IsZero() {
		ends = append(ends, fmt.Sprintf("{advance: %s}", text.Duration(call.ExpiresAt.Sub(now))))
	}
	return fmt.Sprintf("%s goes on after %s under then", name, strings.Join(ends, " or "))
}

// describeWaiting names the first of the calls that wait now.
func (t *trial) describeWaiting() string {
	calls := t.waiting()
	if len(calls) == 0 {
		return "nothing does"
	}
	first := cmp.Or(calls[0].Step, calls[0].Name) + " " + describeWait(calls[0], t.mailbox.time())
	if len(calls) > 1 {
		return fmt.Sprintf("%s, and %d more wait", first, len(calls)-1)
	}
	return "only " + first
}
