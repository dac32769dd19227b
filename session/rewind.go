package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// SnapshotAt returns a session as it was at an earlier revision: after that many
// runs. Revision 0 is the session before its first run.
//
// The store keeps only the latest snapshot, so this one is rebuilt from the events
// of all the session's runs, and those of the session that it was forked from. It
// fails if the store lacks any of them, if they do not add up to the latest
// snapshot, or if a fork on the way began with an edited one. It also fails for an
// earlier revision at which a flow was unfinished.
func (h *Host) SnapshotAt(ctx context.Context, session string, revision int) (*snapshot.Snapshot, error) {
	latest, err := h.Snapshot(ctx, session)
	if err != nil {
		return nil, err
	}
	return h.rewind(ctx, latest, revision)
}

// rewind returns an earlier revision of a snapshot.
func (h *Host) rewind(ctx context.Context, latest *snapshot.Snapshot, revision int) (*snapshot.Snapshot, error) {
	switch {
	case revision == latest.Revision:
		return latest, nil
	case revision < 0 || revision > latest.Revision:
		return nil, runner.Errorf(runner.CodeInvalidRequest, "the session %q has the revisions 0 to %d, and not %d", latest.Session, latest.Revision, revision)
	case h.store == nil:
		return nil, cannotRewind(latest, revision, "that takes the events in a store, and there is none")
	}
	steps, err := h.ancestry(ctx, latest)
	if errors.Is(err, ErrNotFound) {
		return nil, cannotRewind(latest, revision, "the store lacks some of its runs, which were pruned or were made elsewhere")
	}
	if err != nil {
		return nil, err
	}

	current := startOf(latest, steps[0])
	wanted := current
	for i, step := range steps {
		isFork := i > 0 && step.session != steps[i-1].session
		if isFork {
			current = current.Fork(latest.Session)
			current.UID = latest.UID
		}
		if isFork && step.SnapshotDigest != contentDigest(current) {
			return nil, cannotRewind(latest, revision, fmt.Sprintf(
				"the events do not add up to the snapshot that the fork %q began with, because that was edited or an older version made the fork", step.session))
		}
		events, err := h.Events(ctx, step.run, 0, 0)
		if err != nil {
			return nil, err
		}
		current, err = runner.Replay(current, events)
		if err != nil {
			return nil, cannotRewind(latest, revision, err.Error())
		}
		if step.isFromFirstRelease() {
			dropGuesses(&current.Conversation)
		}
		if current.Revision == revision {
			wanted = current
		}
	}
	if !sameMessages(current, latest) {
		return nil, cannotRewind(latest, revision, "its events do not add up to what it holds today, because it was edited or an older version left something out of them")
	}
	if hasUnfinishedFlow(&wanted.Conversation) {
		return nil, cannotRewind(latest, revision, "a flow was unfinished at that revision; choose one from before the flow began, or after it ended")
	}
	return wanted, nil
}

func hasUnfinishedFlow(c *snapshot.Conversation) bool {
	for _, agent := range c.Agents {
		if hasUnfinishedFlow(agent) {
			return true
		}
	}
	return c.Flow != nil
}

// dropGuesses corrects a conversation that was just replayed from a run of the first
// release. Such a run did not log its layers' digests, and one that is guessed would
// let an approval pass for another target. Nor did it count what it had spent.
func dropGuesses(c *snapshot.Conversation) {
	c.Spent = snapshot.Spent{}
	for i := range c.Layers {
		c.Layers[i].Digest = ""
	}
	for _, agent := range c.Agents {
		dropGuesses(agent)
	}
}

func cannotRewind(latest *snapshot.Snapshot, revision int, why string) error {
	return runner.Errorf(runner.CodeInvalidRequest, "revision %d of the session %q cannot be rebuilt: %s", revision, latest.Session, why)
}

// startOf returns revision 0 of a session, given its first run.
func startOf(latest *snapshot.Snapshot, first ancestor) *snapshot.Snapshot {
	start := snapshot.Start(latest.Session)
	start.UID = latest.UID
	start.Messages = append(start.Messages, first.History...)
	if first.Plan != nil {
		return start
	}
	// An older version did not log which layers there were. Today's are the best guess.
	for _, layer := range latest.Layers {
		layer.Digest = ""
		layer.State = nil
		layer.Lifecycle = snapshot.LayerSuspended
		start.Layers = append(start.Layers, layer)
	}
	return start
}

func sameMessages(a, b *snapshot.Snapshot) bool {
	only := func(s *snapshot.Snapshot) *snapshot.Snapshot {
		return &snapshot.Snapshot{Conversation: snapshot.Conversation{Messages: s.Messages, Results: s.Results, Queued: s.Queued}}
	}
	return sameContent(only(a), only(b))
}

// An ancestor is one of the runs that led to a snapshot.
type ancestor struct {
	run, session string
	*runner.RunStarted
}

// isFromFirstRelease reports whether the run logged neither its plan nor the run
// before it. So does a session's first run if it had no spec, and that has neither
// layers nor usage to lose.
func (a ancestor) isFromFirstRelease() bool { return a.Plan == nil && a.AfterRunID == "" }

// ancestry returns the runs that led to a snapshot, the oldest first. Its error
// wraps [ErrNotFound] if the store lacks one.
func (h *Host) ancestry(ctx context.Context, latest *snapshot.Snapshot) ([]ancestor, error) {
	var steps []ancestor
	id := lastRun(latest)
	for revision := latest.Revision - 1; revision >= 0; revision-- {
		step, err := h.ancestor(ctx, id)
		if err != nil {
			return nil, err
		}
		if step.Revision != revision {
			return nil, notFound("run before", id)
		}
		steps = append(steps, step)
		id = step.AfterRunID
		if id == "" && revision > 0 {
			id, err = h.runBefore(ctx, step)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.Reverse(steps)
	return steps, nil
}

func (h *Host) ancestor(ctx context.Context, id string) (ancestor, error) {
	events, err := h.Events(ctx, id, 0, 1)
	if err != nil {
		return ancestor{}, err
	}
	for _, e := range events {
		if started, ok := e.Data.(*runner.RunStarted); ok {
			started.Attachments = nil // they are read again with the run's other events
			return ancestor{id, started.Session, started}, nil
		}
	}
	return ancestor{}, notFound("start of the run", id)
}

// runBefore finds the run before one whose first event does not name it: the last
// of its session's earlier runs that started.
func (h *Host) runBefore(ctx context.Context, step ancestor) (string, error) {
	run, err := h.Find(ctx, step.run)
	for err == nil {
		var earlier []Run
		earlier, err = h.Runs(ctx, RunFilter{Session: step.session, Before: run.Number, Limit: 1})
		if err != nil || len(earlier) == 0 {
			break
		}
		run = &earlier[0]
		if run.Events > 1 { // a queued run that was refused has only its last event
			return run.ID, nil
		}
	}
	if err != nil {
		return "", err
	}
	return "", notFound("run before", step.run)
}
