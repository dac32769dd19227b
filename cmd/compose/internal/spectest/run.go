package spectest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// An Outcome is how a case went.
type Outcome struct {
	Name     string
	At       spec.Place
	Failures []string // none if it passed
	Trail    []string // the calls, a line each
	Note     string
	Stale    bool // its recording was made for another spec or request
	Usage    llm.Usage
	Took     time.Duration
}

// A trial is one case under way.
type trial struct {
	*Case
	suite    *Suite
	stop     context.CancelCauseFunc
	offline  bool
	played   *recording // nil unless the case is replayed
	seen     *transcript
	origins  *origins
	memories *caseMemories
	mailbox  *caseMailbox

	result *runner.Result // of the last run
	unused []Answer       // those of the case that no call has asked for yet
	failed failures       // of the actions so far

	mu             sync.Mutex
	stubs          []*Stub
	taken          map[string]*Stub       // by call, since that of a suspended sub-agent comes again
	models         map[string]llm.Model   // that answer offline, by conversation
	flows          map[string]flowAnswers // offline, by conversation
	generations    map[string]*generation // by call
	agentsUsed     map[int]bool           // by their index in the recording
	scripts        []*script              // those that were handed to a conversation
	verdictsUsed   map[int]bool           // by their index in the case
	verdictMissing bool                   // a rubric was asked what the recording has no verdict for
}

func (s *Suite) newTrial(c *Case, stop context.CancelCauseFunc) *trial {
	secrets := secret.Set(s.Plan.Secrets)
	origins := newOrigins()
	t := &trial{
		Case:         c,
		suite:        s,
		stop:         stop,
		offline:      s.mode == Offline || s.mode == Record && c.Script != nil,
		seen:         newTranscript(secrets, origins),
		origins:      origins,
		memories:     newCaseMemories(c.Memories),
		mailbox:      &caseMailbox{now: c.start},
		unused:       slices.Clone(c.Answers),
		taken:        map[string]*Stub{},
		flows:        map[string]flowAnswers{},
		generations:  map[string]*generation{},
		agentsUsed:   map[int]bool{},
		models:       map[string]llm.Model{},
		verdictsUsed: map[int]bool{},
	}
	for _, stub := range slices.Concat(c.Stubs, s.Stubs) {
		t.stubs = append(t.stubs, &stub)
	}
	return t
}

// Run runs the case with the given index. Its error is that of ctx, or a
// failure to keep a recording.
func (s *Suite) Run(ctx context.Context, index int) (Outcome, error) {
	began := time.Now()
	c := &s.Cases[index]
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	t := s.newTrial(c, stop)
	outcome := Outcome{Name: c.Name, At: s.at("cases", index)}
	err := t.play(running)
	switch {
	case ctx.Err() != nil:
		return outcome, ctx.Err()
	case err != nil:
		t.failed.add("%v", err)
		outcome.Failures = t.failed
	default:
		outcome.Failures = t.judge()
	}
	outcome.Trail = t.seen.trail
	outcome.Usage = t.seen.usage
	outcome.Took = time.Since(began)
	for i, failure := range outcome.Failures {
		outcome.Failures[i] = t.seen.secrets.Redact(failure)
	}
	switch {
	case errors.Is(err, errOtherRequest):
		outcome.Stale = true
	case t.played != nil && s.isStale(c, t.played):
		outcome.Stale = true
		outcome.Note = "the spec has changed since this was recorded"
	case t.verdictMissing:
		outcome.Stale = true
		outcome.Note = "the recording lacks a rubric's verdict, so the text passed"
	case s.mode == Record && runner.HasFlow(s.Plan) && !t.seen.hasAnswers() && s.recordings[c.Name] == nil:
		return outcome, nil // the flow asked no model, so there is nothing to keep
	case s.mode == Record && !t.offline && err == nil && !t.seen.modelFailed:
		outcome.Note = "recorded"
		return outcome, s.keep(c, t.seen)
	}
	return outcome, nil
}

// run makes one run. A run that fails is no error here, since a case may expect that.
func (t *trial) run(ctx context.Context, req runner.Request) (*runner.Result, error) {
	req.Middleware = []runner.Middleware{{Name: "test", Model: t.callModel, Tool: t.callTool}}
	req.By = t.Caller.Name
	req.Tenant = t.Caller.Tenant
	req.Memory = t.memories
	req.Mailbox = t.mailbox
	req.Now = t.mailbox.time
	// A flow's generate steps may fall back on the spec's own script.
	usesOwnScript := runner.HasFlow(t.suite.Plan) && ownScript(t.suite.Plan) != nil
	if t.offline && !usesOwnScript {
		req.Model = noModel
	}
	req.OnEvent = func(e runner.Event) {
		t.followCalls(e)
		t.mailbox.follow(e)
		_, isAnswer := e.Data.(*runner.ModelFinished)
		if isAnswer && t.isStubbed(callerOf(e.Path)) { // it must not get into a recording
			return
		}
		if ctx.Err() == nil { // how a halted run winds down is of no interest
			t.seen.add(e)
		}
	}
	result, err := runner.Run(ctx, t.suite.Plan, req)
	if missing, ok := errors.AsType[setupError](context.Cause(ctx)); ok {
		return nil, missing
	}
	if result == nil {
		return nil, err
	}
	return result, nil
}
