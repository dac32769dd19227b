// Package policy is the layer type "policy": rules that allow a tool call, deny
// it, or make it wait for an approval.
package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Config is a policy layer's config.
type Config struct {
	Default string `json:"default,omitempty" default:"allow" enum:"allow,confirm,deny" doc:"What happens to a call that no rule matches."`
	Rules   []Rule `json:"rules,omitempty" doc:"The rules. The first that matches a call decides."`
}

// A Rule decides on the calls that it matches.
type Rule struct {
	Tools   []string               `json:"tools" required:"true" oneOrMany:"true" doc:"A tool's name, a glob such as file_*, or a list of them. Each must match some tool."`
	When    map[string]spec.Schema `json:"when,omitempty" strict:"true" doc:"A JSON Schema for each named argument; all must hold. One that is undecided, as for an absent argument, matches confirm and deny, and never allow."`
	Action  string                 `json:"action" required:"true" enum:"allow,confirm,deny" doc:"What happens to the call."`
	Expires spec.Duration          `json:"expires,omitempty" doc:"For confirm: how long an approval may take before the call counts as denied. Default: no limit."`
	Reason  string                 `json:"reason,omitempty" prose:"true" doc:"For deny, what the model is told. For confirm, what the person is shown with the call."`

	Background bool     `json:"background,omitempty" doc:"For confirm: the conversation goes on while the approval waits, and the model gets the call's outcome as a message."`
	Approvers  []string `json:"approvers,omitempty" oneOrMany:"true" notEmpty:"true" doc:"For confirm: the groups or names of the only principals who may approve. Nobody may who has prompted, steered or signalled since the turn or flow began."`
	UpTo       *UpTo    `json:"up_to,omitempty" notEmpty:"true" doc:"For allow: bounds over the session. Past one, or with a missing or negative amount, the rule acts as confirm. So it may have the keys that are for confirm."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{
		Name: "policy", Doc: "Rules that allow a tool call, deny it, or make it wait for an approval.",
		Check: checkPlan,
	}, build)
}

var actions = map[string]runner.Action{"allow": runner.Allow, "confirm": runner.Confirm, "deny": runner.Deny}

type layer struct {
	rules     []rule
	fallback  runner.Verdict
	confirms  []spec.Place // of each action that waits for an approval
	bounds    []spec.Place // of each up_to, past which a call does
	explained compositor.Explanation

	inBackground []spec.Place // of each "background: true"
}

var _ optional.PolicyLayer = (*layer)(nil)

type rule struct {
	at         spec.Place
	globs      []glob
	conditions []condition
	verdict    runner.Verdict
	upTo       *bound // or nil
}

type glob struct {
	at      spec.Place
	pattern string
}

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{fallback: runner.Verdict{Action: actions[config.Default]}}
	if l.fallback.Action == runner.Confirm {
		l.confirms = append(l.confirms, b.At(&config.Default))
	}
	for i := range config.Rules {
		l.add(b, &config.Rules[i])
	}
	l.explained.Notes = append(l.explained.Notes, config.Default+" any other call")
	return l, nil
}

// verdictOf returns what a rule says of the calls that it matches.
func (l *layer) verdictOf(b *compositor.Build, config *Rule) runner.Verdict {
	verdict := runner.Verdict{
		Action:     actions[config.Action],
		Reason:     config.Reason,
		Expires:    time.Duration(config.Expires),
		Background: config.Background,
		Rule:       strconv.Itoa(len(l.rules) + 1),
	}
	if config.UpTo != nil && verdict.Action != runner.Allow {
		b.Errorf(&config.UpTo, `only the action "allow" has "up_to"`)
	}
	mayConfirm := verdict.Action == runner.Confirm || config.UpTo != nil
	switch {
	case verdict.Action == runner.Confirm:
		l.confirms = append(l.confirms, b.At(&config.Action))
	case config.UpTo != nil:
		l.bounds = append(l.bounds, b.At(&config.UpTo))
	case config.Expires != 0:
		b.Errorf(&config.Expires, `only the action "confirm" expires`)
	}
	if config.Background && mayConfirm {
		l.inBackground = append(l.inBackground, b.At(&config.Background))
	} else if config.Background {
		b.Errorf(&config.Background, `only a call that waits for an answer goes into the background, so this needs the action "confirm"`)
	}
	if verdict.Action == runner.Allow && !mayConfirm && config.Reason != "" {
		b.Errorf(&config.Reason, `only the actions "deny" and "confirm" have a reason`)
	}
	if config.Approvers == nil {
		return verdict
	}

	verdict.Approvers = &runner.ApproverList{Names: config.Approvers}
	if !mayConfirm {
		b.Errorf(&config.Approvers, `only the action "confirm", and "allow" with "up_to", have approvers`)
	}
	if len(config.Approvers) == 0 || slices.ContainsFunc(config.Approvers, func(name string) bool { return strings.TrimSpace(name) == "" }) {
		b.Errorf(&config.Approvers, "name at least one group or principal, and none that is blank")
	}
	for _, name := range config.Approvers {
		if strings.Contains(name, ", ") {
			b.Warnf(&config.Approvers, "%q is read as one name; write several as a list, in brackets", name)
		}
	}
	return verdict
}

func (l *layer) add(b *compositor.Build, config *Rule) {
	r := rule{at: b.At(config), verdict: l.verdictOf(b, config)}
	if config.UpTo != nil {
		r.upTo = newBound(b, config)
	}
	if len(config.Tools) == 0 {
		b.Errorf(&config.Tools, `name at least one tool, or "*" for all`)
	}
	for i, pattern := range config.Tools {
		if err := text.CheckGlob(pattern); err != nil {
			b.Errorf(&config.Tools[i], "%v", err)
		} else {
			r.globs = append(r.globs, glob{b.At(&config.Tools[i]), pattern})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.When)) {
		c, err := newCondition(b.At(&config.When, name), name, config.When[name])
		if err != nil {
			b.Errorf(&config.When, "%s: %v", name, err)
			continue
		}
		if r.verdict.Action != runner.Allow && c.schema.NeedsEveryItem() {
			b.Warnf(&config.When, `%s: "items" holds only if every item matches, so one other item gets a call past this rule; to %s a list in which any item matches, use "contains"`, name, config.Action)
		}
		if schema.HasEmptyEnum(config.When[name]) {
			b.Warnf(&config.When, `%s: an empty "enum" is undecided for every value, so "deny" and "confirm" take effect and "allow" does not; list the values, or remove the rule`, name)
		}
		r.conditions = append(r.conditions, c)
	}
	note := config.Action + " " + strings.Join(config.Tools, ", ")
	if len(config.When) > 0 {
		when, _ := schema.Encode(config.When) // it was read from JSON
		note += fmt.Sprintf(" when %s", when)
	}
	if r.upTo != nil {
		note += ", up to " + r.upTo.String() + ", then confirm"
	}
	if config.Approvers != nil {
		note += ", by " + strings.Join(config.Approvers, " or ")
	}
	if config.Expires != 0 {
		note += ", within " + text.Duration(time.Duration(config.Expires))
	}
	if config.Background {
		note += ", in the background"
	}
	if config.Reason != "" && r.verdict.Action != runner.Deny {
		note += fmt.Sprintf(", with the reason %q", text.Line(config.Reason, 70))
	}
	l.rules = append(l.rules, r)
	l.explained.Notes = append(l.explained.Notes, note)
}

func (l *layer) Explain() compositor.Explanation { return l.explained }
