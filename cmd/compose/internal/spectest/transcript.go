package spectest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A transcript is what has happened in a case.
type transcript struct {
	origins     *origins
	made        []made
	steps       []string           // that have run, in order
	begun       map[[2]string]bool // the same, by flow and step
	trail       []string
	sources     []string
	signals     []string // the names that calls have waited for
	usage       llm.Usage
	model       string
	modelFailed bool
	turns       map[string][]model.Turn            // by the call that started the conversation; "" for the main one
	generated   map[string]map[string][]model.Turn // by the conversation of a flow, and then by step
	agents      []*runner.ToolStarted

	// The events leave out some of what models say. It comes from the middleware, on
	// any goroutine.
	secrets  secret.Set
	mu       sync.Mutex
	latest   map[string]model.Turn // each conversation's last answer, in case a guardrail withholds it
	verdicts map[string]model.Turn // by [screenDigest]
}

func newTranscript(secrets secret.Set, origins *origins) *transcript {
	return &transcript{
		origins:   origins,
		begun:     map[[2]string]bool{},
		generated: map[string]map[string][]model.Turn{},
		secrets:   secrets,
		turns:     map[string][]model.Turn{},
		latest:    map[string]model.Turn{},
		verdicts:  map[string]model.Turn{},
	}
}

// made is a call that ran, or that was handed to the outside for its result.
// That of a generate step has no tool, and its arguments are its prompt and system.
type made struct {
	id, tool string
	args     json.RawMessage
	step     string // as in [runner.DeferredCall.Step]
	nested   bool   // a model made it, and not the step itself
}

// addCall notes a call that is made, and reports whether it is new.
func (t *transcript) addCall(path []string, id, tool string, args json.RawMessage) bool {
	if slices.ContainsFunc(t.made, func(m made) bool { return m.id == id }) {
		return false
	}
	t.made = append(t.made, t.origins.describe(id, tool, args))
	if step := t.origins.of(id).ownStep; step != "" {
		t.addStep(path, step)
	}
	return true
}

// addStep notes that a step runs, unless it has begun before.
func (t *transcript) addStep(path []string, step string) {
	key := [2]string{t.origins.conversationOf(path), step}
	if !t.begun[key] {
		t.begun[key] = true
		t.steps = append(t.steps, t.origins.stepAt(path, step))
	}
}

// nameOf names a call for the trail.
func (t *transcript) nameOf(id, tool string) string { return callName(t.origins.of(id).ownStep, tool) }

// hasAnswers reports whether any model has answered or judged.
func (t *transcript) hasAnswers() bool { return len(t.turns)+len(t.generated)+len(t.verdicts) > 0 }

// note adds a line to the trail, for a conversation that is so many sub-agents deep.
func (t *transcript) note(depth int, format string, args ...any) {
	line := t.secrets.Redact(fmt.Sprintf(format, args...))
	t.trail = append(t.trail, fmt.Sprintf("%*s%s", 2*depth, "", text.Line(line, 160)))
}

func (t *transcript) add(e runner.Event) {
	note := func(format string, args ...any) { t.note(len(e.Path), format, args...) }
	switch data := e.Data.(type) {
	case *runner.ModelFinished:
		t.addTurn(e.Path, data)
	case *runner.StepStarted:
		if data.Kind == drive.KindGenerate {
			t.addCall(e.Path, data.ID, "", data.Evaluated)
			note("→ %s: %s", data.Step, gjson.GetBytes(data.Evaluated, "prompt").Str)
		} else if data.Kind != drive.KindCall { // that runs only once its call is made
			t.addStep(e.Path, data.Step)
		}
	case *runner.StepFinished:
		if data.Status != snapshot.StepSkipped && data.Kind != drive.KindCall && data.Kind != drive.KindUntil {
			t.addStep(e.Path, data.Step)
		}
		if line := describeEnd(data); line != "" {
			note("%s", line)
		}
	case *runner.ToolStarted:
		isNew := t.addCall(e.Path, data.ID, data.Name, data.Args)
		if isNew {
			note("→ %s %s", t.nameOf(data.ID, data.Name), data.Args)
		}
		if data.Agent != nil {
			t.agents = append(t.agents, data)
		}
	case *runner.ToolDeferred:
		if data.Kind == snapshot.KindResult {
			t.addCall(e.Path, data.ID, data.Name, data.Args)
		}
		if data.Kind == snapshot.KindSignal {
			t.signals = append(t.signals, data.Signal)
		}
		if !data.Kind.TakesAnswer() {
			note("… %s %s", cmp.Or(t.origins.of(data.ID).ownStep, data.Name), describeWait(data.DeferredCall, data.Since))
		} else if data.Kind != snapshot.KindUncertain {
			note("… %s %s waits for its %s", t.nameOf(data.ID, data.Name), data.Args, data.Kind)
		}
	case *runner.ToolFinished:
		if data.IsError {
			note("✗ %s: %s", cmp.Or(t.origins.of(data.ID).ownStep, data.Name), data.Content)
		} else {
			note("✓ %s: %s", cmp.Or(t.origins.of(data.ID).ownStep, data.Name), cmp.Or(string(data.Output), data.Content))
		}
	case *runner.Retrieved:
		for _, passage := range data.Passages {
			t.sources = append(t.sources, passage.Source)
		}
	}
}

// describeEnd returns the trail's line for a step's end, or "" if other lines say it all.
func describeEnd(end *runner.StepFinished) string {
	switch {
	case end.Status == snapshot.StepSkipped:
		return "- " + end.Step + " is skipped"
	case end.Kind == drive.KindCall || end.Kind == drive.KindUntil:
		return ""
	case end.Failure != nil:
		return "✗ " + end.Step + ": " + end.Failure.Message
	case end.Value != nil && !pauses(end.Kind):
		return "✓ " + end.Step + ": " + string(end.Value)
	}
	return ""
}

func (t *transcript) addTurn(path []string, data *runner.ModelFinished) {
	t.usage = t.usage.Add(data.Usage)
	conversation := t.origins.conversationOf(path)
	var turn model.Turn
	switch {
	case data.Withheld: // a replay needs it, for the guardrail to object again
		t.mu.Lock()
		turn = t.latest[conversation]
		t.mu.Unlock()
	case data.Error != "":
		t.modelFailed = t.modelFailed || data.Error != llm.CodeContextOverflow
		return
	case data.Message == nil: // a summary or a verdict
		return
	default:
		turn = turnOf(data.Message)
	}
	if conversation == mainConversation || t.model == "" {
		t.model = data.Provider + "/" + data.Model
	}
	from := t.origins.of(callerOf(path))
	if !from.generates {
		t.turns[conversation] = append(t.turns[conversation], turn)
		return
	}
	if t.generated[from.flow] == nil {
		t.generated[from.flow] = map[string][]model.Turn{}
	}
	t.generated[from.flow][from.ownStep] = append(t.generated[from.flow][from.ownStep], turn)
}

// addResponse notes an answer as its model gave it. It is safe for concurrent use.
func (t *transcript) addResponse(call *runner.ModelCall, message llm.Message) {
	turn := turnOf(&message)
	turn.Text = t.secrets.Redact(turn.Text)
	for i, c := range turn.ToolCalls {
		turn.ToolCalls[i].Arguments = t.secrets.RedactJSON(c.Arguments)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch call.Purpose {
	case "":
		t.latest[t.origins.conversationOf(call.Path)] = turn
	case screenPurpose:
		t.verdicts[screenDigest(call.Request)] = turn
	}
}

// turnOf leaves out the calls' ids and what only the provider can read.
func turnOf(message *llm.Message) model.Turn {
	turn := model.Turn{Text: message.Text}
	for _, c := range message.Calls {
		// As a string it is no object either, and is refused again.
		if c.Malformed != "" {
			c.Args, _ = schema.Encode(c.Malformed)
		} else if len(c.Args) > 0 && !json.Valid(c.Args) {
			c.Args, _ = schema.Encode(string(c.Args))
		}
		turn.ToolCalls = append(turn.ToolCalls, model.ToolCall{Name: c.Name, Arguments: c.Args})
	}
	return turn
}
