package spectest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Stubs stand in for tools in sessions that someone else runs with a real model. They
// apply as those of a case do in the mode [Live].
type Stubs struct {
	suite   *Suite // with no case and no plan
	answers []Answer
	runsAll bool
}

// NoStubs returns stubs under which only the tools that need none can run.
func NoStubs() *Stubs { return &Stubs{suite: &Suite{mode: Live}} }

// RealTools returns stubs under which every tool runs.
func RealTools() *Stubs { return &Stubs{suite: &Suite{mode: Live}, runsAll: true} }

// ReadStubs reads a list of stubs, or the key "stubs" of a file in the format of a test file.
// Beside that key the file may have "answers", as a case does.
func ReadStubs(path string) (*Stubs, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	s := &Suite{Path: path, mode: Live}
	s.tree, _ = yamltree.Parse(path, data) // Unmarshal reports what is wrong with it
	if s.tree != nil && s.tree.Kind == yamltree.List {
		err = spec.Unmarshal(path, data, &s.Stubs)
		s.tree = &yamltree.Node{Kind: yamltree.Map, Fields: []yamltree.Field{{Key: "stubs", Value: s.tree}}}
		return &Stubs{suite: s}, err
	}
	var file struct {
		Stubs      []Stub            `json:"stubs"`
		Answers    []Answer          `json:"answers"`
		Env        map[string]string `json:"env"`
		StubLayers []string          `json:"stub_layers" oneOrMany:"true"`
		Cases      []Case            `json:"cases"`
	}
	err = spec.Unmarshal(path, data, &file)
	if err == nil && file.Stubs == nil && file.Answers == nil {
		err = fmt.Errorf(`%s has no "stubs" and no "answers" at its top level`, path)
	}
	s.Stubs = file.Stubs
	return &Stubs{suite: s, answers: file.Answers}, err
}

// Check reports the stubs that are wrong, such as one that names a tool which none of the plans has.
func (s *Stubs) Check(plans []*compositor.Plan) error {
	c := &checker{Suite: s.suite}
	for _, plan := range plans {
		reach := runner.DeclaredReach(plan)
		c.reach.Partial = c.reach.Partial || reach.Partial
		for _, tool := range reach.Tools {
			if len(c.tools(tool.Name)) == 0 {
				c.reach.Tools = append(c.reach.Tools, tool)
			}
		}
		c.steps = append(c.steps, knownSteps(plan)...)
	}
	c.eachMatch(c.checkMatch)
	c.eachStub(c.checkStub)
	for i := range s.answers {
		c.checkMatch(&s.answers[i].Match, "answers", i)
		c.checkAnswer(&s.answers[i], "answers", i)
	}
	return c.problems.Err()
}

// Digest changes when the stubs do, whatever the layout of their file.
func (s *Stubs) Digest() string { return digest(s.runsAll, s.suite.Stubs, s.answers) }

// A Shield applies the stubs to one session, and gives it memories of its own. Once a call
// has been kept from running for lack of a stub, every model call fails.
type Shield struct {
	trial   *trial
	answers *liveAnswers
	runsAll bool

	mu      sync.Mutex
	refused string
}

// Shield returns what applies the stubs to a new session of a plan.
func (s *Stubs) Shield(plan *compositor.Plan) *Shield {
	suite := *s.suite
	suite.Plan = plan
	// Follow learns of a refusal from the events, as it must after a crash too.
	ignore := func(error) {}
	return &Shield{trial: suite.newTrial(new(Case), ignore), answers: newLiveAnswers(s.answers), runsAll: s.runsAll}
}

// Prepare adds the stubs to the request for one of the session's runs.
func (s *Shield) Prepare(req *runner.Request) {
	req.Memory = s.trial.memories
	if !s.runsAll {
		req.Middleware = append(req.Middleware, runner.Middleware{Name: "stubs", Model: s.callModel, Tool: s.trial.callTool})
		req.OnIdle = s.await
	}
}

// await gives the file's answers. It also approves the calls that a crash has cut, if a stub
// gives their outcome.
func (s *Shield) await(_ context.Context, waiting []runner.DeferredCall) runner.Answers {
	answers := s.answers.give(waiting)
	for _, call := range waiting {
		if !isCut(call) {
			continue
		}
		stub := s.trial.takeStub(s.trial.origins.describe(call.ID, call.Name, call.Args))
		if stub.Result != nil || stub.Error != "" {
			answers.Approvals[call.ID] = runner.Approval{Approved: true}
		}
	}
	return answers
}

func (s *Shield) callModel(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
	if refused := s.Refused(); refused != "" {
		return nil, &llm.Error{Code: llm.CodeModelError, Message: "the model was not asked again, since " + refused + " has no stub"}
	}
	return s.trial.callModel(ctx, call, next)
}

// Follow must be given each of the session's events, from its first.
func (s *Shield) Follow(e runner.Event) {
	s.trial.followCalls(e)
	s.answers.follow(e)
	if started, ok := e.Data.(*runner.ToolStarted); ok {
		// A stub for one call is used up even if an earlier process made that call.
		s.trial.takeStub(s.trial.origins.describe(started.ID, started.Name, started.Args))
	}
	end, ok := e.Data.(*runner.ToolFinished)
	if !ok || !end.IsError || !strings.Contains(end.Content, hasNoStub) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refused == "" {
		s.refused = text.Line(end.Name, 100)
	}
}

// Refused names the tool of the first call that had no stub, or is empty.
func (s *Shield) Refused() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refused
}

// some reports whether any of the stubs passes a test.
func (s *Stubs) some(test func(Stub) bool) bool { return slices.ContainsFunc(s.suite.Stubs, test) }
