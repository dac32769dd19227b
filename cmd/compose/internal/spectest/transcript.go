package spectest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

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
	made        []made
	trail       []string
	sources     []string
	usage       llm.Usage
	model       string
	modelFailed bool
	turns       map[string][]model.Turn // by the call that started the conversation; "" for the main one
	agents      []*runner.ToolStarted

	// The events leave out some of what models say. It comes from the middleware, on
	// any goroutine.
	secrets  secret.Set
	mu       sync.Mutex
	latest   map[string]model.Turn // each conversation's last answer, in case a guardrail withholds it
	verdicts map[string]model.Turn // by [screenDigest]
}

func newTranscript(secrets secret.Set) *transcript {
	return &transcript{
		secrets:  secrets,
		turns:    map[string][]model.Turn{},
		latest:   map[string]model.Turn{},
		verdicts: map[string]model.Turn{},
	}
}

// made is a call that ran, or that was handed to the outside for its result.
type made struct {
	id, tool string
	args     json.RawMessage
}

func (t *transcript) add(e runner.Event) {
	note := func(format string, args ...any) {
		t.trail = append(t.trail, fmt.Sprintf("%*s%s", 2*len(e.Path), "", text.Line(fmt.Sprintf(format, args...), 160)))
	}
	switch data := e.Data.(type) {
	case *runner.ModelFinished:
		t.addTurn(e.Path, data)
	case *runner.ToolStarted:
		if !slices.ContainsFunc(t.made, func(m made) bool { return m.id == data.ID }) {
			t.made = append(t.made, made{data.ID, data.Name, data.Args})
			note("→ %s %s", data.Name, data.Args)
		}
		if data.Agent != nil {
			t.agents = append(t.agents, data)
		}
	case *runner.ToolDeferred:
		if data.Kind == snapshot.KindResult {
			t.made = append(t.made, made{data.ID, data.Name, data.Args})
		}
		if data.Kind != snapshot.KindUncertain {
			note("… %s %s waits for its %s", data.Name, data.Args, data.Kind)
		}
	case *runner.ToolFinished:
		if data.IsError {
			note("✗ %s: %s", data.Name, data.Content)
		} else {
			note("✓ %s: %s", data.Name, cmp.Or(string(data.Output), data.Content))
		}
	case *runner.Retrieved:
		for _, passage := range data.Passages {
			t.sources = append(t.sources, passage.Source)
		}
	}
}

func (t *transcript) addTurn(path []string, data *runner.ModelFinished) {
	t.usage = t.usage.Add(data.Usage)
	conversation := conversationOf(path)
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
	if conversation == mainConversation {
		t.model = data.Provider + "/" + data.Model
	}
	t.turns[conversation] = append(t.turns[conversation], turn)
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
		t.latest[conversationOf(call.Path)] = turn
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
