package spectest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/cmd/compose/internal/attach"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// at returns the place of the value under the given keys and indexes.
func (s *Suite) at(keys ...any) spec.Place {
	node := s.tree
	pos := node.Pos
	path := ""
	for _, key := range keys {
		if index, ok := key.(int); ok {
			path += fmt.Sprintf("[%d]", index)
		} else {
			path += fmt.Sprint(".", key)
		}
		field := node.Field(fmt.Sprint(key))
		node = field.Value
		if node != nil {
			pos = field.Pos
		}
	}
	return spec.Place{File: s.Path, Line: pos.Line, Column: pos.Column, Path: strings.TrimPrefix(path, ".")}
}

// eachStub and eachMatch pass on each value with the keys that lead to it.
func (s *Suite) eachStub(visit func(*Stub, ...any)) {
	for i := range s.Stubs {
		visit(&s.Stubs[i], "stubs", i)
	}
	for i, c := range s.Cases {
		for j := range c.Stubs {
			visit(&c.Stubs[j], "cases", i, "stubs", j)
		}
	}
}

func (s *Suite) eachMatch(visit func(*Match, ...any)) {
	s.eachStub(func(stub *Stub, keys ...any) { visit(&stub.Match, keys...) })
	for i, c := range s.Cases {
		for j := range c.Answers {
			visit(&c.Answers[j].Match, "cases", i, "answers", j)
		}
		c.Expect.eachMatch(visit, "cases", i, "expect")
		for j, action := range c.Then {
			if action.Answer != nil {
				visit(&action.Answer.Match, "cases", i, "then", j, "answer")
			}
			if action.Expect != nil {
				action.Expect.eachMatch(visit, "cases", i, "then", j, "expect")
			}
		}
	}
}

func (e *Expect) eachMatch(visit func(*Match, ...any), keys ...any) {
	visitAll := func(key string, matches []Match) {
		for i := range matches {
			visit(&matches[i], under(keys, key, i)...)
		}
	}
	visitAll("calls", e.Calls)
	visitAll("no_calls", e.NoCalls)
	visitAll("waiting", e.Waiting)
	visitAll("background", e.Background)
}

// under returns the keys of a value that is inside another.
func under(keys []any, more ...any) []any { return slices.Concat(keys, more) }

// A checker finds what would make a case mean something else than it says, such
// as a misspelt name under no_calls, which could never fail.
type checker struct {
	*Suite
	reach    runner.Reach
	steps    []knownStep
	problems spec.Problems
}

func (c *checker) report(keys []any, format string, args ...any) {
	c.problems = append(c.problems, spec.Problem{Place: c.at(keys...), Message: fmt.Sprintf(format, args...)})
}

func (s *Suite) check() error {
	c := &checker{Suite: s, reach: runner.DeclaredReach(s.Plan), steps: knownSteps(s.Plan)}
	if len(s.Cases) == 0 {
		c.report([]any{"cases"}, "there is no case")
	}
	s.eachMatch(c.checkMatch)
	s.eachStub(c.checkStub)
	named := map[string]bool{}
	for i := range s.Cases {
		if name := s.Cases[i].Name; named[name] {
			c.report([]any{"cases", i, "name"}, "another case has this name")
		}
		named[s.Cases[i].Name] = true
		c.checkCase(i, &s.Cases[i])
	}
	slices.SortStableFunc(c.problems, func(a, b spec.Problem) int { return a.Line - b.Line })
	return c.problems.Err()
}

func (s *Suite) checkStubLayers(plan *compositor.Plan) error {
	c := &checker{Suite: s}
	var names []string
	for _, l := range everyLayer(plan) {
		if !compositor.Provides[optional.ModelLayer](l) {
			names = append(names, l.Name)
		}
	}
	for i, name := range s.StubLayers {
		if !slices.Contains(names, name) {
			c.report([]any{"stub_layers", i}, "the spec has no layer %q to stub%s", name, text.Hint(name, names))
		}
	}
	return c.problems.Err()
}

func (c *checker) tools(name string) []*runner.Tool {
	return slices.DeleteFunc(slices.Clone(c.reach.Tools), func(t *runner.Tool) bool { return t.Name != name })
}

func (c *checker) checkMatch(m *Match, keys ...any) {
	if m.Tool == "" && m.Step == "" {
		c.report(keys, "give a tool or a step")
	}
	if m.Tool != "" && len(c.tools(m.Tool)) == 0 && !c.reach.Partial {
		c.report(append(keys, "tool"), "the spec has no tool %q%s", m.Tool, text.Hint(m.Tool, toolNames(c.reach)))
		return
	}
	if m.Step != "" {
		c.checkStepOfMatch(m, keys)
	}
}

// checkStepOfMatch reports a step that can have no such call as m is about.
func (c *checker) checkStepOfMatch(m *Match, keys []any) {
	step := c.checkStep(m.Step, append(keys, "step"))
	if step == nil {
		return
	}
	runsAgent := slices.ContainsFunc(c.tools(step.Tool), func(t *runner.Tool) bool { return t.Kind() == runner.KindAgent })
	switch {
	case pauses(step.Kind) && !slices.Contains(keys, "waiting"):
		c.report(append(keys, "step"), "%s is a %s step, which makes no call; end it under then, or list it under waiting or steps", m.Step, step.Kind)
	case step.Kind != drive.KindCall && step.Kind != drive.KindGenerate && !pauses(step.Kind):
		c.report(append(keys, "step"), "%s is a %s step, which makes no call; name a call or a generate step", m.Step, step.Kind)
	case m.Tool != "" && m.Tool != step.Tool && !runsAgent:
		c.report(append(keys, "tool"), "the step %s does not call %s", m.Step, m.Tool)
	}
}

func (c *checker) checkStub(stub *Stub, keys ...any) {
	tool := stub.Tool
	if step := c.findStep(stub.Step); tool == "" && step != nil {
		tool = step.Tool
	}
	tools := c.tools(tool)
	switch {
	case count(stub.Result != nil, stub.Error != "", stub.Run, stub.Script != nil) != 1:
		c.report(keys, "a stub has exactly one of result, error, run and script")
	case len(tools) != 1:
		return // it is not known which tool is meant
	case stub.Script != nil && tools[0].Kind() != runner.KindAgent:
		c.report(append(keys, "script"), "only a sub-agent or a generate step takes a script; give %s a result", tool)
	case tools[0].Kind() == runner.KindDeferred:
		c.report(keys, "a call of %s waits for its result; give that under answers", tool)
	}
}

func (c *checker) checkCase(i int, test *Case) {
	for j := range test.Answers {
		c.checkAnswer(&test.Answers[j], "cases", i, "answers", j)
	}
	for j := range test.Then {
		c.checkAction(&test.Then[j], "cases", i, "then", j)
	}
	c.checkExpect(&test.Expect, "cases", i, "expect")
	c.checkNow(test, "cases", i, "now")
	req, err := c.request(test)
	if err == nil {
		err = runner.Validate(c.Plan, req)
	}
	if err != nil {
		c.report([]any{"cases", i}, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}

func (c *checker) checkAnswer(a *Answer, keys ...any) {
	if count(a.Result != nil, a.Error != "", a.Approve != nil) != 1 {
		c.report(keys, "an answer has exactly one of result, error and approve")
	}
	if a.Edit != nil && (a.Approve == nil || !*a.Approve) {
		c.report(under(keys, "edit"), "only an answer with approve: true can edit a call's arguments")
	}
}

func (c *checker) checkAction(a *Action, keys ...any) {
	switch {
	case count(a.Advance != nil, a.Signal != "", a.Answer != nil, a.Prompt != "", a.Expect != nil) != 1:
		c.report(keys, "an entry of then has exactly one of advance, signal, answer, prompt and expect")
	case a.Value != nil && a.Signal == "":
		c.report(under(keys, "value"), "only a signal has a value")
	case a.Answer != nil:
		c.checkAnswer(a.Answer, under(keys, "answer")...)
	case a.Expect != nil:
		c.checkExpect(a.Expect, under(keys, "expect")...)
	case a.Advance == nil:
		if _, err := c.message(a); err != nil {
			c.report(keys, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
		}
	}
}

func (c *checker) checkExpect(e *Expect, keys ...any) {
	for j, name := range e.Steps {
		c.checkStep(name, under(keys, "steps", j))
	}
	for j, name := range e.NoSteps {
		c.checkStep(name, under(keys, "no_steps", j))
	}
	for j, pattern := range e.OutputMatches {
		compiled, err := regexp.Compile(pattern)
		e.patterns = append(e.patterns, compiled)
		if err != nil {
			c.report(under(keys, "output_matches", j), "%v", err)
		}
	}
}

// defaultNow is the same in every run of a case, so that a script or a recording can name a date.
const defaultNow = "2030-01-01T09:00:00Z"

func (c *checker) checkNow(test *Case, keys ...any) {
	var err error
	test.start, err = time.Parse(time.RFC3339, cmp.Or(test.Now, defaultNow))
	if err != nil {
		c.report(keys, "%q is not a date and time with a zone; write one as in %s", test.Now, defaultNow)
	}
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

// request returns what starts a case.
func (s *Suite) request(c *Case) (runner.Request, error) {
	req := runner.Request{Mode: runner.ModePrompt, Prompt: c.Prompt, Inputs: map[string]any{}}
	req.By = c.Caller.Name
	req.Tenant = c.Caller.Tenant
	for name, value := range c.Inputs {
		req.Inputs[name] = value
	}
	paths := slices.Clone(c.Attach)
	for i, path := range paths {
		if !filepath.IsAbs(path) {
			paths[i] = filepath.Join(filepath.Dir(s.Path), path)
		}
	}
	var err error
	req.Attachments, err = attach.Read(os.Open, paths...)
	return req, err
}

// message returns the prompt or the signal of an action, as a mailbox would store it.
func (s *Suite) message(a *Action) (runner.Message, error) {
	m := runner.Message{Kind: runner.MessagePrompt, Text: a.Prompt}
	if a.Signal != "" {
		m = runner.Message{Kind: runner.MessageSignal, Signal: a.Signal, Value: a.Value}
	}
	return runner.CheckMessage(s.Plan, runner.Request{}, m, nil)
}
