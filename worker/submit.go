package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker/internal/queue"
)

// ReasonQueueFull is the reason of the error, with the code rate_limit, that
// [Worker.Submit] returns while [Config.MaxQueued] runs wait.
const ReasonQueueFull = "queue_full"

// Submit checks a request for the named spec and stores it as a queued run,
// which some worker will execute. The name is that of the plan that Prepare returns.
// For a session that exists it may be empty, and is then the session's own.
// The request starts a session, adds a prompt to one, or answers its waiting calls.
// Once Submit has returned, the run survives this process; ending ctx does not stop it.
//
// Submit fails as [session.Host.Accept] does, for example with a conflict while
// the session has another run under way. A request whose Key is known returns
// the earlier run, even if the queue is full. A field that cannot be stored,
// such as Guard, is refused: it belongs in the [Setup].
//
// If the spec is unknown, the error wraps [ErrUnknownSpec]. There is one
// exception: a request that only denies waiting calls, or gives them errors,
// needs no spec. Submit carries it out at once, and returns a run that has ended.
func (w *Worker) Submit(ctx context.Context, spec string, req session.Request) (*session.Run, error) {
	req.Announce = req.Announce || w.config.Announce != nil
	var specOfSession string
	if spec == "" && req.Snapshot != nil {
		spec = req.Snapshot.Spec.Name
	} else if spec == "" && req.Session != "" {
		last, err := w.lastRun(ctx, req.Session)
		if err != nil && !errors.Is(err, session.ErrNotFound) {
			return nil, err
		}
		if err == nil {
			spec = last.Spec
			specOfSession = last.Spec
		}
	}
	if err := w.checkSpec(spec); err != nil {
		return nil, err
	}
	if specOfSession == "" && req.Session != "" && req.Snapshot == nil && !req.Answers.IsZero() && w.isRestricted() {
		// Answers start no session, so one that does not exist is not found, as a hidden one is.
		if _, err := w.lastRun(ctx, req.Session); err != nil {
			return nil, err
		}
	}
	if sessionOf(&req) == "" {
		req.NewSession = w.nameNewSession(ctx, &req)
	}
	name := cmp.Or(sessionOf(&req), req.NewSession)
	setup, err := w.prepare(ctx, &session.Run{Spec: spec, Session: name, Tenant: w.tenant(), SpecPath: req.SpecPath})

	// A run that is half stored when its client disconnects would be in doubt.
	ctx = context.WithoutCancel(ctx)
	if errors.Is(err, ErrUnknownSpec) && specOfSession != "" && !req.Answers.OnlyDeniesOrFails() {
		return nil, notServedHere(req.Session, specOfSession, err)
	}
	if errors.Is(err, ErrUnknownSpec) {
		return w.dismiss(ctx, spec, req)
	}
	if err != nil {
		return nil, err
	}
	if mayResume(&req) {
		// Stored with the run, these would replace a choice that the session has kept.
		// They are given again when the run starts, and hold if it has kept none.
		setup.Request.Tools = nil
	}
	req.Request, err = combine(setup.Request, req.Request)
	if err != nil {
		return nil, err
	}
	req.Hosting.Brief = true

	run, err := w.acceptIfRoom(ctx, setup, req)
	if err != nil {
		return nil, err
	}
	if run.Ended.IsZero() && !run.Held {
		w.addJob(ctx, acceptedJob(run))
	}
	return run, nil
}

// sessionOf returns the name of the session that a request's run will belong
// to, or "" if it names none.
func sessionOf(req *session.Request) string {
	name := cmp.Or(req.Fork, req.Session)
	if name == "" && req.Snapshot != nil {
		return req.Snapshot.Session
	}
	return name
}

// nameNewSession returns the name of the session for a request that names none.
// A request that is repeated with its key has the name that it got the first time.
func (w *Worker) nameNewSession(ctx context.Context, req *session.Request) string {
	if earlier := w.findByKey(ctx, req.Key); earlier != nil {
		return earlier.Session
	}
	return cmp.Or(req.NewSession, ids.New("s-"))
}

// mayResume reports whether a request is for a named session, and brings no prompt.
func mayResume(req *session.Request) bool {
	return sessionOf(req) != "" && req.Prompt == "" && req.Mode != runner.ModePrompt
}

// acceptIfRoom stores a run, unless that would make the queue too long.
func (w *Worker) acceptIfRoom(ctx context.Context, setup Setup, req session.Request) (*session.Run, error) {
	group := groupOf(w.tenant(), setup.Plan.Spec.Name)
	reserved, err := w.backlog.reserve(ctx, group)
	if err != nil {
		return nil, err
	}
	if !reserved && w.findByKey(ctx, req.Key) == nil {
		message := fmt.Sprintf("%d runs wait for a worker already; try again later", w.config.MaxQueued)
		return nil, &runner.Error{Code: llm.CodeRateLimit, Reason: ReasonQueueFull, Message: message}
	}

	run, err := w.host.Accept(ctx, setup.Plan, req)
	if reserved && err == nil {
		w.backlog.confirm(group)
	} else if reserved {
		w.backlog.giveBack(group)
	}
	return run, err
}

// findByKey returns the run that has a key, or nil if none can be found.
func (w *Worker) findByKey(ctx context.Context, key string) *session.Run {
	if key == "" {
		return nil
	}
	runs, err := w.host.Runs(ctx, session.RunFilter{Key: key, Limit: 1})
	if err != nil || len(runs) == 0 {
		return nil
	}
	return &runs[0]
}

// addJob tells the queue of a job. A failure only delays the job until a sweep.
func (w *Worker) addJob(ctx context.Context, job queue.Job) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()

	if err := w.queue.Add(ctx, job); err != nil {
		w.log.Warn("a job is left for the sweep", "run", job.Run, "error", err)
	}
}

// dismiss takes a request for a spec that is not served. All that it can do is to
// deny the calls that still wait in a session of that spec, or give them errors.
func (w *Worker) dismiss(ctx context.Context, spec string, req session.Request) (*session.Run, error) {
	unknown := invalid("%w", &unknownSpecError{spec: spec, known: w.Specs()})
	if !req.Answers.OnlyDeniesOrFails() || req.Session == "" || spec == "" {
		return nil, unknown
	}
	runs, err := w.host.Runs(ctx, session.RunFilter{Session: req.Session, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 || runs[0].Spec != spec {
		return nil, unknown
	}

	req.SpecPath = runs[0].SpecPath
	req.Hosting.Brief = true
	result, err := w.host.Run(ctx, nil, req)
	if result == nil {
		return nil, err
	}
	return w.host.Find(ctx, result.RunID)
}

// notServedHere wraps Prepare's [ErrUnknownSpec] for a caller that has named only a session.
func notServedHere(name, spec string, err error) error {
	return invalid("the session %q is of the spec %q, and %w here", name, spec, err)
}

// An unknownSpecError is [ErrUnknownSpec] with the name that was asked for.
type unknownSpecError struct {
	spec  string
	known []string
}

func (e *unknownSpecError) Error() string {
	if e.spec == "" {
		return `"spec" must name a spec that is served; only a request for a "session" that exists can leave it out`
	}
	return fmt.Sprintf(`"spec" must name a spec that is served, and %q does not%s`, text.Line(e.spec, 80), text.Hint(e.spec, e.known))
}

func (e *unknownSpecError) Unwrap() error { return ErrUnknownSpec }
