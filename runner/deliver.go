package runner

import (
	"context"
	"errors"
	"slices"
)

// receive takes the conversation's arrivals until there are no more. It returns those of
// its own calls that can now go on, and whether it took anything at all.
//
// It stops with an error at a message that a screen blocks.
func (c *conversation) receive(ctx context.Context) (ready []*openCall, took bool, err error) {
	for {
		arrivals, err := c.pollArrivals()
		if len(arrivals) == 0 || err != nil || c.run.broken() {
			return ready, took, err
		}
		took = true
		for _, a := range arrivals {
			if a.wait == nil {
				c.run.drop(a.message, "its call no longer waits for it")
				continue
			}
			if a.wait.ended { // by an earlier one of these
				break
			}
			open := c.callAt(a.wait.Path, a.wait.ID)
			own := c.ownCall(a.wait)
			used, err := c.deliver(ctx, a, open)
			if err != nil {
				return ready, took, err
			}
			if !used { // the call still waits, so the later messages pair otherwise
				break
			}
			if a.message != nil || a.wait.Background || !a.wait.Kind.TakesAnswer() {
				c.run.hasCause.Store(true)
			}
			ready = append(ready, own)
		}
	}
}

// callAt returns the open call at a path that the conversation owns.
func (c *conversation) callAt(path []string, id string) *openCall {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	c.run.root.loadStepOf(id)
	return c.run.root.callIn(path, id)
}

// ownCall returns the conversation's call that a wait is, or is inside of.
func (c *conversation) ownCall(w *indexedWait) *openCall {
	if len(w.Path) > len(c.path) {
		return c.call(w.Path[len(c.path)])
	}
	return c.call(w.ID)
}

// deliver records what an arrival does to its call, and reports whether the wait has ended.
func (c *conversation) deliver(ctx context.Context, a arrival, open *openCall) (used bool, err error) {
	site := c.enteredSiteOf(a.wait.Path, open)
	switch {
	case a.message == nil:
		c.run.record(site.path, c.run.expire(site))
		return true, nil
	case a.message.Kind == MessageSignal:
		return c.deliverSignal(ctx, a.message, site)
	}
	return c.deliverAnswer(ctx, a.message, site)
}

// enteredSiteOf is [run.siteOf] while sub-agents may be running. It also knows the tools of
// the conversation's entered layers.
func (c *conversation) enteredSiteOf(path []string, open *openCall) callSite {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	site := c.run.siteOf(path, open)
	site.screens = c.run.screensAt(path)
	if tool := c.tools.byName[open.Name].Tool; tool != nil && len(path) == len(c.path) {
		site.plan = c.plan
		site.tool = tool
	}
	return site
}

func (c *conversation) deliverSignal(ctx context.Context, m *Message, site callSite) (used bool, err error) {
	r := c.run
	value := r.secrets.RedactJSON(signalValue(m.Value))
	passed, blocked := c.screenText(ctx, site.screens.input, canonical(value))
	if blocked != nil {
		return false, r.dropBlocked(m, blocked, "a signal")
	}
	if passed != canonical(value) {
		value = redactedValue(value, passed)
	}

	end := endWait(site.call.waits, value)
	if result, isResult := end.(*ToolFinished); isResult {
		if err := site.checkResult(result); err != nil {
			r.drop(m, err.Error())
			return false, nil
		}
	}
	r.take(m, m.delivered(site.call.ID), site.path, end)
	return true, nil
}

func (c *conversation) deliverAnswer(ctx context.Context, m *Message, site callSite) (used bool, err error) {
	r := c.run
	waits := site.call.waits
	if expiredBy(waits, m.Arrived) {
		r.drop(m, "it came after the call had expired")
		r.record(site.path, r.expire(site))
		return true, nil
	}
	if r.hasNoSpec && r.base.Spec.Screened {
		m.Answers, m.Warnings = m.Answers.withoutText(m.Warnings)
	}
	s := answerScreening{ctx: ctx, root: c, masked: maskAnswers(r.root.plan, r.secrets.Now(), m.Answers), given: m.Answers.clone()}
	s.screenCall(site.call, site.screens)
	if s.blocked != nil {
		return false, r.dropBlocked(m, s.blocked, "an answer")
	}

	end, err := r.endByAnswer(site, s.given)
	if err != nil && s.changed { // its message could quote what was there before
		err = errors.New("it is no longer valid once it is redacted")
	}
	if err != nil {
		r.drop(m, err.Error())
		return false, nil
	}
	// The answer has been accepted, so it stands even if no tool can reach its files.
	if err := r.importAnswer(ctx, site.path, end); err != nil {
		m.Warnings = append(slices.Clip(m.Warnings), err.Error())
	}
	events := []EventData{answerEvent(waits, maskAnswers(r.root.plan, r.secrets.Now(), s.given))}
	if end != nil {
		events = append(events, end)
	}
	r.take(m, m.delivered(waits.ID), site.path, events...)
	return true, nil
}

// answerEvent returns the event of a call's answer, which has been checked.
func answerEvent(waits *DeferredCall, given Answers) *ToolAnswered {
	e := &ToolAnswered{ID: waits.ID, Name: waits.Name}
	if approval, ok := given.Approvals[waits.ID]; ok {
		e.Approval = &approval
	}
	if failure, ok := given.Errors[waits.ID]; ok {
		e.Error = &failure
	}
	if value, ok := given.Calls[waits.ID]; ok {
		e.Result, _ = encodeAnswer(value)
	}
	return e
}

// dropBlocked drops a message that a screen has blocked, and returns the error that fails the run.
func (r *run) dropBlocked(m *Message, blocked *block, what string) error {
	r.drop(m, "it was "+blocked.Error())
	blocked.isMail = true
	return blocked.failure(what)
}
