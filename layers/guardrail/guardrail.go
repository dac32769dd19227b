// Package guardrail is the layer type "guardrail": it checks text on its way in
// and out of a run, and blocks it, redacts it or has the model write it again.
//
// The check is a list of patterns, a command, a rubric that a model applies, or a
// Go function. See [Func] for the last.
package guardrail

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const (
	modelSlot = "model"

	actionRedact = "redact"
	actionRetry  = "retry"

	defaultMessage = "the text did not pass its check"
	// placeholder stands where a redaction has taken text out.
	placeholder = "[removed]"
)

// Config is a guardrail layer's config. It has exactly one of Pattern, Command,
// Rubric and Func.
type Config struct {
	AppliesTo []string `json:"applies_to,omitempty" oneOrMany:"true" enum:"input,tool_result,output" doc:"The kinds of text that are checked. Default: all three."`

	Pattern []string        `json:"pattern,omitempty" oneOrMany:"true" prose:"true" doc:"Regular expressions in RE2 syntax. A text fails if any of them matches."`
	Command []spec.Template `json:"command,omitempty" prose:"true" doc:"A program and its arguments, run with no shell in the spec's folder. It reads the text on standard input, and exits 0 to pass it or 1 to object. For redact it must then print the new text."`
	Rubric  string          `json:"rubric,omitempty" prose:"true" doc:"What a text must be like to pass, in words. The layer in the slot model judges it."`
	Func    string          `json:"func,omitempty" doc:"The name of a Go function that the embedding program has registered."`

	Action  string `json:"action,omitempty" default:"block" enum:"block,redact,retry" doc:"What becomes of a text that fails. With retry, an output goes back to the model and any other text is blocked."`
	Message string `json:"message,omitempty" prose:"true" doc:"What the error, or the model, is told when a text is blocked or sent back."`

	Env     map[string]spec.Template `json:"env,omitempty" secret:"true" doc:"Variables for a command. Beside them it gets only PATH, HOME, LANG and TMPDIR."`
	Timeout spec.Duration            `json:"timeout,omitempty" doc:"The longest that one check by a command or a function may take. Default: 30s."`
}

// A Verdict is the outcome of one check. The zero value objects to the text.
type Verdict struct {
	// Pass lets the text through unchanged.
	Pass bool
	// Reason tells the model what was wrong, under the action "retry". It is never
	// logged, so it may quote the text.
	Reason string
	// Redacted replaces the text under the action "redact". If it is empty, the
	// whole text is replaced by "[removed]".
	Redacted string
}

// A check judges one text. Its error means that it could not, and is logged, so
// the error must not quote the text.
type check func(context.Context, runner.Text) (Verdict, error)

// Type returns the layer type. Specs can name the given functions.
func Type(functions ...Function) compositor.Type {
	return compositor.Define(compositor.Type{
		Name: "guardrail",
		Doc:  "Checks prompts, tools' results and the model's output before they are streamed, logged or sent on.",
		Slots: []compositor.Slot{{
			Name: modelSlot, Accepts: reflect.TypeFor[llm.Model](), Doc: "The model that applies a rubric.",
		}},
	}, func(b *compositor.Build, config *Config) (*layer, error) {
		l := &layer{
			kinds:   kindsOf(b, config),
			action:  config.Action,
			message: cmp.Or(config.Message, defaultMessage),
		}
		l.chooseCheck(b, config, functions)
		l.reportMismatches(b, config)
		return l, nil
	})
}

// A layer screens a run's text by its value too, so it does so even if it cannot be
// entered because another layer has failed.
type layer struct {
	kinds   []runner.TextKind
	action  string
	message string
	check   check
	method  string  // of the check, for a person
	rubric  *rubric // nil for any other check
}

func kindsOf(b *compositor.Build, config *Config) []runner.TextKind {
	if config.AppliesTo == nil {
		return []runner.TextKind{runner.TextInput, runner.TextToolResult, runner.TextOutput}
	}
	if len(config.AppliesTo) == 0 {
		b.Errorf(&config.AppliesTo, "the list is empty, so nothing would be checked; name input, tool_result or output")
	}
	var kinds []runner.TextKind
	for _, kind := range config.AppliesTo {
		kinds = append(kinds, runner.TextKind(kind))
	}
	return kinds
}

func (l *layer) chooseCheck(b *compositor.Build, config *Config, functions []Function) {
	given := 0
	for _, isSet := range []bool{config.Pattern != nil, config.Command != nil, config.Rubric != "", config.Func != ""} {
		if isSet {
			given++
		}
	}
	switch {
	case given != 1:
		b.Errorf(nil, `a guardrail has exactly one of "pattern", "command", "rubric" and "func"`)
	case config.Pattern != nil:
		l.check = newPatterns(b, config).check
		l.method = "its patterns"
	case config.Command != nil:
		c := newCommand(b, config)
		l.check = withTimeout(c.check, config.Timeout)
		l.method = fmt.Sprintf("the command %q", c.line.Written)
	case config.Rubric != "":
		l.rubric = newRubric(b, config)
		l.check = l.rubric.check
		l.method = "a rubric"
	default:
		l.check = withTimeout(findFunction(b, config, functions).check, config.Timeout)
		l.method = "the function " + config.Func
	}
}

// reportMismatches reports the keys that do not go together.
func (l *layer) reportMismatches(b *compositor.Build, config *Config) {
	if l.action == actionRedact && config.Rubric != "" {
		b.Errorf(&config.Action, "a rubric only passes or fails a text, so it cannot redact; use block or retry")
	}
	if l.action == actionRetry && !slices.Contains(l.kinds, runner.TextOutput) {
		b.Errorf(&config.Action, `only the model's output can be tried again; add output to "applies_to", or use block`)
	}
	if config.Env != nil && config.Command == nil {
		b.Errorf(&config.Env, "only a command has variables")
	}
	if config.Timeout != 0 && config.Command == nil && config.Func == "" {
		b.Errorf(&config.Timeout, "only a command or a function has a timeout; limits.turn_timeout bounds a rubric's model")
	}
	if l.action == actionRedact && config.Message != "" {
		b.Warnf(&config.Message, "a redaction blocks nothing, so the message is not used")
	}
	if config.Rubric == "" && b.Dep(modelSlot) != nil {
		b.Warnf(nil, "only a rubric takes a model, so the one in the slot %q is not used", modelSlot)
	}
}

// Explain implements [compositor.Explainer].
func (l *layer) Explain() compositor.Explanation {
	var kinds []string
	for _, kind := range l.kinds {
		kinds = append(kinds, string(kind))
	}
	note := fmt.Sprintf("checks %s by %s; action: %s", strings.Join(kinds, ", "), l.method, l.action)
	return compositor.Explanation{Notes: []string{note}}
}
