package spectest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A transcript is what the events of a case have shown.
type transcript struct {
	made        []made
	trail       []string
	sources     []string
	usage       llm.Usage
	model       string
	modelFailed bool
	turns       map[string][]model.Turn // by the call that started the conversation; "" for the main one
	agents      []*runner.ToolStarted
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

// addTurn leaves out the calls' ids and what only the provider can read.
func (t *transcript) addTurn(path []string, data *runner.ModelFinished) {
	t.usage = t.usage.Add(data.Usage)
	if data.Message == nil || data.Error != "" {
		t.modelFailed = t.modelFailed || data.Error != "" && data.Error != llm.CodeContextOverflow
		return
	}
	turn, call := model.Turn{Text: data.Message.Text}, ""
	for _, c := range data.Message.Calls {
		if c.Malformed != "" { // as a string it is no object either, and is refused again
			c.Args, _ = schema.Encode(c.Malformed)
		}
		turn.ToolCalls = append(turn.ToolCalls, model.ToolCall{Name: c.Name, Arguments: c.Args})
	}
	if len(path) > 0 {
		call = path[len(path)-1]
	} else {
		t.model = data.Provider + "/" + data.Model
	}
	if t.turns == nil {
		t.turns = map[string][]model.Turn{}
	}
	t.turns[call] = append(t.turns[call], turn)
}
