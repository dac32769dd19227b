package foreground

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// An attendant keeps one run open while its calls wait, and puts them to the person at
// the terminal, one form after another.
//
// The forms have a goroutine of their own, and each answer goes to the run as soon as it is
// given. So the run may go on behind a form, as another branch of a flow does, without
// closing it. Its events are held back until the form has closed.
type attendant struct {
	ctx        context.Context // the command's
	controller *Controller
	listen     func(runner.Event)

	asking  sync.WaitGroup
	changed chan struct{} // tells await to look again

	mu        sync.Mutex
	runID     string
	queue     []runner.DeferredCall // the calls to ask about, in order
	waits     map[string]bool       // for each call that was queued, whether it still waits
	isAsking  bool                  // the goroutine is at work
	form      *form                 // nil if none is open
	held      []runner.Event
	answers   runner.Answers // for await to return, if there is no store to send them to
	isStopped bool           // no more forms: the person broke off, or the run has ended
}

// A form is the question about one waiting call that is on the terminal now.
type form struct {
	call     string
	close    context.CancelFunc
	whyEnded string // why the attendant closed it; empty if it did not
}

func newAttendant(ctx context.Context, c *Controller, listen func(runner.Event)) *attendant {
	return &attendant{ctx: ctx, controller: c, listen: listen, changed: make(chan struct{}, 1), waits: map[string]bool{}}
}

// await is a [runner.Request.OnIdle].
func (a *attendant) await(ctx context.Context, calls []runner.DeferredCall) runner.Answers {
	a.enqueue(calls)
	for {
		a.mu.Lock()
		answers := a.answers
		a.answers = runner.Answers{}
		mayGoOn := a.isAsking || !a.isStopped && a.controller.hasNearTime(calls)
		a.mu.Unlock()
		if !answers.IsZero() || !mayGoOn {
			return answers
		}
		select {
		case <-ctx.Done():
			return runner.Answers{}
		case <-a.changed:
		}
	}
}

// enqueue has the person asked about the calls that are new.
func (a *attendant) enqueue(calls []runner.DeferredCall) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.controller.Asks || a.isStopped {
		return
	}
	for _, call := range calls {
		if terminal.CanAsk(call) && !a.waits[call.ID] {
			a.waits[call.ID] = true
			a.queue = append(a.queue, call)
		}
	}
	if len(a.queue) > 0 && !a.isAsking {
		a.isAsking = true
		a.asking.Go(func() {
			for a.askNext() {
			}
		})
	}
}

// askNext opens one form, and returns once that has closed. It reports false if there was none.
func (a *attendant) askNext() bool {
	defer a.notify()
	ctx, closeForm := context.WithCancel(a.ctx)
	defer closeForm()
	f := &form{close: closeForm}
	call, isOpen := a.open(f)
	if !isOpen {
		return false
	}
	answers, err := terminal.Ask(ctx, a.controller.In, a.controller.Notes, a.controller.Plan, &a.controller.Standing, call)

	a.mu.Lock()
	whyEnded := f.whyEnded
	switch {
	case whyEnded != "":
		terminal.Line(a.controller.Notes, terminal.Caution, "The form is closed: %s.", whyEnded)
	case err != nil:
		a.isStopped = true
	default:
		a.give(answers)
	}
	a.form = nil
	for _, e := range a.held {
		a.listen(e)
	}
	a.held = nil
	a.mu.Unlock()

	if whyEnded != "" {
		terminal.DropKeys(a.ctx, a.controller.In)
	}
	return true
}

// open makes f the form of the next call in the queue.
func (a *attendant) open(f *form) (call runner.DeferredCall, isOpen bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.queue) == 0 || a.isStopped {
		a.isAsking = false
		return call, false
	}
	call = a.queue[0]
	a.queue = a.queue[1:]
	f.call = call.ID
	a.form = f
	return call, true
}

// give passes a person's answer on. It needs the lock, which keeps the run from its next
// event. So the call cannot begin another wait, for which the answer was not meant.
func (a *attendant) give(answers runner.Answers) {
	c := a.controller
	if c.NoStore {
		a.answers = merged(a.answers, answers)
		return
	}
	ctx := context.WithoutCancel(a.ctx)
	run, err := c.Host.Find(ctx, a.runID)
	if err == nil {
		_, err = c.Host.Send(ctx, c.Plan, session.Message{Session: run.Session, Answers: answers})
	}
	if err != nil {
		terminal.Warn(c.Notes, "your answer is not used: %v", err)
	}
}

// merged returns all the results and approvals of a and b. It may change a.
func merged(a, b runner.Answers) runner.Answers {
	if a.IsZero() {
		a = runner.Answers{Calls: map[string]any{}, Approvals: map[string]runner.Approval{}}
	}
	maps.Copy(a.Calls, b.Calls)
	maps.Copy(a.Approvals, b.Approvals)
	return a
}

func (a *attendant) notify() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

// show is a [runner.Request.OnEvent].
func (a *attendant) show(e runner.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.runID = e.RunID
	for _, id := range runner.EndedWaits(e.Data) {
		a.withdraw(id, whyWaitEnded(e.Data))
	}
	if again, ok := e.Data.(*runner.ToolDeferred); ok {
		a.withdraw(again.ID, "the call has changed")
	}
	if a.form != nil {
		a.held = append(a.held, e)
	} else {
		a.listen(e)
	}
}

func whyWaitEnded(data runner.EventData) string {
	switch data := data.(type) {
	case *runner.ToolAnswered:
		return "the call was " + terminal.Verdict(data) + " elsewhere"
	case *runner.WaitCancelled:
		return "the call was cancelled"
	}
	return "the call has expired"
}

// withdraw sees that nobody is asked about a wait that has ended. It needs the lock.
func (a *attendant) withdraw(id, why string) {
	if !a.waits[id] {
		return
	}
	delete(a.waits, id)
	a.queue = slices.DeleteFunc(a.queue, func(call runner.DeferredCall) bool { return call.ID == id })
	if a.form != nil && a.form.call == id {
		a.form.end(why)
	}
}

func (f *form) end(why string) {
	f.whyEnded = cmp.Or(f.whyEnded, why)
	f.close()
}

// leave closes the form of a run that has ended, and waits until the terminal is free.
func (a *attendant) leave() {
	a.mu.Lock()
	a.isStopped = true
	if a.form != nil {
		a.form.end("the run has ended")
	}
	isUnused := !a.answers.IsZero()
	a.mu.Unlock()
	a.asking.Wait()
	if isUnused {
		terminal.Warn(a.controller.Notes, "the run ended before it could take all of your answers")
	}
}
