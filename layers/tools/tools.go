// Package tools is the layer type "tools": commands, HTTP requests, Go
// functions, and deferred tools whose results come from outside the process.
package tools

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/background"
	"github.com/compose/compose/layers/internal/callscope"
	"github.com/compose/compose/layers/internal/httptool"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Config is a tools layer's config.
type Config struct {
	Tools []Tool `json:"tools" required:"true" doc:"The tools."`
}

// A Tool declares one tool. It has exactly one of Command, HTTP, Func and Deferred.
type Tool struct {
	Name        string      `json:"name,omitempty" doc:"What the model calls it. Default for a func: that name."`
	Description string      `json:"description,omitempty" prose:"true" doc:"What it does, for the model."`
	Parameters  spec.Schema `json:"parameters,omitempty" doc:"The JSON Schema of its arguments, an object."`

	Command  []spec.Template `json:"command,omitempty" refs:"args,context,call" prose:"true" doc:"A program and its arguments, run with no shell in the spec's folder. It gets the call's arguments as JSON on standard input, and its standard output is the result."`
	HTTP     *HTTP           `json:"http,omitempty" doc:"An HTTP request. The reply's body is the result, and a status outside 2xx an error."`
	Func     string          `json:"func,omitempty" doc:"The name of a Go function that the embedding program has registered."`
	Deferred bool            `json:"deferred,omitempty" doc:"A call suspends the run until its result comes from outside."`

	Fixed      map[string]any           `json:"fixed,omitempty" refs:"inputs,context,call" doc:"Arguments that the model neither sees nor sets."`
	Confirm    bool                     `json:"confirm,omitempty" doc:"Each call waits for an approval."`
	Background bool                     `json:"background,omitempty" doc:"With confirm or deferred: the conversation goes on while a call waits, and the model gets its outcome as a message."`
	Idempotent bool                     `json:"idempotent,omitempty" doc:"A call that a crash interrupted, or that got HTTP 429, may simply run again."`
	Timeout    spec.Duration            `json:"timeout,omitempty" doc:"The longest that a call may run, or a deferred one wait. Default: 2m for an HTTP request, else no limit."`
	Env        map[string]spec.Template `json:"env,omitempty" refs:"args,context,call,credential" secret:"true" doc:"Variables for a command. Beside them it gets only PATH, HOME, LANG, TMPDIR and COMPOSE_IDEMPOTENCY_KEY."`
	Pick       []string                 `json:"pick,omitzero" oneOrMany:"true" doc:"For an HTTP request: the only fields of a JSON reply that are kept, as dotted paths such as items.id."`
}

// Type returns the layer type. Specs can name the given functions.
func Type(functions ...Function) compositor.Type {
	byName := map[string]Function{}
	for _, f := range functions {
		byName[f.name] = f
	}
	return compositor.Define(compositor.Type{
		Name: "tools", Doc: "Tools for the model to call.",
		Slots: []compositor.Slot{
			runcontext.Slot(), workspaceSlot(),
			auth.Slot("The credential that HTTP tools send as a bearer token, or that goes where ${credential} stands in headers or env."),
		},
		Check: checkPlan,
	}, func(b *compositor.Build, config *Config) (*layer, error) {
		l := &layer{Layer: callscope.Layer{Context: runcontext.Of(b)}, functions: byName, clients: httptool.NewClients()}
		for i := range config.Tools {
			l.add(b, &config.Tools[i])
		}
		if auth.Of(b) != nil && !l.sendsCredential {
			b.Warnf(&config.Tools, "no tool sends the layer's credential; a command gets it only where ${credential} stands in its env")
		}
		return l, nil
	})
}

type layer struct {
	callscope.Layer
	functions map[string]Function
	tools     []*runner.Tool
	clients   *httptool.Clients
	explained compositor.Explanation

	sendsCredential bool
	inBackground    []spec.Place // of each "background: true"
}

func checkPlan(plan *compositor.Plan, c *spec.Checker) {
	for _, declared := range plan.Layers {
		if l, ok := declared.Value.(*layer); ok {
			background.WarnIfIgnored(plan, c, l.inBackground)
		}
	}
}

func (l *layer) Tools() []*runner.Tool { return l.tools }

func (l *layer) Explain() compositor.Explanation { return l.explained }

func (l *layer) add(b *compositor.Build, config *Tool) {
	tool := &runner.Tool{
		Name: cmp.Or(config.Name, config.Func), Description: config.Description, Parameters: json.RawMessage(config.Parameters),
		Confirm: config.Confirm, Background: config.Background, Idempotent: config.Idempotent, Timeout: time.Duration(config.Timeout),
		Digest: b.Digest(config), At: b.At(config),
	}
	if strings.TrimSpace(tool.Name) == "" {
		b.Errorf(config, `the key "name" is required`)
		return
	}
	switch {
	case count(config.Command != nil, config.HTTP != nil, config.Func != "", config.Deferred) != 1:
		b.Errorf(config, `a tool has exactly one of "command", "http", "func" and "deferred: true"`)
		return
	case config.Command != nil:
		c := l.command(b, config)
		tool.Run = c.run
		tool.Target = l.targetOf(b, config, c.destination)
	case config.HTTP != nil:
		l.bindHTTP(b, config, tool)
	case config.Func != "":
		if !l.bindFunction(b, config, tool) {
			return
		}
	}
	if config.Env != nil && config.Command == nil {
		b.Errorf(&config.Env, "only a command has variables")
	}
	if config.Pick != nil && config.HTTP == nil {
		b.Errorf(&config.Pick, "only the reply to an HTTP request has fields to pick")
	}
	l.checkBackground(b, config)
	l.fix(b, config, tool)
	l.tools = append(l.tools, tool)
}

func (l *layer) checkBackground(b *compositor.Build, config *Tool) {
	if !config.Background {
		return
	}
	if !config.Confirm && !config.Deferred {
		b.Errorf(&config.Background, `only a call that waits for an answer goes into the background, so this needs "confirm: true" or "deferred: true"; `+
			`if a policy confirms the call, put it on that rule`)
		return
	}
	l.inBackground = append(l.inBackground, b.At(&config.Background))
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

// fix gives the tool its fixed arguments.
func (l *layer) fix(b *compositor.Build, config *Tool, tool *runner.Tool) {
	properties := schema.Properties(tool.Parameters)
	closed := gjson.GetBytes(tool.Parameters, "additionalProperties").Type == gjson.False
	l.Context.Check(b, &config.Fixed, spec.RefsIn(config.Fixed))
	tool.Fixed = map[string]func(*runner.Call) any{}
	for name, value := range config.Fixed {
		if closed && !slices.Contains(properties, name) {
			b.Errorf(&config.Fixed, "the tool has no parameter %q%s", name, text.Hint(name, properties))
		}
		tool.Fixed[name] = l.Fix(value)
	}
}

// checkRefs reports the references of a field that no call could fill.
func (l *layer) checkRefs(b *compositor.Build, config *Tool, field any, refs []spec.Ref) {
	l.Context.Check(b, field, refs)
	known := append(schema.Properties(config.Parameters), slices.Collect(maps.Keys(config.Fixed))...)
	for _, ref := range refs {
		if ref.Scope == "args" && !slices.Contains(known, ref.Root()) {
			b.Errorf(field, "%s is not among the tool's parameters%s", ref, text.Hint(ref.Root(), known))
		}
	}
}
