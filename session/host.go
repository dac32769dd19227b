// Package session makes runs durable. A [Host] runs requests as the package
// runner does, on a [Store] that several processes can share:
//
//   - a session has one open run at a time, and each revision is continued once;
//   - every event is stored before anything depends on it;
//   - a run whose process died is carried on by another, from its events;
//   - a message for a session is stored when it arrives, and delivered once.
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
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/runner"
)

// A Host runs sessions on a store. It is safe for concurrent use, and renews
// the leases of all its runs together, so a program should have just one.
type Host struct {
	// Lease is how long a run stays held without a sign of life from its owner.
	// It may be changed before the first run. Default: 12 seconds.
	Lease time.Duration

	// The store and its mailbox as this host sees them; see [Host.As]. The mailbox is nil if
	// the store is none.
	store        Store
	mailboxStore MailboxStore
	scope        Scope
	principal    *Principal // nil for the program itself

	*shared
}

// shared is what a host has in common with those that [Host.As] makes of it.
type shared struct {
	root   *Host // that sees the whole store
	id     string
	recent recent
	cache  runner.Cache

	mu       sync.Mutex
	held     map[string]*journal   // by run
	renewing bool                  // a timer is set for the next renewal of the leases
	secrets  map[string]secret.Set // by spec
}

// New returns a host on a store, which it never closes. With a nil store
// nothing is kept but snapshots, and nothing stops one from being continued twice.
func New(store Store) *Host {
	h := &Host{Lease: 12 * time.Second, store: store}
	h.mailboxStore, _ = store.(MailboxStore)
	h.shared = &shared{root: h, id: ids.New(""), held: map[string]*journal{}, secrets: map[string]secret.Set{}}
	return h
}

// A Request is a [runner.Request] together with the session that it is for: the
// one named by Session, that of File or of Snapshot, or else a new one.
type Request struct {
	runner.Request

	// Session is the name of a stored session, which starts if there is none.
	Session string
	// NewSession, if set, takes the place of the random name that a session gets when
	// the request names none. It must not be in use. A repeat with the same Key may
	// have another, and still gets the earlier run.
	NewSession string
	// File is the path of a snapshot. It is read if it exists, and replaced when
	// the run ends.
	File string
	// Fork leaves the session alone and carries on in a copy: a new file if File
	// is set, else a new session of this name.
	Fork string
	// AtRevision, if it is set, makes the fork go on from that earlier revision. See
	// [Host.SnapshotAt].
	AtRevision *int
	// Key makes the request idempotent: the same key gives the same run, and with
	// another request a conflict.
	Key string
	// SpecPath is recorded with the run, for a later resume that names no spec.
	SpecPath string
	// Announce says that someone must be told when the run ends. From then on
	// [RunFilter.Due] lists the run, until the store gets [Signal.Announced].
	Announce bool
	// AnswerWith, if set, gives the Answers once the waiting calls are known. It
	// cannot be used with Key.
	AnswerWith func(waiting []runner.DeferredCall) (runner.Answers, error)
	// CheckCall is as in a [Message].
	CheckCall func(waiting runner.DeferredCall) error
}

// The reasons of the errors that are about a session's state.
const (
	ReasonHeld        = "held"        // a conflict: another run of the session is under way
	ReasonStale       = "stale"       // the snapshot is not the session's latest, as stored
	ReasonKeyReused   = "key_reused"  // a conflict: the key was used for another request
	ReasonInterrupted = "interrupted" // the session has a run to recover first, by a bare resume
	ReasonPruned      = "pruned"      // the session was pruned
	ReasonDeleted     = "deleted"     // a conflict: the snapshot is of a session that was deleted
)

// Run makes one run, with the results of [runner.Run].
//
// If the session's last run was interrupted, a request with no prompt and no
// answers carries it on, and so does the request that began it. Any other is
// refused. A resume also gives the answers that the last run left
// [runner.Result.Unused].
//
// With a nil plan the request may only deny calls or give them errors, as for
// [runner.Dismiss].
func (h *Host) Run(ctx context.Context, plan *compositor.Plan, req Request) (*runner.Result, error) {
	h.noteSecrets(plan)
	s := &submission{host: h, ctx: context.WithoutCancel(ctx), plan: plan, req: req}
	earlier, err := s.resolve()
	defer s.file.close()
	if err != nil {
		return nil, err
	}
	var result *runner.Result
	if earlier != nil {
		result, err = h.carryOn(ctx, attempt{run: earlier, plan: plan, req: s.runnerRequest(), file: s.file.path()})
	} else {
		result, err = s.start(ctx)
	}

	written, fileErr := s.file.update(result)
	if fileErr != nil {
		return result, fileErr
	}
	if written && h.store != nil {
		// Without this an old copy, put back, gets the result again and not a conflict.
		_ = h.store.Signal(s.ctx, result.RunID, Signal{Copied: true})
	}
	return result, err
}

func runOrDismiss(ctx context.Context, plan *compositor.Plan, specName string, req runner.Request) (*runner.Result, error) {
	if plan == nil {
		return runner.Dismiss(ctx, specName, req)
	}
	return runner.Run(ctx, plan, req)
}

// Accept checks a request and stores it as a queued run, for [Host.Execute].
// Its session takes no other run until that one has ended. Where [Host.Run]
// would carry on or repeat an earlier run, Accept returns that one.
//
// A request's Guard, Middleware, Intercept, Model and Secrets cannot be stored.
// The run stays in the queue until Execute is given each of them that Accept was.
func (h *Host) Accept(ctx context.Context, plan *compositor.Plan, req Request) (*Run, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	if plan == nil || req.File != "" {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "a queued run needs a plan, and cannot have a snapshot file")
	}
	h.noteSecrets(plan)
	run, err := h.accept(ctx, plan, req)
	if req.Key != "" && errors.Is(err, ErrConflict) { // the winner of a race may have had the same key
		return h.accept(ctx, plan, req)
	}
	return run, err
}

func (h *Host) accept(ctx context.Context, plan *compositor.Plan, req Request) (*Run, error) {
	s := &submission{host: h, ctx: ctx, plan: plan, req: req}
	earlier, err := s.resolve()
	if earlier != nil || err != nil {
		return earlier, err
	}
	return s.storeQueued()
}

// Execute starts a queued run or recovers an interrupted one. Of one that has
// ended it returns the result, and one that is held is a conflict. The request
// gives only what cannot be stored, such as OnEvent and Pause, and AllowDrift.
// Its Limits and Tools hold where a queued run has none of its own.
//
// A queued run that is refused now ends as failed, and its session keeps its
// prompt. An interrupted one stays. A run that was cancelled ends whatever the
// plan is, and that may be nil.
func (h *Host) Execute(ctx context.Context, plan *compositor.Plan, runID string, req runner.Request) (*runner.Result, error) {
	run, err := h.Find(context.WithoutCancel(ctx), runID)
	if err != nil {
		return nil, err
	}
	return h.execute(ctx, attempt{run: run, plan: plan, req: req})
}

// TryExecute is [Host.Execute] for one of several processes that may have
// different versions of a spec. A queued run that this plan refuses, and that
// another version accepted, stays in the queue for a process that has that one.
//
// The run is one that the host has returned. If another process has taken it since,
// that is a conflict.
func (h *Host) TryExecute(ctx context.Context, plan *compositor.Plan, run *Run, req runner.Request) (*runner.Result, error) {
	// A host that acts for a principal reads the run in any case, to see that it is in its scope.
	isEnough := neverHeld(run) && len(run.Request) > 0 && h == h.root
	if !isEnough {
		var err error
		run, err = h.Find(context.WithoutCancel(ctx), run.ID)
		if err != nil {
			return nil, err
		}
	}
	return h.execute(ctx, attempt{run: run, plan: plan, req: req, leaveQueued: true})
}

func (h *Host) execute(ctx context.Context, a attempt) (*runner.Result, error) {
	h.noteSecrets(a.plan)
	if err := h.principal.Require(CanRun); err != nil {
		return nil, err
	}
	return h.inTenant(a.run.Tenant).carryOn(ctx, a)
}
