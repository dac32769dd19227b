package runner

import (
	"fmt"
	"slices"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// addCall puts a call into the batch.
func (s *state) addCall(c *openCall) {
	s.batch = append(s.batch, c)
	if !c.closed {
		s.open = with(s.open, c.ID, c)
	}
}

// call returns the unfinished call with an id, or nil.
func (s *state) call(id string) *openCall {
	if c := s.open[id]; c != nil {
		return c
	}
	for _, c := range s.background {
		if c.ID == id {
			return c
		}
	}
	return nil
}

// callIn returns an unfinished call of the conversation at a path, or nil.
func (s *state) callIn(path []string, id string) *openCall {
	for _, caller := range path {
		if s.open[caller] == nil || s.open[caller].agent == nil {
			return nil
		}
		s = s.open[caller].agent
	}
	return s.call(id)
}

// ownCalls returns the batch and the calls in the background. It must not be changed.
func (s *state) ownCalls() []*openCall {
	if len(s.background) == 0 {
		return s.batch
	}
	return slices.Concat(s.batch, s.background)
}

// eachCall visits the unfinished calls, those of sub-agents before their own, and those
// in the background last.
func (s *state) eachCall(path []string, visit func(path []string, c *openCall)) {
	for _, c := range s.batch {
		if c.agent != nil && !c.closed {
			c.agent.eachCall(append(slices.Clip(path), c.ID), visit)
		}
		if !c.closed {
			visit(path, c)
		}
	}
	for _, c := range s.background {
		visit(path, c)
	}
}

// complete adds to an event that is being recorded what the session's own state knows of
// its call. A call can end, and begin to wait, in many places.
func (s *state) complete(path []string, data EventData) {
	inBackground := func(id string) bool { return len(path) == 0 && s.call(id) != nil && s.call(id).inBackground }
	switch data := data.(type) {
	case *ToolFinished:
		data.Step = s.stepOf(path, data.ID)
		data.Unanswered = s.waits.byID[data.ID] != nil
		data.Background = inBackground(data.ID)
		if c := s.callIn(path, data.ID); c != nil && data.EditedArgs == nil {
			data.EditedArgs = c.edited()
		}
	case *ToolDeferred:
		data.Background = data.Background || inBackground(data.ID)
	}
}

func (s *state) update(id string, change func(*openCall)) error {
	c := s.call(id)
	if c == nil {
		return fmt.Errorf("an event for the call %q, which is not open", id)
	}
	c.markChanged()
	change(c)
	return nil
}

// updateWaiting is update for an event that only a waiting call can have.
func (s *state) updateWaiting(id string, change func(*openCall)) error {
	if c := s.call(id); c != nil && c.waits == nil {
		return fmt.Errorf("the end of a wait for the call %q, which does not wait", id)
	}
	return s.update(id, change)
}

func (s *state) wake(c *openCall, data *WaitEnded) {
	c.wake(data)
	if c.inBackground && data.Kind == snapshot.KindTime {
		s.wakes++
	}
}

func (s *state) cancelWait(c *openCall) {
	if c.inBackground {
		s.removeFromBackground(c)
	} else {
		c.waits = nil
	}
}

// finish keeps a result. With the last one, all join the messages in the order asked.
func (s *state) finish(c *openCall, data *ToolFinished) {
	if c.step != nil {
		s.finishStepCall(c, data)
		return
	}
	if c.inBackground {
		s.finishInBackground(c, data)
		return
	}
	c.result = &llm.Message{Role: llm.RoleTool, CallID: c.ID, Text: withEdit(data), IsError: data.IsError, Attachments: data.Attachments}
	s.output = data.Output
	if data.Rejected {
		s.reject(data.Content)
	}
	s.closeCall(c)
}

func (s *state) closeCall(c *openCall) {
	c.closed = true
	delete(s.open, c.ID)
	s.closeBatch()
}

// closeBatch does nothing while a call is open.
func (s *state) closeBatch() {
	if len(s.open) > 0 {
		return
	}
	for _, c := range s.batch {
		if c.result != nil {
			s.messages = append(s.messages, c.result)
		}
	}
	if len(s.queued) > 0 && s.output != nil { // the model goes on, as after interject
		s.earlierAnswers = append(s.earlierAnswers, string(s.output))
		s.output = nil
	}
	s.messages = append(s.messages, s.queued...)
	s.batch = nil
	s.queued = nil
}

// deferred lists the calls that wait, sub-agents' too, but none in the background.
func (s *state) deferred() []DeferredCall {
	calls := []DeferredCall{}
	s.eachCall(nil, func(path []string, c *openCall) {
		if c.waits != nil && !c.inBackground {
			calls = append(calls, c.listed(path))
		}
	})
	return calls
}
