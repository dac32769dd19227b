// Package session makes runs durable. A [Host] runs requests as the package
// runner does, on a [Store] that several processes can share:
//
//   - a session has one open run at a time, and each revision is continued once;
//   - every event is stored before anything depends on it;
//   - a run whose process died is carried on by another, from its events.
//
// The package session/sqlite has the store that needs no setting up.
//
// Every error is a [*runner.Error], but for the cause of a cancel or a pause.
package session

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
)

// A Host runs sessions on a store. It is safe for concurrent use, and renews
// the leases of all its runs together, so a program should have just one.
type Host struct {
	// Lease is how long a run stays held without a sign of life from its owner.
	// It may be changed before the first run. Default: 12 seconds.
	Lease time.Duration

	store  Store
	id     string
	recent recent

	mu      sync.Mutex
	held    map[string]*journal // by run
	beating bool
}

// New returns a host on a store, which it never closes. With a nil store
// nothing is kept but snapshots, and nothing stops one from being continued twice.
func New(store Store) *Host {
	return &Host{Lease: 12 * time.Second, store: store, id: ids.New(""), held: map[string]*journal{}}
}

// A Request is a [runner.Request] together with the session that it is for: the
// one named by Session, that of File or of Snapshot, or else a new one.
type Request struct {
	runner.Request

	// Session is the name of a stored session, which starts if there is none.
	Session string
	// File is the path of a snapshot. It is read if it exists, and replaced when
	// the run ends.
	File string
	// Fork leaves the session alone and carries on in a copy: a new file if File
	// is set, else a new session of this name.
	Fork string
	// Key makes the request idempotent: the same key gives the same run, and with
	// another request a conflict.
	Key string
	// SpecPath is recorded with the run, for a later resume that names no spec.
	SpecPath string
	// Announce makes the run's end a debt of the store's: [RunFilter.Due] lists it
	// until the store gets [Signal.Announced].
	Announce bool
	// AnswerWith, if set, gives the Answers once the waiting calls are known. It
	// cannot be used with Key.
	AnswerWith func(waiting []runner.DeferredCall) (runner.Answers, error)
}

// The reasons of the errors that are about a session's state.
const (
	ReasonHeld        = "held"        // a conflict: another run of the session is under way
	ReasonStale       = "stale"       // the snapshot is not the session's latest, as stored
	ReasonKeyReused   = "key_reused"  // a conflict: the key was used for another request
	ReasonInterrupted = "interrupted" // the session has a run to recover first, by a bare resume
	ReasonPruned      = "pruned"      // the session was pruned
)

// Run makes one run, with the results of [runner.Run].
//
// If the session's last run was interrupted, a request with no prompt and no
// answers carries it on, and so does the request that began it. Any other is
// refused.
func (h *Host) Run(ctx context.Context, plan *compositor.Plan, req Request) (*runner.Result, error) {
	t := &target{host: h, ctx: context.WithoutCancel(ctx), plan: plan, req: req}
	defer t.close()
	earlier, err := t.resolve()
	if err != nil {
		return nil, err
	}
	var result *runner.Result
	switch {
	case earlier != nil:
		result, err = h.carryOn(ctx, plan, earlier, t.live(), t.path())
	case h.store == nil:
		if err = t.writeFirst(); err == nil {
			result, err = runner.Run(ctx, plan, t.live())
		}
	default:
		result, err = t.start(ctx)
	}
	if failure := t.writeLast(result); failure != nil {
		err = failure
	}
	return result, err
}

// Accept checks a request and stores it as a queued run, for [Host.Execute].
// Its session takes no other run until that one has ended. Where [Host.Run]
// would carry on or repeat an earlier run, Accept returns that one.
func (h *Host) Accept(ctx context.Context, plan *compositor.Plan, req Request) (*Run, error) {
	if h.store == nil {
		return nil, errNoStore
	} else if req.File != "" {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "a queued run cannot have a snapshot file")
	}
	for attempt := 0; ; attempt++ {
		t := &target{host: h, ctx: ctx, plan: plan, req: req}
		run, err := t.resolve()
		if run == nil && err == nil {
			run, err = t.enqueue()
		}
		// The winner of a race may have had the same key.
		if err == nil || req.Key == "" || attempt > 0 || runner.AsError(err).Code != runner.CodeConflict {
			return run, err
		}
	}
}

// Execute starts a queued run or recovers an interrupted one. Of one that has
// ended it returns the result, and one that is held is a conflict. The request
// gives only what cannot be stored, such as OnEvent and Pause, and AllowDrift.
//
// A queued run that is refused now ends as failed. An interrupted one stays.
func (h *Host) Execute(ctx context.Context, plan *compositor.Plan, runID string, req runner.Request) (*runner.Result, error) {
	run, err := h.Find(context.WithoutCancel(ctx), runID)
	if err != nil {
		return nil, err
	}
	return h.carryOn(ctx, plan, run, req, "")
}

// Cancel asks a run to stop. Its owner learns of it within about a second. One
// that has no owner ends as cancelled when it is next executed or resumed.
func (h *Host) Cancel(ctx context.Context, runID string) error {
	return h.signal(ctx, runID, Signal{Cancel: true})
}

// Steer adds a user's message to a run. The event "steered" says that it has
// joined the conversation: a run may end before it learns of the message, and
// one whose request has its own Steering takes no other.
func (h *Host) Steer(ctx context.Context, runID, message string) error {
	if blank(message) || len(message) > maxSteering {
		return runner.Errorf(runner.CodeInvalidRequest, "the message is blank, or longer than %d KiB", maxSteering>>10)
	}
	return h.signal(ctx, runID, Signal{Steer: message})
}

const maxSteering = 256 << 10

func (h *Host) signal(ctx context.Context, runID string, s Signal) error {
	if h.store == nil {
		return errNoStore
	}
	switch err := h.store.Signal(ctx, runID, s); {
	case errors.Is(err, ErrNotFound):
		return notFound("run", runID)
	case errors.Is(err, ErrConflict):
		return runner.Errorf(runner.CodeConflict, "the run %s has already ended", runID)
	case err != nil:
		return storeError(err)
	}
	if j := h.holding(runID); j != nil {
		h.renew([]*journal{j})
	}
	return nil
}
