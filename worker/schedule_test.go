package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/worker"
	"github.com/compose/compose/worker/cluster"
)

// A clockedStore is a real store whose time for schedules is set by the test.
type clockedStore struct {
	session.ScheduleStore
	now    atomic.Int64 // in seconds
	writes atomic.Int32
	// begin, if set, stands in for Begin, which it may call as apply.
	begin func(apply func() error) error
}

func (s *clockedStore) Schedules(ctx context.Context) ([]session.ScheduleState, time.Time, error) {
	all, _, err := s.ScheduleStore.Schedules(ctx)
	return all, time.Unix(s.now.Load(), 0), err
}

func (s *clockedStore) SaveSchedule(ctx context.Context, schedule session.ScheduleState) error {
	s.writes.Add(1)
	return s.ScheduleStore.SaveSchedule(ctx, schedule)
}

func (s *clockedStore) Begin(ctx context.Context, o *session.Opening) error {
	s.writes.Add(1)
	apply := func() error { return s.ScheduleStore.Begin(ctx, o) }
	if s.begin != nil {
		return s.begin(apply)
	}
	return apply()
}

// An office has a spec named "report" with a schedule, and a store.
type office struct {
	t        *testing.T
	store    *clockedStore
	plan     *compositor.Plan
	prepares atomic.Int32

	mu  sync.Mutex
	log strings.Builder
}

func openSQLite(t *testing.T) session.ScheduleStore {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
	rig.Must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func openPostgres(t *testing.T) *postgres.Store {
	store, err := postgres.Open(t.Context(), pgtest.Start(t).Database(t))
	rig.Must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func newOffice(t *testing.T, config string) *office {
	o := &office{t: t, store: &clockedStore{ScheduleStore: openSQLite(t)}}
	o.edit(config)
	return o
}

// edit gives the schedule another config, and the model the given turns.
func (o *office) edit(config string, turns ...string) {
	layers := []string{"{type: schedule, config: {prompt: Report., " + config + "}}", "{type: ask-human}"}
	turns = append(turns, "{text: one}", "{text: two}")
	o.plan = rig.Plan(o.t, "name: report\ninputs: {days: {type: integer, default: 1}}\n"+rig.Spec(layers, turns...))
}

// Write takes the workers' log.
func (o *office) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.log.Write(line)
}

func (o *office) wantLogged(words string, times int) {
	o.t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	if strings.Count(o.log.String(), words) != times {
		o.t.Errorf("%q should be in the log %d times:\n%s", words, times, o.log.String())
	}
}

// worker fills in what a config lacks. The worker keeps the plan that the office has now.
func (o *office) worker(config worker.Config) *worker.Worker {
	if config.Store == nil {
		config.Store = o.store
	}
	if config.Specs == nil {
		config.Specs = []string{"report"}
	}
	if config.Prepare == nil {
		plan := o.plan
		config.Prepare = func(_ context.Context, run session.Run) (worker.Setup, error) {
			o.prepares.Add(1)
			if run.Spec != "report" {
				return worker.Setup{}, worker.ErrUnknownSpec
			}
			return worker.Setup{Plan: plan}, nil
		}
	}
	config.Log = slog.New(slog.NewTextHandler(o, nil))
	w, err := worker.New(o.t.Context(), config)
	rig.Must(o.t, err)
	o.t.Cleanup(w.Close)
	return w
}

// setClock takes a day of March 2027 and a time in UTC, as in "01 09:00:00".
func (o *office) setClock(when string) {
	now, err := time.Parse(time.DateTime, "2027-03-"+when)
	rig.Must(o.t, err)
	o.store.now.Store(now.Unix())
}

// workAt has a worker do what is due at each of the times.
func (o *office) workAt(w *worker.Worker, times ...string) {
	o.t.Helper()
	for _, when := range times {
		o.setClock(when)
		rig.Must(o.t, w.RunOnce(o.t.Context()))
	}
}

// restartAt is workAt with a new worker for each of the times.
func (o *office) restartAt(times ...string) {
	o.t.Helper()
	for _, when := range times {
		o.workAt(o.worker(worker.Config{}), when)
	}
}

// runs returns all runs, the oldest first.
func (o *office) runs() []session.Run {
	runs, err := o.store.Runs(o.t.Context(), session.RunFilter{})
	rig.Must(o.t, err)
	slices.Reverse(runs)
	return runs
}

// wantTicks checks which ticks have runs, by their keys.
func (o *office) wantTicks(want ...string) {
	o.t.Helper()
	var got []string
	for _, run := range o.runs() {
		if tick, err := time.Parse("report:schedule:20060102T150405Z", run.Key); err == nil {
			got = append(got, tick.Format("02 15:04:05"))
		}
	}
	rig.Equal(o.t, got, want)
}

func TestWhichTicksGetRunsOverRestarts(t *testing.T) {
	const skip = `cron: "0 9 * * *"`
	const once = skip + ", missed: once"
	for name, test := range map[string]struct {
		config       string
		starts, want []string
	}{
		"none before the first start":  {once, []string{"01 09:00:01", "01 09:00:02"}, nil},
		"one a tick":                   {skip, []string{"01 08:59:59", "01 09:00:00", "01 09:00:00", "01 09:00:01", "02 09:00:00"}, []string{"01 09:00:00", "02 09:00:00"}},
		"a little late":                {skip, []string{"01 08:00:00", "01 09:05:00"}, []string{"01 09:00:00"}},
		"too late":                     {skip, []string{"01 08:00:00", "01 09:05:01", "02 09:00:02"}, []string{"02 09:00:00"}},
		"on time after an outage":      {skip, []string{"01 08:00:00", "09 09:00:40"}, []string{"09 09:00:00"}},
		"one for many that are missed": {once, []string{"01 08:00:00", "09 15:00:00", "09 15:00:01"}, []string{"09 09:00:00"}},
		"a short interval, late":       {`cron: "@every 5s"`, []string{"01 08:00:01", "01 08:00:09"}, []string{"01 08:00:05"}},
		"a short interval, skipped":    {`cron: "@every 5s"`, []string{"01 08:00:01", "01 08:00:22", "01 08:00:26"}, []string{"01 08:00:25"}},
		"a short interval, made up":    {`cron: "@every 5s", missed: once`, []string{"01 08:00:01", "31 08:00:22"}, []string{"31 08:00:20"}},
		"the clock steps back":         {once, []string{"01 08:00:00", "01 09:00:00", "01 08:30:00", "01 09:00:00", "02 09:00:00"}, []string{"01 09:00:00", "02 09:00:00"}},
		"the spring gap":               {`cron: "30 2 * * *", timezone: Europe/Berlin`, []string{"28 00:59:00", "28 01:00:00", "28 01:30:00"}, []string{"28 01:00:00"}},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t, test.config)
			o.restartAt(test.starts...)
			o.wantTicks(test.want...)
		})
	}
}

func TestATicksRunIsLikeASubmittedOne(t *testing.T) {
	o := newOffice(t, `cron: "@daily", inputs: {days: 7}`)
	var announced []string
	w := o.worker(worker.Config{Announce: func(_ context.Context, end runner.Event) error {
		announced = append(announced, end.RunID)
		return nil
	}})
	o.workAt(w, "01 12:00:00", "02 00:00:00")

	run := o.runs()[0]
	rig.Equal(t, run.Session, "report:schedule:20270302T000000Z")
	rig.Equal(t, run.Status, runner.Succeeded)
	rig.Equal(t, announced, []string{run.ID})
	events, err := w.Host().Events(t.Context(), run.ID, 0, 1)
	rig.Must(t, err)
	started := events[0].Data.(*runner.RunStarted)
	rig.Equal(t, fmt.Sprint(started.Prompt, " ", started.Inputs), "Report. map[days:7]")

	records, _, err := o.store.Schedules(t.Context())
	rig.Must(t, err)
	tick := time.Date(2027, 3, 2, 0, 0, 0, 0, time.UTC)
	rig.Equal(t, records, []session.ScheduleState{{
		Spec: "report", Layer: "schedule", Version: 2, Cron: "@daily", Timezone: "UTC",
		HandledUntil: tick, Next: tick.AddDate(0, 0, 1), LastTick: tick, LastRun: run.ID, LastSession: run.Session,
	}})
}

func TestEachScheduleOfASpecFiresButNotThatOfASubAgent(t *testing.T) {
	o := newOffice(t, `cron: "@daily"`)
	daily := func(name string) string {
		return "{name: " + name + `, type: schedule, config: {cron: "@daily", prompt: Go.}}`
	}
	main := rig.Spec([]string{daily("a"), daily("b"), "{type: agent, config: {spec: sub.yaml}}"})
	o.plan = rig.Plan(t, "name: report\n"+main+"-- sub.yaml --\n"+rig.Spec([]string{daily("c")}))
	o.restartAt("01 12:00:00", "02 00:00:00")

	var keys []string
	for _, run := range o.runs() {
		keys = append(keys, run.Key)
	}
	rig.Equal(t, keys, []string{"report:a:20270302T000000Z", "report:b:20270302T000000Z"})
}

func TestAnIdleWorkerWritesAndPreparesNothing(t *testing.T) {
	o := newOffice(t, `cron: "0 9 * * *"`)
	w := o.worker(worker.Config{})
	o.workAt(w, "01 01:00:00", "01 02:00:00", "01 08:59:59")
	rig.Equal(t, o.prepares.Load(), 1)
	o.restartAt("01 08:59:59")
	rig.Equal(t, o.store.writes.Load(), 1)
}

func TestAPrunedTickIsNotRepeated(t *testing.T) {
	o := newOffice(t, `cron: "0 9 * * *", missed: once`)
	o.restartAt("01 08:00:00", "01 09:00:00")
	pruned, err := session.New(o.store).Prune(t.Context(), session.PruneFilter{}, nil)
	rig.Must(t, err)
	rig.Equal(t, pruned, 1)

	o.restartAt("01 09:00:01", "02 09:00:00")
	o.wantTicks("02 09:00:00")
	o.wantLogged("tick skipped", 0)
}

func TestAFailureAroundATicksCommitNeitherLosesNorRepeatsIt(t *testing.T) {
	cut := errors.New("the connection broke")
	for name, begin := range map[string]func(apply func() error) error{
		"before": func(func() error) error { return cut },
		"after":  func(apply func() error) error { return errors.Join(apply(), cut) },
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t, `cron: "0 9 * * *"`)
			o.restartAt("01 08:00:00")
			o.setClock("01 09:00:00")
			o.store.begin = begin
			rig.Equal(t, o.worker(worker.Config{}).RunOnce(t.Context()), cut)

			o.store.begin = nil
			o.restartAt("01 09:00:10")
			o.wantTicks("01 09:00:00")
			rig.Equal(t, o.runs()[0].Status, runner.Succeeded)
		})
	}
}

func TestNoTickStartsWhileTheLastRuns(t *testing.T) {
	o := newOffice(t, `cron: "@hourly", missed: once`)
	queuesOnly := o.worker(worker.Config{Concurrency: -1})
	o.workAt(queuesOnly, "01 08:30:00", "01 09:00:00", "01 10:00:00")
	o.restartAt("01 10:00:01", "01 10:00:02")
	o.wantTicks("01 09:00:00")
	o.wantLogged("the last run has not ended", 1)

	// A run that makes up for an outage waits for the last to end.
	o.workAt(queuesOnly, "01 11:00:00", "01 15:30:00")
	o.wantTicks("01 09:00:00", "01 11:00:00")
	o.restartAt("01 15:30:01", "01 15:30:02")
	o.wantTicks("01 09:00:00", "01 11:00:00", "01 15:00:00")
}

func TestAFullQueueLosesNoTick(t *testing.T) {
	o := newOffice(t, `cron: "@hourly"`)
	w := o.worker(worker.Config{Concurrency: -1, MaxQueued: 1})
	_, err := w.Submit(t.Context(), "report", session.Request{Request: runner.Request{Prompt: "Hello."}})
	rig.Must(t, err)
	o.workAt(w, "01 08:30:00", "01 09:00:00")
	o.wantTicks("01 09:00:00")
}

func TestANamedSessionThatIsBusyOrWaitsSkipsTheTick(t *testing.T) {
	o := newOffice(t, `cron: "@hourly"`)
	o.edit(`cron: "@hourly", session: desk`, `{tool_calls: [{id: q, name: ask_human, arguments: {question: "Go on?"}}]}`)
	w := o.worker(worker.Config{})
	o.workAt(w, "01 08:30:00")
	_, err := w.Submit(t.Context(), "report", session.Request{Session: "desk", Request: runner.Request{Prompt: "Hello."}})
	rig.Must(t, err)

	o.workAt(w, "01 09:00:00", "01 10:00:00")
	o.wantLogged("is under way", 1)
	o.wantLogged("has calls that wait", 1)
	waiting, err := w.Host().Pending(t.Context(), session.PendingFilter{})
	rig.Must(t, err)
	rig.Equal(t, len(waiting), 1)

	answers := runner.Answers{Errors: map[string]string{"q": "Nobody knows."}}
	_, err = w.Submit(t.Context(), "report", session.Request{Session: "desk", Request: runner.Request{Answers: answers}})
	rig.Must(t, err)
	o.workAt(w, "01 10:00:01", "01 11:00:00", "01 12:00:00")
	o.wantTicks("01 11:00:00", "01 12:00:00")
	last, err := w.Host().Snapshot(t.Context(), "desk")
	rig.Must(t, err)
	rig.Equal(t, last.Revision, 4)
}

func TestAnEditedLineCountsFromTheEdit(t *testing.T) {
	o := newOffice(t, `cron: "0 9 * * *", missed: once`)
	o.restartAt("01 08:00:00", "01 09:00:00")
	o.edit(`cron: "0 10 * * *", missed: once`)
	o.restartAt("01 11:00:00", "02 10:00:00")
	o.wantTicks("01 09:00:00", "02 10:00:00")

	// A tick that both lines have is kept.
	o.edit(`cron: "0 10 * * mon-fri"`)
	o.restartAt("03 10:00:02")
	o.wantTicks("01 09:00:00", "02 10:00:00", "03 10:00:00")
}

func TestWorkersWithDifferentLinesFireEachTimeOnce(t *testing.T) {
	o := newOffice(t, `cron: "0 9,10 * * *"`)
	old := o.worker(worker.Config{})
	o.edit(`cron: "0 10,11 * * *"`)
	edited := o.worker(worker.Config{})
	for _, when := range []string{"01 08:00:00", "01 08:30:00", "01 09:00:00", "01 10:00:00", "01 11:00:00"} {
		o.workAt(old, when)
		o.workAt(edited, when)
	}
	o.wantTicks("01 09:00:00", "01 10:00:00", "01 11:00:00")
	rig.Equal(t, o.store.writes.Load(), 5)
}

func TestATickGoesByThePlanThatPrepareReturnsThen(t *testing.T) {
	o := newOffice(t, `cron: "0 9 * * *"`)
	w := o.worker(worker.Config{Prepare: func(context.Context, session.Run) (worker.Setup, error) {
		return worker.Setup{Plan: o.plan}, nil
	}})
	o.workAt(w, "01 08:00:00")
	o.edit(`cron: "0 10 * * *"`)
	o.workAt(w, "01 09:00:00", "01 09:00:01", "01 10:00:00")
	o.wantTicks("01 10:00:00")
}

func TestAWorkerSaysWhyItsSchedulesStartNothing(t *testing.T) {
	o := newOffice(t, `cron: "@hourly"`)
	plain := struct{ session.Store }{o.store}
	o.workAt(o.worker(worker.Config{Store: plain}), "01 08:30:00", "01 09:00:00")
	o.wantLogged("not a session.ScheduleStore", 1)

	unlisted := o.worker(worker.Config{Specs: []string{}})
	_, err := unlisted.Submit(t.Context(), "report", session.Request{Request: runner.Request{Prompt: "Hello."}})
	rig.Must(t, err)
	o.workAt(unlisted, "01 09:30:00", "01 10:00:00")
	o.wantLogged("Config.Specs is empty", 1)
	o.wantTicks()
}

func TestRacingWorkersStartEachTickOnce(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) session.ScheduleStore{
		"SQLite":     openSQLite,
		"PostgreSQL": func(t *testing.T) session.ScheduleStore { return openPostgres(t) },
	} {
		t.Run(name, func(t *testing.T) {
			o := &office{t: t, store: &clockedStore{ScheduleStore: open(t)}}
			o.edit(`cron: "@hourly"`)
			var want []string
			for hour := range 8 {
				when := fmt.Sprintf("01 %02d:00:00", hour)
				want = append(want, when)
				o.setClock(when)
				var racers sync.WaitGroup
				for range 6 {
					w := o.worker(worker.Config{})
					racers.Go(func() { rig.Equal(t, w.RunOnce(t.Context()), nil) })
				}
				racers.Wait()
			}
			o.wantTicks(want[1:]...)
			o.wantLogged("tick queued", 7)
			o.wantLogged("tick skipped", 0)
		})
	}
}

func TestAClusterFiresAScheduleThatOnlyOneNodeHas(t *testing.T) {
	t.Parallel()
	store := openPostgres(t)
	o := &office{t: t, store: &clockedStore{ScheduleStore: store}}
	o.edit(`cron: "@every 1s"`)
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	var nodes sync.WaitGroup
	defer nodes.Wait()
	defer stop()

	ended := make(chan runner.Status, 100)
	for _, spec := range []string{"other", "report"} {
		config := worker.Config{Store: store, Specs: []string{spec}, Cluster: cluster.New(store.Pool())}
		if spec == "other" {
			config.Concurrency = -1 // it starts first, to lead and sweep, and takes no run's job
		}
		w := o.worker(config)
		w.OnEnd(func(end worker.RunEnd) { ended <- end.Result.Status })
		nodes.Go(func() { rig.Equal(t, w.Run(ctx), nil) })
	}
	select {
	case status := <-ended:
		rig.Equal(t, status, runner.Succeeded)
	case <-ctx.Done():
		t.Fatal("no tick's run has ended")
	}
}
