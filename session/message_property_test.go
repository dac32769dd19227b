package session_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

var mailTrials = flag.Int("mail", thorough.Size(16, 60), "how many sessions the property test of messages makes")

// A correspondent sends messages to the session "s", and notes those that are acknowledged.
type correspondent struct {
	*desk
	next      int // numbers the prompts and the signals
	prompts   []string
	steering  []string
	signals   []string
	approved  map[string]bool // by call; false for a denial
	cancelled bool
}

func newCorrespondent(t *testing.T) *correspondent {
	return &correspondent{desk: newDesk(t, "limits: {max_turns: 1000}"), approved: map[string]bool{}}
}

// sent sends a message twice under one key, and reports whether it was acknowledged.
func (c *correspondent) sent(m session.Message) bool {
	c.next++
	m.Key = fmt.Sprint(c.next)
	err := c.post(m)
	if errors.Is(err, session.ErrNotFound) { // the first run has yet to begin
		return false
	}
	c.check(err)
	c.check(c.post(m))
	return true
}

func (c *correspondent) prompt(tools string) {
	text := strings.TrimSpace(fmt.Sprint(c.next+1, " ", tools))
	if c.sent(session.Message{Prompt: text}) {
		c.prompts = append(c.prompts, text)
	}
}

func (c *correspondent) signal() {
	value := fmt.Sprint(c.next + 1)
	if c.sent(session.Message{Signal: "paid", Value: json.RawMessage(value)}) {
		c.signals = append(c.signals, value)
	}
}

func (c *correspondent) openRun() string {
	for _, run := range must(c.store.Runs(c.Context(), session.RunFilter{Open: true})) {
		return run.ID
	}
	return ""
}

func (c *correspondent) steer() {
	c.next++
	if run := c.openRun(); run != "" {
		c.check(c.sender.Steer(c.Context(), run, fmt.Sprint(c.next)))
		c.steering = append(c.steering, fmt.Sprint(c.next))
	}
}

// listed asks the store, since a host would discard a run that has just been claimed.
func (c *correspondent) listed(all bool) []session.Pending {
	return must(c.store.Pending(c.Context(), session.PendingFilter{DuringRuns: true, All: all}))
}

// answer answers a listed call. One that a crash has cut is run again only if it did not run.
func (c *correspondent) answer(call session.Pending, approve bool) {
	answers := decide(call.ID, approve, "kim")
	hasRun := c.times("s", call.ID) > 0
	switch {
	case call.Kind == snapshot.KindResult, call.Kind == snapshot.KindUncertain && hasRun:
		answers = runner.Answers{Calls: map[string]any{call.ID: "given"}}
	case call.Kind == snapshot.KindUncertain:
		answers = decide(call.ID, true, "kim")
	default:
		c.approved[call.ID] = approve
	}
	c.sent(session.Message{Answers: answers})
}

// goOn makes the run that a worker would make, and reports whether there was one.
func (c *correspondent) goOn() bool {
	result, err := c.try(wake)
	if c.store.restart() || result != nil {
		return true
	}
	c.wantRefusal(err, runner.CodeInvalidRequest, runner.ReasonNothingDue, "")
	return false
}

// finish answers and signals until nothing waits.
func (c *correspondent) finish() {
	c.store.beforeWrite = nil
	c.store.crashAt(0, false)
	for range 200 {
		for c.goOn() {
			c.checkListed()
		}
		waiting := c.listed(true)
		if len(waiting) == 0 && c.snapshot().Status == runner.Succeeded {
			return
		}
		waiting = slices.DeleteFunc(waiting, func(call session.Pending) bool { return isWoken(call.DeferredCall) })
		for _, call := range waiting {
			if call.Kind == snapshot.KindSignal {
				c.signal()
			} else {
				c.answer(call, true)
			}
		}
		if len(waiting) == 0 {
			_, err := c.try(bareResume)
			c.check(err)
		}
	}
	c.Fatal("the session does not end")
}

func isWoken(call runner.DeferredCall) bool { return call.AskedByTool && call.Resumed != nil }

// checkListed expects the store to list the snapshot's calls that have no answer on its way.
func (c *correspondent) checkListed() {
	c.Helper()
	saved := c.snapshot()
	c.check(saved.Validate())
	var want []string
	for _, call := range slices.Concat(saved.Deferred, saved.BackgroundCalls) {
		isOnItsWay := slices.ContainsFunc(must(c.store.Messages(c.Context(), "s", 0)), func(l session.StoredMessage) bool {
			return bytes.Contains(l.Body, []byte(`"`+call.ID+`"`))
		})
		if !isOnItsWay && !isWoken(call) {
			want = append(want, call.ID)
		}
	}
	slices.Sort(want)
	var listed []string
	for _, call := range c.listed(true) {
		if !isWoken(call.DeferredCall) {
			listed = append(listed, call.ID)
		}
	}
	slices.Sort(listed)
	c.equal("the listed calls", listed, want)
}

// checkPromises expects each acknowledged message to have had its effect exactly once.
func (c *correspondent) checkPromises() {
	c.Helper()
	said := c.said()
	among := func(sent []string) []string {
		return slices.DeleteFunc(slices.Clone(said), func(text string) bool { return !slices.Contains(sent, text) })
	}
	c.equal("the prompts", among(c.prompts), c.prompts)
	c.equal("the steering", among(c.steering), c.steering)

	// Signals are delivered in order, and the rest are still undelivered.
	var signals []string
	for _, ended := range eventsOf[*runner.WaitEnded](c.desk) {
		if ended.Kind == snapshot.KindSignal {
			signals = append(signals, string(ended.Value))
		}
		if !c.cancelled { // a cancel may come before the tool is called again
			c.equal("what the tool got", c.resumed[ended.ID], ended.Resumption)
		}
	}
	held := must(c.store.Messages(c.Context(), "s", 0))
	for _, message := range held {
		signals = append(signals, gjson.GetBytes(message.Body, "value").Raw)
	}
	c.equal("the signals", signals, c.signals)

	var taken []int
	for _, delivered := range eventsOf[*runner.MessageDelivered](c.desk) {
		taken = append(taken, delivered.MessageID)
	}
	slices.Sort(taken)
	c.equal("the messages that were delivered", len(slices.Compact(taken)), must(c.store.Head(c.Context(), "s", "")).Posted-len(held))
	c.equal("the messages that were dropped", eventsOf[*runner.MessageDropped](c.desk), []*runner.MessageDropped(nil))

	for call, times := range c.effects {
		if id := call[1]; times != 1 || !strings.HasPrefix(id, "send") && !c.approved[id] {
			c.Errorf("the call %s ran %d times, and was approved: %t", id, times, c.approved[id])
		}
	}
	for id, approved := range c.approved {
		if approved && c.times("s", id) == 0 && !c.cancelled {
			c.Errorf("the call %s was approved, and did not run", id)
		}
	}
	c.checkLogs()
	_, err := c.host.SnapshotAt(c.Context(), "s", 0) // it folds every run again
	c.check(err)
}

// start makes the first run, again if a crash has left no trace of it.
func (c *correspondent) start(text string) {
	for {
		_, err := c.try(say(text))
		if !c.store.restart() {
			c.check(err)
			return
		}
		if runs := c.runs("s"); len(runs) > 0 && runs[0].Events > 0 {
			return
		}
	}
}

func TestMessagesThatArriveAtAnyWriteAreDeliveredOnceThroughACrashAtAnyOther(t *testing.T) {
	const task = "0 send ship refund listen remind"
	calm := newCorrespondent(t)
	calm.start(task)
	writes := calm.store.commits + 1 // the last comes after the run's end
	for arrival := 2; arrival <= writes; arrival += thorough.Size(3, 1) {
		t.Run(fmt.Sprint("arrival before write ", arrival), func(t *testing.T) {
			t.Parallel()
			for crash := 0; crash < 2*(writes+6); crash++ {
				c := newCorrespondent(t)
				hasArrived := false
				arrive := func() {
					hasArrived = true
					c.prompt("")
					c.steer()
					c.signal()
					for _, call := range c.listed(false) {
						c.answer(call, true)
					}
				}
				c.store.crashAt(crash/2, crash%2 == 1)
				c.store.beforeWrite = func(write int) {
					if write == arrival {
						arrive()
					}
				}
				c.start(task)
				if !hasArrived {
					c.store.beforeWrite = nil
					arrive()
				}
				c.goOn()
				c.finish()
				c.checkPromises()
			}
		})
	}
}

func TestAnyMessagesAtAnyMomentsAreDeliveredOnceThroughCrashesAndCancels(t *testing.T) {
	tools := []string{"send", "ship", "refund", "lookup", "listen", "ticket", "remind"}
	for seed := range *mailTrials {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 19))
			c := newCorrespondent(t)
			budget := 40
			act := func() {
				budget--
				waiting := c.listed(false)
				switch n := random.IntN(20); {
				case budget < 0:
				case n < 4:
					c.prompt(strings.Join(slices.DeleteFunc(slices.Clone(tools), func(string) bool { return random.IntN(4) > 0 }), " "))
				case n < 6:
					c.steer()
				case n < 9:
					c.signal()
				case n < 17 && len(waiting) > 0:
					c.answer(waiting[random.IntN(len(waiting))], random.IntN(4) > 0)
				case n == 19 && seed%2 == 0 && c.openRun() != "":
					c.cancelled = true
					c.check(c.sender.Cancel(t.Context(), c.openRun()))
				}
			}
			c.start("0 send")
			c.store.beforeWrite = func(int) { act() }
			for budget > 0 {
				act()
				c.store.crashAt(random.IntN(12), random.IntN(2) == 0)
				c.goOn()
			}
			c.finish()
			c.checkPromises()
		})
	}
}
