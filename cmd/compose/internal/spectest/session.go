package spectest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// actsOnSession names the built-in tools whose effect is on the session itself, and which a
// stub would therefore break.
var actsOnSession = []string{"skill_activate", "timer_set", "timer_cancel"}

// A retelling makes a case of a session's events.
type retelling struct {
	Case
	origins *origins
	begun   bool
	isFlow  bool
	gaps    []string

	ends  map[string]*runner.ToolFinished // by call, of the whole session
	calls []*runner.ToolStarted           // that need a stub
	turns map[string][]model.Turn         // by conversation
	// The turns of the generate steps that have an id, and those steps in order.
	generated map[string][]model.Turn
	steps     []string

	clock sessionClock
}

// CaseOf returns a case that does what a session did: its script has the model's turns, its
// stubs have the tools' results, and it expects the last run's outcome. It also says what of
// the session no case can have.
func CaseOf(name string, events []runner.Event, last *runner.Result) (c Case, gaps []string) {
	r := &retelling{
		Case:      Case{Name: name},
		origins:   newOrigins(),
		ends:      map[string]*runner.ToolFinished{},
		turns:     map[string][]model.Turn{},
		generated: map[string][]model.Turn{},
		clock:     sessionClock{waits: map[string]sessionWait{}},
	}
	for _, e := range events {
		if end, ok := e.Data.(*runner.ToolFinished); ok {
			r.ends[end.ID] = end
		}
	}
	for _, e := range events {
		r.origins.add(e)
		// A sub-agent that has ended is a stub, so all that it did is left out.
		if !slices.ContainsFunc(e.Path, func(id string) bool { return r.ends[id] != nil }) {
			r.add(e)
		}
	}
	r.Script = r.turns[mainConversation]
	r.addStubs()
	r.expect(last)
	return r.Case, r.gaps
}

func (r *retelling) lacks(format string, args ...any) {
	if gap := fmt.Sprintf(format, args...); !slices.Contains(r.gaps, gap) {
		r.gaps = append(r.gaps, gap)
	}
}

func (r *retelling) add(e runner.Event) {
	switch data := e.Data.(type) {
	case *runner.RunStarted:
		r.addRequest(e, data)
	case *runner.Prompted:
		r.addPrompt(data.Text, data.Attachments)
	case *runner.Steered:
		r.addPrompt(data.Text, nil)
		r.lacks("A message came while the model was at work. In the case it comes once the model has answered.")
	case *runner.ModelFinished:
		r.addTurn(e.Path, data)
	case *runner.ToolStarted:
		isKnown := func(c *runner.ToolStarted) bool { return c.ID == data.ID }
		if !slices.ContainsFunc(r.calls, isKnown) {
			r.calls = append(r.calls, data)
		}
	default:
		r.followWaits(e)
	}
}

func (r *retelling) addRequest(e runner.Event, started *runner.RunStarted) {
	if r.begun {
		r.addAnswers(started.Answers)
		r.addPrompt(started.Prompt, started.Attachments)
		return
	}
	r.begun = true
	r.isFlow = started.StartsFlow
	r.clock.start = e.Time
	r.Prompt = started.Prompt
	r.Caller = Caller{Name: started.By, Tenant: started.Tenant}
	r.Inputs = map[string]json.RawMessage{}
	for name, value := range started.Inputs {
		r.Inputs[name] = encoded(value)
	}
	for _, file := range started.Attachments {
		r.Attach = append(r.Attach, file.Name)
		r.lacks("Put the attachments beside the test file.")
	}
	if started.Revision > 0 || len(started.History) > 0 {
		r.lacks("The session had a past before these runs, which the case does not have.")
	}
}

func encoded(value any) json.RawMessage {
	data, _ := schema.Encode(value) // it comes from JSON
	return data
}

func (r *retelling) addPrompt(prompt string, attachments []llm.Attachment) {
	if prompt != "" {
		r.Then = append(r.Then, Action{Prompt: prompt})
	}
	if len(attachments) > 0 {
		r.lacks("Only a case's first prompt can have attachments.")
	}
}

func (r *retelling) addTurn(path []string, answer *runner.ModelFinished) {
	if answer.Withheld {
		r.lacks("A guardrail blocked an answer of the model, so that was not stored.")
	}
	if answer.Message == nil || answer.Error != "" || answer.Purpose != "" {
		return
	}
	turn := turnOf(answer.Message)
	from := r.origins.of(callerOf(path))
	switch {
	case !from.generates:
		conversation := r.origins.conversationOf(path)
		r.turns[conversation] = append(r.turns[conversation], turn)
	case !isNameable(from.step):
		r.turns[from.flow] = append(r.turns[from.flow], turn)
	default:
		if r.generated[from.step] == nil {
			r.steps = append(r.steps, from.step)
		}
		r.generated[from.step] = append(r.generated[from.step], turn)
	}
}

// isNameable reports whether a test file can name a step. A flow calls one with no id by a digest, after a "#".
func isNameable(step string) bool { return step != "" && !strings.Contains(step, "#") }

func (r *retelling) addStubs() {
	for _, step := range r.steps {
		r.Stubs = append(r.Stubs, Stub{Match: Match{Step: step}, Script: r.generated[step]})
	}
	byTool := map[string]int{}
	byArgs := map[[2]string]int{}
	for _, call := range r.calls {
		byTool[call.Name]++
		byArgs[[2]string{call.Name, string(call.Args)}]++
	}
	for _, call := range r.calls {
		stub, needed := r.stubOf(call)
		// With no arguments, a stub also fits what a real model asks for next time.
		if byTool[call.Name] > 1 {
			stub.Args = argumentsOf(call.Args)
		}
		stub.Once = byArgs[[2]string{call.Name, string(call.Args)}] > 1
		if needed {
			r.Stubs = append(r.Stubs, stub)
		}
	}
}

func (r *retelling) stubOf(call *runner.ToolStarted) (stub Stub, needed bool) {
	stub.Tool = call.Name
	end := r.ends[call.ID]
	switch {
	case slices.Contains(actsOnSession, call.Name):
		return stub, false
	case end == nil && call.Agent != nil:
		stub.Script = r.turns[r.origins.startedBy(call.ID)]
		return stub, stub.Script != nil
	case end == nil:
		r.lacks("A call of %s has not ended, so it has no stub.", call.Name)
		return stub, false
	case end.IsError:
		stub.Error = cmp.Or(end.Content, "It failed.")
	default:
		stub.Result = encoded(end.Content)
	}
	return stub, true
}

func argumentsOf(args json.RawMessage) (byName map[string]json.RawMessage) {
	_ = json.Unmarshal(args, &byName) // the arguments of a call that is made are an object
	return byName
}

func (r *retelling) expect(last *runner.Result) {
	for _, call := range r.calls {
		if !r.isFlow { // whose branches may make their calls in any order
			r.Expect.Calls = append(r.Expect.Calls, Match{Tool: call.Name})
		}
	}
	for _, call := range last.BackgroundCalls {
		r.Expect.Background = append(r.Expect.Background, Match{Tool: call.Name})
	}
	switch last.Status {
	case runner.Succeeded:
		r.Expect.Output = last.Output
	case runner.Suspended:
		r.Expect.Status = string(last.Status)
		for _, call := range last.Deferred {
			if m, ok := matchOf(call); ok {
				r.Expect.Waiting = append(r.Expect.Waiting, m)
			}
		}
	case runner.Failed:
		r.Expect.Error = string(last.Error.Code)
		r.lacks("The session failed with %s. If the cause was not in what the model said, the case ends differently.", last.Error.Code)
	default:
		r.lacks("The session's last run is %s, so the script ends early.", last.Status)
	}
}

// matchOf returns what picks a waiting call, if anything can.
func matchOf(call runner.DeferredCall) (Match, bool) {
	if isNameable(call.Step) {
		return Match{Step: call.Step}, true
	}
	isPause := call.Step != "" && (call.Name == drive.KindSleep || call.Name == drive.KindWaitFor)
	return Match{Tool: call.Name}, !isPause
}
