//go:build unix

package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
)

var (
	chaosTimers = flag.Int("chaos-timers", thorough.Size(30, 200), "how many timers, sleeps and signals TestTimersTicksAndSignalsHappenOnce has of each")
	chaosSeed   = flag.Uint64("chaos-seed", 1, "the seed of its faults")
)

const (
	perSession   = 10 // timers, or sleeps and signals
	tickInterval = 2 * time.Second
	freezeTime   = 15 * time.Second // a lease lasts 12
)

// noteTool adds a line to the ledger: its argument and its idempotency key. It runs
// again after a crash, so an effect has happened once if all its lines have one key.
const noteTool = `
  - type: tools
    config:
      tools:
        - name: note
          description: Note.
          parameters: {type: object, properties: {what: {type: string}}, required: [what]}
          command: [sh, -c, 'echo "$0 $COMPOSE_IDEMPOTENCY_KEY" >> ledger; sleep 0.2', "${args.what}"]
          idempotent: true
`

// relaySpec sleeps and waits for a signal, ten times. So a signal may come during a run,
// during a sleep or during its own wait.
const relaySpec = `
inputs: {name: {type: string}}
layers:
  - type: flow
    config:
      steps:
        - until: "${index == 9}"
          max: 10
          repeat:
            - {id: nap, sleep: 500ms}
            - {call: note, with: {what: "${inputs.name}/sleep/${index}"}}
            - {id: got, wait_for: next}
            - {call: note, with: {what: "${inputs.name}/signal/${index}=${steps.got}"}}
` + noteTool

var tickSpec = fmt.Sprintf(`
layers:
  - {type: flow, config: {steps: [{call: note, with: {what: tick}}]}}
  - {name: often, type: schedule, config: {cron: "@every %v"}}
`, tickInterval) + noteTool

// alarmSpec sets ten timers in its first turn, two seconds apart.
func alarmSpec() string {
	var calls string
	for i := range perSession {
		calls += fmt.Sprintf("{id: t%d, name: timer_set, arguments: {after: %ds, note: Ring.}}, ", i, 2*i+1)
	}
	script := "{tool_calls: [" + calls + "]}, " + strings.Repeat("{text: Heard.}, ", 2*perSession)
	return "layers: [{type: history}, {type: timer}, {type: model, config: {provider: script, script: [" + script + "]}}]"
}

func TestTimersTicksAndSignalsHappenOnce(t *testing.T) {
	t.Parallel()
	sessions := *chaosTimers / perSession
	dir := specFolder(t, map[string]string{"relay.yaml": relaySpec, "alarm.yaml": alarmSpec(), "tick.yaml": tickSpec})
	c := startShakyCluster(t, dir, pgtest.Database(t))
	store, err := postgres.Open(t.Context(), c.store)
	rig.Must(t, err)
	defer store.Close()
	audit := &audit{T: t, store: store, host: session.New(store), dir: dir}

	start := time.Now()
	var senders sync.WaitGroup
	for i := range sessions {
		senders.Go(func() { c.driveSessions(i) })
	}
	// Faults go on until most of the work is done, and the rest has to finish without them.
	deadline := start.Add(5*time.Minute + time.Duration(sessions)*2*time.Second)
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	for time.Now().Before(deadline) && len(audit.ledger()) < *chaosTimers*3/2 {
		time.Sleep(time.Duration(random.Int64N(int64(1500 * time.Millisecond))))
		if c.freezes > 0 && c.kills > 0 && c.isThawed() && *chaosTimers < 200 {
			break // a small trial has one freeze
		}
		c.strike(random.IntN(len(c.nodes)))
	}
	senders.Wait()
	for audit.unfinished() != "" || !c.isThawed() {
		if time.Now().After(deadline) {
			t.Error("still unfinished:", audit.unfinished())
			break
		}
		time.Sleep(200 * time.Millisecond)
	}
	for _, node := range c.nodes {
		node.signal(syscall.SIGTERM)
	}
	for _, node := range c.nodes {
		_ = node.cmd.Wait() // only what they have stored counts
	}

	for i := range sessions {
		audit.checkRelay(fmt.Sprint("relay", i))
		audit.checkAlarm(fmt.Sprint("alarm", i))
	}
	ticks, skipped := audit.checkTicks()
	t.Logf("seed %d: %d each of timers, sleeps and signals, and %d ticks with %d more skipped, in %v; %d kills, %d freezes, %d takeovers, %d requests repeated",
		*chaosSeed, sessions*perSession, ticks, skipped, time.Since(start).Round(time.Second), c.kills, c.freezes, audit.takeovers, c.repeats)
	if c.kills == 0 || c.freezes == 0 || ticks == 0 {
		t.Error("the trial was too short to show anything")
	}
}

// A shakyCluster is three nodes that are killed and frozen, and their clients.
type shakyCluster struct {
	t          *testing.T
	dir, store string

	kills, freezes int

	mu      sync.Mutex
	nodes   [3]*nodeProcess // only strike replaces one
	frozen  *nodeProcess
	repeats int
}

func startShakyCluster(t *testing.T, dir, store string) *shakyCluster {
	c := &shakyCluster{t: t, dir: dir, store: store}
	for i := range c.nodes {
		c.nodes[i] = startNode(t, dir, store)
	}
	return c
}

// strike freezes a node if none is frozen. Otherwise it kills the node and starts another.
func (c *shakyCluster) strike(i int) {
	c.mu.Lock()
	node := c.nodes[i]
	frozen := c.frozen
	if frozen == nil {
		c.frozen = node
	}
	c.mu.Unlock()

	if frozen == nil {
		c.freezes++
		node.signal(syscall.SIGSTOP)
		time.AfterFunc(freezeTime, c.thaw)
	} else if frozen != node {
		c.kills++
		node.kill()
		successor := startNode(c.t, c.dir, c.store)
		c.mu.Lock()
		c.nodes[i] = successor
		c.mu.Unlock()
	}
}

func (c *shakyCluster) thaw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen.signal(syscall.SIGCONT)
	c.frozen = nil
}

func (c *shakyCluster) isThawed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.frozen == nil
}

// driveSessions starts an alarm and a relay, and sends the relay its signals.
func (c *shakyCluster) driveSessions(number int) {
	random := rand.New(rand.NewPCG(*chaosSeed, uint64(number)+1))
	pause := func() { time.Sleep(time.Duration(random.Int64N(int64(2 * time.Second)))) }
	alarm := fmt.Sprint("alarm", number)
	relay := fmt.Sprint("relay", number)

	pause()
	c.post(random, "/v1/runs", alarm, fmt.Sprintf(`{"spec": "alarm", "session": %q, "prompt": "Go"}`, alarm))
	c.post(random, "/v1/runs", relay, fmt.Sprintf(`{"spec": "relay", "session": %q, "inputs": {"name": %[1]q}}`, relay))
	for i := range perSession {
		pause()
		c.post(random, "/v1/sessions/"+relay+"/messages", fmt.Sprint(i), fmt.Sprintf(`{"signal": {"name": "next", "value": %d}}`, i))
	}
}

// post repeats a request with its key, on any node, until one takes it. A request
// that it gives up on stays open, so a frozen node deals with it once it wakes.
func (c *shakyCluster) post(random *rand.Rand, path, key, body string) {
	var err error
	for range 100 {
		c.mu.Lock()
		node := c.nodes[random.IntN(len(c.nodes))]
		c.mu.Unlock()
		answered := make(chan error, 1)
		go func() {
			_, err := node.try(path, body, "Idempotency-Key", key)
			answered <- err
		}()
		select {
		case err = <-answered:
		case <-time.After(time.Second):
			err = errors.New("no reply came")
		}
		if err == nil {
			return
		}
		c.mu.Lock()
		c.repeats++
		c.mu.Unlock()
		time.Sleep(100 * time.Millisecond)
	}
	c.t.Errorf("%s %s was never taken: %v", path, body, err)
}

// An audit judges by what the store and the ledger have.
type audit struct {
	*testing.T
	store     session.Store
	host      *session.Host
	dir       string
	takeovers int
}

// ledger returns the distinct idempotency keys of each effect.
func (a *audit) ledger() map[string][]string {
	text, _ := os.ReadFile(filepath.Join(a.dir, "ledger")) // it is missing until the first effect
	keys := map[string][]string{}
	for line := range strings.Lines(string(text)) {
		effect, key, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !slices.Contains(keys[effect], key) {
			keys[effect] = append(keys[effect], key)
		}
	}
	return keys
}

// unfinished names a call that waits or a run that is open, other than a tick's. It
// returns "" if there is none.
func (a *audit) unfinished() string {
	// A session goes from a wait to a run and back, so one look at each could miss it.
	for range 2 {
		waiting, err := a.host.Pending(a.Context(), session.PendingFilter{All: true, Limit: 1})
		rig.Must(a.T, err)
		for _, call := range waiting {
			return fmt.Sprintf("the call %s of %s waits for a %s", call.ID, call.Session, call.Kind)
		}
		open, err := a.host.Runs(a.Context(), session.RunFilter{Open: true})
		rig.Must(a.T, err)
		for _, run := range open {
			if run.Spec != "tick" {
				return fmt.Sprintf("the run %s of %s is %s", run.ID, run.Session, run.Status)
			}
		}
	}
	return ""
}

// events returns those of all a session's runs, in order.
func (a *audit) events(name string) []runner.Event {
	runs, err := a.host.Runs(a.Context(), session.RunFilter{Session: name})
	rig.Must(a.T, err)
	var all []runner.Event
	for _, run := range slices.Backward(runs) {
		events, err := a.host.Events(a.Context(), run.ID, 0, 0)
		rig.Must(a.T, err)
		all = append(all, events...)
	}
	for _, event := range all {
		switch data := event.Data.(type) {
		case *runner.RunRecovered:
			a.takeovers++
		case *runner.MessageDropped:
			a.Errorf("%s dropped the message %d: %s", name, data.MessageID, data.Reason)
		case *runner.Result:
			if data.Status != runner.Succeeded && data.Status != runner.Suspended {
				a.Errorf("%s has a run that is %s: %v", name, data.Status, data.Error)
			}
		}
	}
	return all
}

func (a *audit) expect(what string, want, got any) {
	a.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		a.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// checkRelay expects each sleep and each signal once and in order, each with one effect.
func (a *audit) checkRelay(name string) {
	var wantEvents []string
	wantEffects := map[string]int{}
	for i := range perSession {
		wantEvents = append(wantEvents, "slept", fmt.Sprint("message ", i+1), fmt.Sprint("got ", i))
		wantEffects[fmt.Sprintf("%s/sleep/%d", name, i)] = 1
		wantEffects[fmt.Sprintf("%s/signal/%d=%[2]d", name, i)] = 1
	}

	var events []string
	for _, event := range a.events(name) {
		switch data := event.Data.(type) {
		case *runner.MessageDelivered:
			events = append(events, fmt.Sprint("message ", data.MessageID))
		case *runner.StepFinished:
			switch data.Kind {
			case "sleep":
				events = append(events, "slept")
			case "wait_for":
				events = append(events, "got "+string(data.Value))
			}
		}
	}
	a.expect("the events of "+name, wantEvents, events)

	effects := map[string]int{}
	for effect, keys := range a.ledger() {
		if strings.HasPrefix(effect, name+"/") {
			effects[effect] = len(keys)
		}
	}
	a.expect("the keys of the effects of "+name, wantEffects, effects)
	head, err := a.store.Head(a.Context(), name, "")
	rig.Must(a.T, err)
	a.expect("the messages that "+name+" has ever had", perSession, head.Posted)
}

// checkAlarm expects each timer to end once and not early, and the model to be told of it once.
func (a *audit) checkAlarm(name string) {
	due := map[string]time.Time{}
	ended := map[string]int{}
	for _, event := range a.events(name) {
		switch data := event.Data.(type) {
		case *runner.ToolDeferred:
			due[data.ID] = data.WakeAt
		case *runner.WaitEnded:
			ended[data.ID]++
			if event.Time.Before(due[data.ID]) {
				a.Errorf("the timer %s of %s fired at %v, before %v", data.ID, name, event.Time, due[data.ID])
			}
		}
	}
	saved, err := a.host.Snapshot(a.Context(), name)
	rig.Must(a.T, err)
	once := map[string]int{}
	told := map[string]int{}
	for i := range perSession {
		id := fmt.Sprint("t", i)
		once[id] = 1
		for _, message := range saved.Messages {
			told[id] += strings.Count(message.Text, `"tool_call_id":"`+id+`"`)
		}
	}
	a.expect("the ends of the timers of "+name, once, ended)
	a.expect("the outcomes in the conversation of "+name, once, told)
}

// checkTicks expects one run and one effect of each tick. A tick may lack them only if the
// run before it had not ended, or a node has logged that it was missed.
func (a *audit) checkTicks() (started, skipped int) {
	runs, err := a.host.Runs(a.Context(), session.RunFilter{Spec: "tick"})
	rig.Must(a.T, err)
	slices.Reverse(runs)
	missed := a.missedTicks()

	succeeded := 0
	var last time.Time
	for i, run := range runs {
		tick, err := time.Parse("tick:often:20060102T150405Z", run.Session)
		rig.Must(a.T, err)
		if !tick.After(last) || run.Created.Before(tick) || tick.UnixNano()%int64(tickInterval) != 0 {
			a.Errorf("the run of %s was made at %v, and follows the tick at %v", run.Session, run.Created, last)
		}
		if run.Status == runner.Succeeded {
			succeeded++
		} else if i < len(runs)-1 { // the nodes may have stopped during the last
			a.Errorf("the run of %s is %s", run.Session, run.Status)
		}

		wasMissed := slices.ContainsFunc(missed, func(at time.Time) bool { return at.After(last) && at.Before(tick) })
		for gap := last.Add(tickInterval); i > 0 && gap.Before(tick); gap = gap.Add(tickInterval) {
			skipped++
			if runs[i-1].Ended.Before(gap) && !wasMissed {
				a.Errorf("the tick at %v has no run, and no reason for that", gap)
			}
		}
		last = tick
	}
	if effects := len(a.ledger()["tick"]); effects < succeeded || effects > len(runs) {
		a.Errorf("%d ticks have %d effects", len(runs), effects)
	}
	return len(runs), skipped
}

var missedTickLine = regexp.MustCompile(`earlier ticks were missed.* first=(\S+)|tick=(\S+) reason="it was missed"`)

// missedTicks returns a tick of each stretch that the nodes have logged as missed.
func (a *audit) missedTicks() []time.Time {
	logs, err := filepath.Glob(filepath.Join(a.dir, "*.log"))
	rig.Must(a.T, err)
	var ticks []time.Time
	for _, path := range logs {
		text, err := os.ReadFile(path)
		rig.Must(a.T, err)
		for _, found := range missedTickLine.FindAllStringSubmatch(string(text), -1) {
			tick, err := time.Parse(time.RFC3339, found[1]+found[2])
			rig.Must(a.T, err)
			ticks = append(ticks, tick)
		}
	}
	return ticks
}
