package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
)

// shopSpec takes its layers beside the tools and the model.
const shopSpec = `
name: shop
layers:
  - type: history
  %s
  - {type: tools, config: {tools: [{func: ship}]}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{id: c1, name: ship}]}, {text: All done now.}]}}
`

type userKey struct{}

// A shop is a store and a spec, on which a test makes workers.
type shop struct {
	t     *testing.T
	store session.Store
	plan  *compositor.Plan
	ship  func(ctx context.Context) // the body of the tool, if set
}

func newShop(t *testing.T, layer string) *shop {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
	rig.Must(t, err)
	t.Cleanup(func() { store.Close() })

	s := &shop{t: t, store: store}
	ship := tools.Func("ship", "Ship.", func(ctx context.Context, _ struct{}) (string, error) {
		if s.ship != nil {
			s.ship(ctx)
		}
		return "shipped", nil
	})
	s.plan = rig.Plan(t, fmt.Sprintf(shopSpec, layer), tools.Type(ship))
	return s
}

// worker fills in what a config lacks.
func (s *shop) worker(config worker.Config) *worker.Worker {
	config.Store = s.store
	config.Log = slog.New(slog.NewTextHandler(s.t.Output(), nil))
	config.PollInterval = 20 * time.Millisecond
	if config.Prepare == nil {
		config.Prepare = s.prepareWith(runner.Request{})
	}
	w, err := worker.New(s.t.Context(), config)
	rig.Must(s.t, err)
	s.t.Cleanup(w.Close)
	return w
}

func (s *shop) prepareWith(req runner.Request) func(context.Context, session.Run) (worker.Setup, error) {
	return func(ctx context.Context, run session.Run) (worker.Setup, error) {
		if run.Spec != "shop" {
			return worker.Setup{}, worker.ErrUnknownSpec
		}
		setup := worker.Setup{Plan: s.plan, Request: req, Context: context.WithValue(ctx, userKey{}, run.Session)}
		setup.Request.Now = rig.StillClock() // so a short expiry is left to a later run
		return setup, nil
	}
}

func (s *shop) submit(w *worker.Worker, name string) string {
	s.t.Helper()
	run, err := w.Submit(s.t.Context(), "shop", session.Request{Session: name, Request: runner.Request{Prompt: "Ship it."}})
	rig.Must(s.t, err)
	return run.ID
}

// start runs a worker until stop is called, or the test ends.
func (s *shop) start(w *worker.Worker) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			s.t.Error(err)
		}
	})
	s.t.Cleanup(stop)
	return stop
}

// statuses returns those of all runs, the newest first.
func (s *shop) statuses() []runner.Status {
	runs, err := s.store.Runs(s.t.Context(), session.RunFilter{})
	rig.Must(s.t, err)
	var statuses []runner.Status
	for _, run := range runs {
		statuses = append(statuses, run.Status)
	}
	return statuses
}

func TestAProcessThatOnlySubmitsFollowsTheRunOfAnother(t *testing.T) {
	s := newShop(t, "")
	front := s.worker(worker.Config{})
	id := s.submit(front, "ada")
	rig.Equal(t, s.statuses(), []runner.Status{session.Queued})
	s.start(s.worker(worker.Config{}))

	follow := func(after int) (seqs []int) {
		for event, err := range front.Follow(t.Context(), id, after) {
			rig.Must(t, err)
			seqs = append(seqs, event.Seq)
		}
		return seqs
	}
	all := follow(0)
	run, err := front.Wait(t.Context(), id)
	rig.Must(t, err)
	rig.Equal(t, run.Status, runner.Succeeded)

	var want []int
	for seq := range run.Events {
		want = append(want, seq+1)
	}
	rig.Equal(t, all, want)
	rig.Equal(t, follow(2), want[2:])
	rig.Equal(t, follow(run.Events), nil)
	rig.Equal(t, follow(run.Events+5), nil)
}

func TestFollowAndWaitEndWithTheirCause(t *testing.T) {
	s := newShop(t, "")
	open := s.worker(worker.Config{})
	id := s.submit(open, "ada")
	closed := s.worker(worker.Config{})
	closed.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	for _, test := range []struct {
		worker *worker.Worker
		ctx    context.Context
		id     string
		want   error
	}{
		{open, t.Context(), "r-none", session.ErrNotFound},
		{open, t.Context(), "", session.ErrNotFound},
		{open, ended, id, context.Canceled},
		{closed, t.Context(), id, worker.ErrClosed},
	} {
		var errs []error
		for _, err := range test.worker.Follow(test.ctx, test.id, 0) {
			errs = append(errs, err)
		}
		_, err := test.worker.Wait(test.ctx, test.id)
		if len(errs) != 1 || !errors.Is(errs[0], test.want) || !errors.Is(err, test.want) {
			t.Errorf("Follow gave %v and Wait %v, want %v", errs, err, test.want)
		}
	}
}

func TestTheSetupReachesARunThatIsTakenOver(t *testing.T) {
	s := newShop(t, "")
	inTool := make(chan any)
	release := make(chan struct{})
	s.ship = func(ctx context.Context) {
		inTool <- ctx.Value(userKey{})
		<-release
	}
	allow := runner.GuardFunc(func(context.Context, *runner.Call) runner.Verdict { return runner.Verdict{} })

	first := s.worker(worker.Config{Prepare: s.prepareWith(runner.Request{Guard: allow})})
	s.submit(first, "ada")
	stop := s.start(first)
	rig.Equal(t, <-inTool, any("ada"))
	go stop()
	for !first.Stats().Draining {
		time.Sleep(time.Millisecond)
	}
	close(release)
	stop()

	// A worker that has no guard for the run does not carry it on.
	rig.Must(t, s.worker(worker.Config{}).RunOnce(t.Context()))
	rig.Equal(t, s.statuses(), []runner.Status{runner.Running})

	var firstEvent runner.EventType
	onEvent := func(event runner.Event) {
		if firstEvent == "" {
			firstEvent = event.Type
		}
	}
	second := s.worker(worker.Config{Prepare: s.prepareWith(runner.Request{Guard: allow, OnEvent: onEvent})})
	rig.Must(t, second.RunOnce(t.Context()))
	rig.Equal(t, s.statuses(), []runner.Status{runner.Succeeded})
	rig.Equal(t, firstEvent, "run_recovered")
	rig.Equal(t, second.Stats(), worker.Stats{TakenOver: 1})
}

func TestRunOnceExpiresExecutesAndAnnounces(t *testing.T) {
	s := newShop(t, "- {type: policy, config: {rules: [{tools: ship, action: confirm, expires: 50ms}]}}")
	var announced []runner.EventType
	var users []any
	prepare := s.prepareWith(runner.Request{})
	w := s.worker(worker.Config{
		Prepare: func(ctx context.Context, run session.Run) (worker.Setup, error) {
			users = append(users, run.Session)
			return prepare(ctx, run)
		},
		Announce: func(_ context.Context, terminal runner.Event) error {
			announced = append(announced, terminal.Type)
			return nil
		},
	})
	s.submit(w, "ada")
	rig.Must(t, w.RunOnce(t.Context()))
	rig.Equal(t, s.statuses(), []runner.Status{runner.Suspended})

	time.Sleep(100 * time.Millisecond)
	rig.Must(t, w.RunOnce(t.Context()))
	rig.Equal(t, s.statuses(), []runner.Status{runner.Succeeded, runner.Suspended})
	rig.Equal(t, announced, []runner.EventType{"run_suspended", "run_succeeded"})
	// Each of the two runs was prepared when it was queued, and when it was executed.
	rig.Equal(t, users, []any{"ada", "ada", "ada", "ada"})
}

func TestNoMoreRunsExecuteAtOnceThanAllowed(t *testing.T) {
	s := newShop(t, "")
	var inTool atomic.Int64
	s.ship = func(context.Context) {
		if n := inTool.Add(1); n > 2 {
			t.Errorf("%d runs execute at once", n)
		}
		time.Sleep(20 * time.Millisecond)
		inTool.Add(-1)
	}
	w := s.worker(worker.Config{Concurrency: 2})
	var ids []string
	for range 8 {
		ids = append(ids, s.submit(w, ""))
	}
	s.start(w)
	for _, id := range ids {
		run, err := w.Wait(t.Context(), id)
		rig.Must(t, err)
		rig.Equal(t, run.Status, runner.Succeeded)
	}
}

func TestARunStaysQueuedWhilePrepareFails(t *testing.T) {
	for _, failure := range []error{worker.ErrUnknownSpec, errors.New("the database of users is down")} {
		s := newShop(t, "")
		id := s.submit(s.worker(worker.Config{}), "ada")
		w := s.worker(worker.Config{Prepare: func(context.Context, session.Run) (worker.Setup, error) {
			return worker.Setup{Plan: s.plan}, failure
		}})
		rig.Must(t, w.RunOnce(t.Context()))
		rig.Equal(t, s.statuses(), []runner.Status{session.Queued})

		rig.Must(t, w.Cancel(t.Context(), id))
		rig.Equal(t, s.statuses(), []runner.Status{runner.Cancelled})
	}
}

func TestTheSetupsSecretsAreNeverStored(t *testing.T) {
	const secret = "tenant-key-0123456789"
	s := newShop(t, "")
	w := s.worker(worker.Config{Prepare: s.prepareWith(runner.Request{Secrets: []string{secret}})})
	run, err := w.Submit(t.Context(), "shop", session.Request{Request: runner.Request{Prompt: "Use " + secret}})
	rig.Must(t, err)
	rig.Must(t, w.Steer(t.Context(), run.ID, "I said "+secret))

	messages, err := s.store.(session.MailboxStore).Messages(t.Context(), run.Session, 0)
	rig.Must(t, err)
	stored := string(run.Request) + string(messages[0].Body)
	if strings.Contains(stored, secret) || !strings.Contains(stored, "Use ") || !strings.Contains(stored, "I said ") {
		t.Errorf("the store has %s", stored)
	}
}

func TestASubmittedRequestsLimitsHold(t *testing.T) {
	s := newShop(t, "")
	w := s.worker(worker.Config{})
	req := runner.Request{Prompt: "Ship it.", Limits: spec.Limits{MaxTurns: 1}}
	run, err := w.Submit(t.Context(), "shop", session.Request{Request: req})
	rig.Must(t, err)
	rig.Must(t, w.RunOnce(t.Context()))

	result, err := w.Host().Result(t.Context(), run.ID)
	rig.Must(t, err)
	if result.Error == nil || result.Error.Code != runner.CodeLimitExceeded {
		t.Errorf("the run ended as %s, with %v", result.Status, result.Error)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	s := newShop(t, "")
	prepare := s.prepareWith(runner.Request{})
	create := func(config worker.Config) error {
		_, err := worker.New(t.Context(), config)
		return err
	}
	submit := func(config worker.Config, name string, req runner.Request) error {
		req.Prompt = "Ship it."
		_, err := s.worker(config).Submit(t.Context(), name, session.Request{Request: req})
		return err
	}
	webhook := func(address, secret string) error {
		_, err := worker.Webhook(address, secret)
		return err
	}
	always := func(plan *compositor.Plan) worker.Config {
		return worker.Config{Prepare: func(context.Context, session.Run) (worker.Setup, error) { return worker.Setup{Plan: plan}, nil }}
	}
	stopped := s.worker(worker.Config{})
	s.start(stopped)()
	s.submit(stopped, "waits")

	for want, err := range map[string]error{
		"needs a store":              create(worker.Config{Prepare: prepare}),
		"needs a Prepare":            create(worker.Config{Store: s.store}),
		"at most 10000":              create(worker.Config{Store: s.store, Prepare: prepare, Concurrency: 10_001}),
		"cannot be negative":         create(worker.Config{Store: s.store, Prepare: prepare, Retain: -1}),
		`did you mean "shop"`:        submit(worker.Config{Specs: []string{"shop"}}, "shp", runner.Request{}),
		"Secrets cannot be stored":   submit(worker.Config{}, "shop", runner.Request{Secrets: []string{"x"}}),
		"OnEvent cannot be stored":   submit(worker.Config{}, "shop", runner.Request{OnEvent: func(runner.Event) {}}),
		"1 runs wait for a worker":   submit(worker.Config{MaxQueued: 1}, "shop", runner.Request{}),
		"returned no plan":           submit(always(nil), "shop", runner.Request{}),
		`the plan of "shop"`:         submit(always(s.plan), "other", runner.Request{}),
		"cannot be run again":        stopped.RunOnce(t.Context()),
		"an http:// or https:// URL": webhook("127.0.0.1/hook", ""),
		"at least 24":                webhook("http://127.0.0.1/hook", "whsec_c2hvcnQ="),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "--") {
			t.Errorf("got %v, want %q and no flag", err, want)
		}
	}
	if err := submit(worker.Config{}, "other", runner.Request{}); !errors.Is(err, worker.ErrUnknownSpec) {
		t.Errorf("an unknown spec gives %v", err)
	}
}
