package runner

import (
	"slices"

	"github.com/compose/compose/snapshot"
)

// When a cancel or a timeout cuts an idempotent call, the model is told that it
// may make the call again. That is safe only if the other side can tell that it
// is the same call. So until the next prompt, a call of that tool with equal
// arguments gets the idempotency key of the one that was cut.
//
// The session's own state keeps the cut calls, those of its sub-agents too: the
// repeat may come from another sub-agent than the one that was cut.

func idempotencyKey(session, uid, callID string) string { return hash(16, session, uid, callID) }

// digestOf tells equal calls from others.
func digestOf(started *ToolStarted) string {
	return hash(12, started.Name, started.TargetDigest, canonical(started.Args))
}

// repeatedBy returns the index of the cut call that the call with this id
// repeats, or -1.
func (s *state) repeatedBy(id string) int {
	return slices.IndexFunc(s.cut, func(cut snapshot.CutCall) bool { return cut.RepeatedBy == id })
}

// inheritedKey returns the key of the cut call that a started call repeats, or "".
func (r *run) inheritedKey(id string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := r.root.repeatedBy(id); i >= 0 {
		return r.root.cut[i].Key
	}
	return ""
}

// trackCutCalls folds an event into the session's own state, before the
// conversation that it is from has seen it.
func (s *state) trackCutCalls(from *state, data EventData) {
	switch data := data.(type) {
	case *ToolStarted:
		s.matchCutCall(data)
	case *ToolFinished:
		if c := from.call(data.ID); c != nil {
			s.noteOutcome(c, data)
		}
	}
}

// matchCutCall folds the start of a call. Two equal calls never share a key at once.
func (s *state) matchCutCall(started *ToolStarted) {
	if len(s.cut) == 0 || s.repeatedBy(started.ID) >= 0 {
		return
	}
	digest := digestOf(started)
	for i, cut := range s.cut {
		if cut.Digest == digest && cut.RepeatedBy == "" {
			s.cut[i].RepeatedBy = started.ID
			return
		}
	}
}

// noteOutcome folds the end of a call. A repeat that failed says nothing of what
// the first did, so only one that succeeds settles it.
func (s *state) noteOutcome(c *openCall, end *ToolFinished) {
	i := s.repeatedBy(c.ID)
	switch {
	case i >= 0 && end.IsError:
		s.cut[i].RepeatedBy = ""
	case i >= 0:
		s.cut = slices.Delete(s.cut, i, i+1)
	case end.OutcomeUnknown && c.started != nil && c.started.Idempotent:
		s.cut = append(s.cut, snapshot.CutCall{Key: idempotencyKey(s.session, s.uid, c.ID), Digest: digestOf(c.started)})
	}
}
