package runner

import (
	"fmt"
	"slices"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// last returns the last message, or an empty one if there is none.
func (s *state) last() *llm.Message {
	if len(s.messages) == 0 {
		return &llm.Message{}
	}
	return s.messages[len(s.messages)-1]
}

// beginPrompt folds the start of a run that is no resume. The events that follow close
// whatever calls are still open.
func (s *state) beginPrompt(data *RunStarted) {
	s.earlier.prompt = llm.Usage{}
	s.cut = nil
	s.wakes = 0
	s.participants = nil
	s.addParticipant(data.By)
	s.flow = nil
	s.makeRoomForPrompt()
	if data.StartsFlow {
		s.beginFlow(data)
		return
	}
	text, attachments := withImports(data.Prompt, data.Attachments, data.Imported)
	s.freshPrompt = &llm.Message{Role: llm.RoleUser, Text: text, Attachments: attachments}
	s.say(s.freshPrompt)
}

// say adds a user's message, after which the model owes a new answer. Providers want the results
// of calls straight after the calls, so the message is queued while any are open.
func (s *state) say(m *llm.Message) {
	s.output = nil
	s.isConcluded = false
	s.hasAnswered = false
	if len(s.batch) > 0 {
		s.queued = append(s.queued, m)
	} else {
		s.messages = append(s.messages, m)
	}
}

// retry adds the feedback that tells the model why it is asked again. A retry without feedback
// leaves the transcript as it is.
func (s *state) retry(data *ModelRetried) {
	if data.Feedback == "" {
		return
	}
	if data.Code == CodeInvalidOutput {
		s.reject(data.Message)
	}
	s.lastCall = s.lastCall || data.Code == CodeLimitExceeded
	s.say(&llm.Message{Role: llm.RoleUser, Kind: llm.KindFeedback, Text: data.Feedback})
}

// reject counts an output that was not valid.
func (s *state) reject(why string) {
	s.rejections++
	s.rejection = why
}

// addAnswer adds the model's message, and opens its calls.
func (s *state) addAnswer(data *ModelFinished) {
	if data.Withheld {
		s.turns++
	}
	m := data.Message
	if m == nil {
		return
	}
	if data.Usage.InputTokens > 0 {
		s.measured = snapshot.Measure{Tokens: data.Usage.InputTokens, Messages: len(s.messages)}
	}
	s.messages = append(s.messages, m)
	s.freshPrompt = nil
	s.hasAnswered = len(m.Calls) == 0 && !m.Interrupted
	s.reasoning = m.Reasoning
	s.turns++
	s.calls += len(m.Calls)
	for _, asked := range m.Calls {
		s.callIDs[asked.ID] = true
		s.addCall(&openCall{Call: asked})
	}
}

// ground puts retrieved text before the prompt, which is the last message.
func (s *state) ground(grounding string) {
	if n := len(s.messages); grounding != "" && n > 0 {
		m := &llm.Message{Role: llm.RoleUser, Kind: llm.KindRetrieved, Text: grounding}
		s.messages = append(s.messages[:n-1:n-1], m, s.messages[n-1])
		s.isUngrounded = false
	}
}

// dropGrounding removes the text that was retrieved for earlier prompts.
func (s *state) dropGrounding() {
	if s.isUngrounded {
		return
	}
	s.isUngrounded = true
	retrieved := func(m *llm.Message) bool { return m.Kind == llm.KindRetrieved }
	if slices.ContainsFunc(s.messages, retrieved) {
		s.messages = slices.DeleteFunc(slices.Clone(s.messages), retrieved)
		s.measured = snapshot.Measure{}
	}
}

// edit applies the edits of a compaction, which must be in order and must not overlap. It makes
// a new slice, since snapshots share the old one. The provider's last count of tokens no longer
// holds afterwards.
func (s *state) edit(edits []Edit) error {
	var edited []*llm.Message
	done := 0
	for _, e := range edits {
		if e.From < done || e.To < e.From || e.To > len(s.messages) {
			return fmt.Errorf("a compaction of the messages %d to %d, out of %d", e.From, e.To, len(s.messages))
		}
		edited = append(edited, s.messages[done:e.From]...)
		edited = append(edited, e.With...)
		done = e.To
	}
	s.messages = append(edited, s.messages[done:]...)
	s.isUngrounded = false
	s.measured = snapshot.Measure{}
	return nil
}
