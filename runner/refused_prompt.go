package runner

import (
	"errors"
	"slices"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A message that a provider refuses would be sent again with every later one,
// and so end the session for good. The next prompt takes its place.

// refusalStatuses are those with which a provider refuses what a request holds.
// The first is that of an error within a stream.
var refusalStatuses = []int{200, 400, 413, 422}

// isRefusal reports whether a model call failed because of what it was sent.
func isRefusal(err error) bool {
	if _, ours := errors.AsType[*block](err); err == nil || ours {
		return false
	}
	if AsError(err).Code == llm.CodeContentFilter {
		return true
	}
	failure, ok := errors.AsType[*llm.Error](err)
	return ok && failure.Code == llm.CodeModelError && !failure.Retryable && !failure.NotAboutMessages &&
		slices.Contains(refusalStatuses, failure.Status)
}

// answeredMessages returns how many messages the model has taken in: all but the user's
// since its last whole answer, and the answers that were cut among them.
func (s *state) answeredMessages() int {
	n := len(s.messages)
	for n > 0 {
		m := s.messages[n-1]
		if m.Kind == llm.KindSummary || m.Role != llm.RoleUser && !m.Interrupted {
			break
		}
		n--
	}
	return n
}

// makeRoomForPrompt drops what would keep a new prompt from being answered.
func (s *state) makeRoomForPrompt() {
	s.dropGrounding()
	switch {
	case s.refused:
		s.truncate(s.answeredMessages())
	case s.overflowed:
		s.dropLastPrompt()
	}
}

// dropLastPrompt removes a prompt that only the user's messages follow, and those.
// One that did not fit would otherwise keep every later one from fitting.
func (s *state) dropLastPrompt() {
	for i := len(s.messages) - 1; i >= 0 && s.messages[i].Role == llm.RoleUser; i-- {
		if s.messages[i].Kind == "" {
			s.truncate(i)
			return
		}
	}
}

// truncate drops the messages from an index on. The outcomes of background calls among them
// stay, as any call's result does: the model has no other way to learn of those.
func (s *state) truncate(length int) {
	if length >= len(s.messages) {
		return
	}
	kept := slices.Clip(s.messages[:length])
	for _, m := range s.messages[length:] {
		if m.Kind == llm.KindOutcome {
			kept = append(kept, m)
		}
	}
	s.messages = kept
	s.measured = snapshot.Measure{}
}
