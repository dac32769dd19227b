package spectest

import (
	"context"
	"slices"
	"time"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// play gives the session its prompt, and then takes the case's actions in order. A run
// that fails, or an action that cannot be taken, ends it.
func (t *trial) play(ctx context.Context) error {
	req, err := t.suite.request(t.Case)
	if err != nil {
		return err
	}
	if t.offline {
		if err := t.castMain(); err != nil {
			return err
		}
	}
	if err := t.advance(ctx, req); err != nil {
		return err
	}
	for i := range t.Then {
		action := &t.Then[i]
		if action.Expect != nil {
			t.checkpoint(i, action.Expect)
			continue
		}
		if t.result.Status == runner.Failed {
			t.failed.add("then[%d]: it did not happen, since the run before it failed", i)
			return nil
		}
		if err := t.act(ctx, i, action); err != nil {
			return err
		}
	}
	return nil
}

// checkpoint notes what is not as the action with this index expects.
func (t *trial) checkpoint(index int, want *Expect) {
	unmet, _ := t.compare(want)
	for _, failure := range unmet {
		t.failed.add("then[%d]: %s", index, failure)
	}
}

func (t *trial) act(ctx context.Context, index int, action *Action) error {
	switch {
	case action.Advance != nil:
		return t.letPass(ctx, time.Duration(*action.Advance))
	case action.Answer != nil:
		return t.answerNow(ctx, index, *action.Answer)
	}
	m, err := t.suite.message(action)
	if err != nil {
		return err
	}
	if m.Kind == runner.MessageSignal {
		t.seen.note(0, "· the signal %q comes, with %s", m.Signal, m.Value)
	} else {
		t.seen.note(0, "· the user says: %s", m.Text)
	}
	t.mailbox.post(index, m)
	return t.wake(ctx)
}

// letPass moves the clock on. It stops at the end of each wait on the way, so that a wait
// which begins there is counted from there.
func (t *trial) letPass(ctx context.Context, duration time.Duration) error {
	until := t.mailbox.time().Add(duration)
	for t.mailbox.time().Before(until) && t.result.Status != runner.Failed {
		now := t.mailbox.time()
		next := until
		for _, call := range t.waiting() {
			if call.ExpiresAt.After(now) && call.ExpiresAt.Before(next) {
				next = call.ExpiresAt
			}
		}
		t.seen.note(0, "· %s later", text.Duration(next.Sub(now)))
		t.mailbox.setTime(next)
		if err := t.wake(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) answerNow(ctx context.Context, index int, a Answer) error {
	given, left := answer(t.waiting(), []Answer{a})
	if len(left) > 0 {
		return t.halt("then[%d]: no call %s waits for such an answer; %s", index, a.describe(), t.describeWaiting())
	}
	return t.advance(ctx, runner.Request{Mode: runner.ModeResume, Snapshot: t.result.Snapshot, Answers: given})
}

// wake lets the session take the messages and the times that have come, as a worker would.
func (t *trial) wake(ctx context.Context) error {
	return t.advance(ctx, runner.Request{Mode: runner.ModeWake, Snapshot: t.result.Snapshot})
}

// advance makes a run, and then further ones for as long as the case's answers fit a call
// or a message can be delivered.
func (t *trial) advance(ctx context.Context, req runner.Request) error {
	for {
		result, err := t.run(ctx, req)
		if err != nil && runner.AsError(err).Reason == runner.ReasonNothingDue {
			return nil
		}
		if err != nil {
			return err
		}
		t.result = result
		if result.Status == runner.Failed || result.Status == runner.Cancelled {
			return nil
		}

		req = runner.Request{Mode: runner.ModeResume, Snapshot: result.Snapshot}
		req.Answers, t.unused = answer(t.waiting(), t.unused)
		if !req.Answers.IsZero() {
			continue
		}
		if t.mailbox.isEmpty() {
			return nil
		}
		req.Mode = runner.ModeWake // as for a prompt that was held until a flow had ended
	}
}

// waiting lists the calls that wait now, those in the background last.
func (t *trial) waiting() []runner.DeferredCall {
	return slices.Concat(t.result.Deferred, t.result.BackgroundCalls)
}

// answer gives each waiting call the first answer that fits it, and returns the rest.
func answer(waiting []runner.DeferredCall, left []Answer) (runner.Answers, []Answer) {
	given := runner.Answers{Calls: map[string]any{}, Errors: map[string]string{}, Approvals: map[string]runner.Approval{}}
	for _, call := range waiting {
		i := slices.IndexFunc(left, func(a Answer) bool { return a.fits(call) })
		if i < 0 {
			continue
		}
		a := left[i]
		switch {
		case a.Approve != nil:
			given.Approvals[call.ID] = runner.Approval{Approved: *a.Approve, Message: a.Message, Args: a.editedArgs()}
		case a.Result != nil:
			given.Calls[call.ID] = a.Result
		default:
			given.Errors[call.ID] = a.Error
		}
		left = slices.Delete(left, i, i+1)
	}
	return given, left
}

// editedArgs returns the arguments that an approval gives its call, or "" for none.
func (a Answer) editedArgs() runner.Arguments {
	if a.Edit == nil {
		return ""
	}
	args, _ := schema.Encode(a.Edit) // they were read as JSON
	return runner.Arguments(args)
}

// fits reports whether an answer is for a call, and of the kind that the call waits for.
func (a Answer) fits(call runner.DeferredCall) bool {
	if !call.Kind.TakesAnswer() || !a.matchesWaiting(call) {
		return false
	}
	return call.Kind == snapshot.KindUncertain || (a.Approve != nil) == (call.Kind == snapshot.KindApproval)
}
