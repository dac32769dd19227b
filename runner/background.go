package runner

import (
	"fmt"
	"slices"

	"github.com/compose/compose/llm"
)

// A call in the background has left its batch: the model was given a notice as its
// result, and the conversation has gone on. It waits, is answered and runs like any
// other call. Its real result then joins the conversation as a message.
//
// Only the session's own conversation has such calls, and only if a model drives it.
// Anywhere else a call waits where it is.

// maxBackground is how many calls can be in the background. Further ones wait in their batch.
const maxBackground = 1000

func (c *conversation) mayLeaveInBackground(j *job) bool {
	hasRoom := len(c.background) < maxBackground
	return c.parent == nil && c.driver == nil && j.tool.Kind() != KindAgent && !j.open.inBackground && hasRoom
}

func backgroundNotice(deferred *ToolDeferred) string {
	const notice = "This call, with the id %s, waits for %s in the background, and has no outcome yet. " +
		"Do not make it again. Go on without it: its outcome will come as a message."
	return fmt.Sprintf(notice, deferred.ID, awaited(deferred.Kind))
}

// BackgroundCalls returns the session's calls that are in the background, and how many waits
// for a time have ended there since the last prompt. It may be called from any goroutine.
func (c *Call) BackgroundCalls() (calls []DeferredCall, wakes int) {
	if c.conversation == nil {
		return nil, 0
	}
	r := c.conversation.run
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.root.backgroundCalls(), r.root.wakes
}

func (s *state) backgroundCalls() []DeferredCall {
	var calls []DeferredCall
	for _, c := range s.background {
		calls = append(calls, *c.waits)
	}
	return calls
}

// restoreBackground opens a snapshot's background calls.
func (s *state) restoreBackground(calls []DeferredCall) {
	for i := range calls {
		s.addToBackground(&calls[i])
	}
}

func (s *state) addToBackground(waits *DeferredCall) {
	asked := llm.Call{ID: waits.ID, Name: wireName(waits.Name), Args: waits.Args}
	s.background = append(s.background, &openCall{Call: asked, waits: waits, inBackground: true})
}

// deferCall folds the event by which a call begins to wait, or waits again.
func (s *state) deferCall(c *openCall, data *ToolDeferred) {
	if !data.Background || c.inBackground {
		c.wait(data)
		return
	}
	s.addToBackground(&data.DeferredCall)
	c.result = &llm.Message{Role: llm.RoleTool, CallID: c.ID, Text: data.Notice}
	s.closeCall(c)
}

func (s *state) removeFromBackground(c *openCall) {
	c.closed = true
	s.background = slices.DeleteFunc(slices.Clone(s.background), func(other *openCall) bool { return other == c })
}

// finishInBackground folds the end of a background call.
func (s *state) finishInBackground(c *openCall, data *ToolFinished) {
	s.removeFromBackground(c)
	outcome := c.waits.Outcome(withEdit(data), data.IsError)
	outcome.Attachments = data.Attachments
	s.interject(outcome)
}

// withdraw ends the background calls that a tool's result names, if they still wait.
func (c *conversation) withdraw(ids []string) {
	for _, id := range ids {
		if open := c.call(id); open != nil && open.inBackground && open.waiting() {
			c.record(&WaitCancelled{ID: id, Name: open.name()})
		}
	}
}
