package runner

import (
	"slices"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// maxLineage is how many runs' ids a snapshot keeps.
const maxLineage = 32

// Replay returns the snapshot that a run left, from the one that it began with and
// all its stored events. It needs no plan, and calls nothing. Only the time that
// has counted towards a timeout is not in the events, and starts anew.
//
// A run whose first event has no [RunStarted.Plan] may not have logged all that
// it did to its session. It is taken to have kept its history and its layers.
func Replay(base *snapshot.Snapshot, events []Event) (*snapshot.Snapshot, error) {
	if err := base.Validate(); err != nil {
		return nil, Errorf(CodeInvalidSnapshot, "%w", err)
	}
	if len(events) < 2 || !events[len(events)-1].Terminal() {
		return nil, Errorf(CodeInvalidRequest, "only a run that has started and ended can be replayed")
	}
	s := restoreSession(base)
	if _, err := s.fold(events[:len(events)-1]); err != nil {
		return nil, Errorf(CodeInvalidSnapshot, "the run cannot be replayed: %w", err)
	}
	s.elapsed = 0
	next := s.snapshotAfter(base, events[len(events)-1].Data.(*Result))
	next.Deferred = next.Waiting()
	return next, nil
}

// fold applies the stored events of a run that has not ended, and returns the first.
func (s *state) fold(events []Event) (*RunStarted, error) {
	var first *RunStarted
	var previous time.Time
	isAwaiting := false
	for i, e := range events {
		started, isStart := e.Data.(*RunStarted)
		if e.Seq != i+1 || e.Data == nil || e.Terminal() || isStart != (i == 0) {
			return nil, Errorf(CodeInvalidSnapshot, "its event %d is out of place", i+1)
		}
		if _, unknown := e.Data.(*UnknownEvent); unknown {
			return nil, Errorf(CodeInvalidSnapshot, "its event %d has the type %q, which this program does not know; upgrade it", i+1, e.Type)
		}
		if err := s.apply(e.Path, e.Data); err != nil {
			return nil, Errorf(CodeInvalidSnapshot, "it has %w", err)
		}
		_, wasDead := e.Data.(*RunRecovered)
		if isStart {
			first = started
		} else if !wasDead && !isAwaiting {
			s.elapsed += max(e.Time.Sub(previous), 0)
		}
		previous = e.Time
		_, isAwaiting = e.Data.(*IdleStarted)
	}
	return first, nil
}

// snapshotAfter folds a run's terminal event: it returns the snapshot that follows
// base. The state is the session's own, and takes no event afterwards.
func (s *state) snapshotAfter(base *snapshot.Snapshot, result *Result) *snapshot.Snapshot {
	last := *s
	if result.Status == Succeeded {
		last.dropGrounding()
	}
	earlierRuns := base.Lineage[max(0, len(base.Lineage)-maxLineage+1):]
	next := &snapshot.Snapshot{
		Session:         base.Session,
		UID:             base.UID,
		Tenant:          result.Tenant,
		Revision:        base.Revision + 1,
		Status:          result.Status,
		Lineage:         append(slices.Clone(earlierRuns), result.RunID),
		Spec:            s.spec,
		Conversation:    *last.withoutFlow(),
		Deferred:        slices.Clone(result.Deferred),
		BackgroundCalls: slices.Clone(result.BackgroundCalls),
		NothingToResume: result.Status != Succeeded && s.hasNothingToDo(),
		ScreenCalls:     s.allScreenCalls,
		Wakes:           s.wakes,
		StartedBy:       s.startedBy,
		Participants:    s.participants,
		AllowancesUsed:  s.allowed,
		Usage:           base.Usage.Add(result.Usage),
		Overflowed:      result.Error != nil && result.Error.Code == llm.CodeContextOverflow,
		ProviderRefused: result.ProviderRefused,
		Adaptations:     slices.Clip(s.adaptations),
		Cut:             slices.Clone(s.cut),
		Tools:           s.onlyTools,
		Safeguards:      s.safeguards,
	}
	if s.flow != nil && result.Status == Succeeded {
		closeFlow(next, result)
	} else if s.flow != nil {
		next.Flow = s.flow.appendChanges()
	}
	if result.Status == Succeeded {
		s.closeExchange(next, result.UndeliveredPrompts > 0)
	}
	next.Version = next.LowestVersion()
	return next
}

// hasNothingToDo reports whether the session is as a successful run left it: nothing has been
// said since, no flow has begun, and no call in the background can go on.
func (s *state) hasNothingToDo() bool {
	return s.isConcluded && s.flow == nil && !slices.ContainsFunc(s.background, (*openCall).actionable)
}

// closeExchange drops from a snapshot what lasts only until a prompt is answered. A call
// in the background still belongs to its prompt, and needs the layers and the transcript. A
// prompt that is undelivered needs the layers.
func (s *state) closeExchange(next *snapshot.Snapshot, holdsPrompts bool) {
	next.Spent = snapshot.Spent{}
	if len(next.BackgroundCalls) > 0 {
		return
	}
	next.Cut = nil
	next.Tools = nil
	next.Safeguards = nil
	for i := range next.Layers {
		if layer := &next.Layers[i]; slices.Contains(s.deletes, layer.Name) && !holdsPrompts {
			layer.Lifecycle = snapshot.LayerClosed
			layer.State = nil
		}
	}
	if s.forgets {
		next.Messages = []*llm.Message{}
		next.Measured = snapshot.Measure{}
	}
}
