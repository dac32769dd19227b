package spectest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// equal compares JSON values as JSON Schema does: 1.0 is 1, and keys have no order.
func equal(want, got json.RawMessage) bool {
	return got != nil && spec.Schema(`{"const":`+string(want)+`}`).Validate(got) == nil
}

// names reports whether m is about a call, whatever its arguments. A step with no tool
// is about its own call, and not about those that the model of its sub-agent makes.
func (m Match) names(c made) bool {
	if m.Step != "" && !namesStep(m.Step, c.step) {
		return false
	}
	if m.Tool == "" {
		return !c.nested
	}
	return m.Tool == c.tool
}

// matchesWaiting takes whatever waits inside a step as that step's.
func (m Match) matchesWaiting(c runner.DeferredCall) bool {
	return m.matches(made{tool: c.Name, args: c.Args, step: c.Step})
}

func (m Match) matches(c made) bool {
	var got map[string]json.RawMessage
	if !m.names(c) || json.Unmarshal(c.args, &got) != nil {
		return false
	}
	for name, want := range m.Args {
		if !equal(want, got[name]) {
			return false
		}
	}
	return true
}

// callName names a call by its step, its tool or both.
func callName(step, tool string) string {
	if step == "" || tool == "" {
		return step + tool
	}
	return step + ": " + tool
}

func (m Match) name() string { return callName(m.Step, m.Tool) }

func (m Match) describe() string {
	if len(m.Args) == 0 {
		return m.name()
	}
	return m.name() + " " + schema.Text(m.Args)
}

type failures []string

func (f *failures) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

// judge lists what is not as the case expects. What merely follows from a wrong
// status is left out.
func (t *trial) judge() []string {
	result := t.result
	want := t.Expect
	want.Status = cmp.Or(want.Status, want.impliedStatus(), string(runner.Succeeded))
	if want.Background == nil {
		want.Background = []Match{}
	}
	unmet, hasStatus := t.compare(&want)
	f := slices.Concat(t.failed, t.mailbox.untaken(t.seen.signals), unmet)
	if !hasStatus {
		return f
	}
	for _, a := range t.unused {
		f.add("answers: no call %s waited for its answer", a.describe())
	}
	for i, v := range t.Verdicts {
		if t.offline && !t.verdictsUsed[i] {
			f.add("verdicts: no rubric was asked about a text that contains %q", v.Contains)
		}
	}
	for _, s := range t.scripts {
		used := s.taken
		if s.key == nil {
			used = len(t.seen.turns[s.call])
		}
		if used < len(s.turns) && result.Status == runner.Succeeded {
			f.add("%s has %d turns, and the run ended after %d", s.of, len(s.turns), used)
		}
	}
	return f
}

// compare lists where the session now differs from an expectation, and reports whether
// it has the right status.
func (t *trial) compare(want *Expect) (f failures, hasStatus bool) {
	result := t.result
	now := t.mailbox.time()
	hasStatus = f.status(want, result, now)
	if hasStatus {
		f.output(want, result)
	}
	f.calls(want, t.seen.made)
	f.steps(want, t.seen.steps)
	if !hasStatus {
		return f, false
	}
	for _, m := range want.Waiting {
		if !slices.ContainsFunc(result.Deferred, m.matchesWaiting) {
			f.add("waiting: no call %s waits; %s", m.describe(), t.describeWaiting())
		}
	}
	f.background(want, result.BackgroundCalls, now)
	for _, path := range want.Retrieved {
		if !slices.ContainsFunc(t.seen.sources, func(source string) bool { return strings.HasSuffix("/"+filepath.ToSlash(source), "/"+path) }) {
			f.add("retrieved: nothing from %s; got %q", path, slices.Compact(slices.Sorted(slices.Values(t.seen.sources))))
		}
	}
	return f, true
}

// impliedStatus returns the status that follows from the other keys, or "".
func (e *Expect) impliedStatus() string {
	switch {
	case e.Error != "":
		return string(runner.Failed)
	case len(e.Waiting) > 0:
		return string(runner.Suspended)
	}
	return ""
}

func (f *failures) status(want *Expect, result *runner.Result, now time.Time) bool {
	status := runner.Status(cmp.Or(want.Status, want.impliedStatus(), string(result.Status)))
	got := string(result.Status)
	if result.Error != nil {
		got += fmt.Sprintf(" (%s: %s)", result.Error.Code, result.Error.Message)
	} else if len(result.Deferred) > 0 {
		got += " (" + whatIsMissing(result.Deferred[0], now) + ")"
	}
	switch {
	case result.Status != status:
		f.add("status: want %s, got %s", status, got)
	case want.Error != "" && (result.Error == nil || string(result.Error.Code) != want.Error):
		f.add("error: want %s, got %s", want.Error, got)
	default:
		return true
	}
	return false
}

// background holds the calls in the background to a list, if there is one.
func (f *failures) background(want *Expect, calls []runner.DeferredCall, now time.Time) {
	if want.Background == nil {
		return
	}
	for _, m := range want.Background {
		if !slices.ContainsFunc(calls, m.matchesWaiting) {
			f.add("background: no call %s waits there", m.describe())
		}
	}
	for _, call := range calls {
		isListed := slices.ContainsFunc(want.Background, func(m Match) bool { return m.matchesWaiting(call) })
		if !isListed {
			f.add("background: %s %s still waits there (%s); if it should, list it under background",
				call.Name, text.Line(string(call.Args), 300), whatIsMissing(call, now))
		}
	}
}

func (f *failures) output(want *Expect, result *runner.Result) {
	if result.Output == nil {
		if want.Output != nil || want.patterns != nil || want.OutputSchema != nil {
			f.add("output: there is none, as the run is %s", result.Status)
		}
		return
	}
	if want.Output != nil {
		f.value(want.Output, result)
	}
	for _, pattern := range want.patterns {
		if !pattern.MatchString(result.Text()) {
			f.add("output_matches: /%s/ is not in\n%s", pattern, indent(text.Cut(result.Text(), 2000)))
		}
	}
	if want.OutputSchema != nil {
		if err := want.OutputSchema.Validate(result.Output); err != nil {
			f.add("output_schema: %v, in\n%s", err, indent(text.Cut(pretty(result.Output), 2000)))
		}
	}
}

// value compares text without the space around it, which YAML's blocks add.
func (f *failures) value(want json.RawMessage, result *runner.Result) {
	if result.Structured {
		if !equal(want, result.Output) {
			f.add("output differs:\n%s", difference(pretty(want), pretty(result.Output)))
		}
		return
	}
	wanted := strings.TrimSpace((&runner.Result{Output: want}).Text())
	if got := strings.TrimSpace(result.Text()); got != wanted {
		f.add("output differs:\n%s", difference(wanted, got))
	}
}

func (f *failures) calls(want *Expect, all []made) {
	rest := all
	for _, m := range want.Calls {
		near := slices.IndexFunc(rest, m.names)
		i := slices.IndexFunc(rest, m.matches)
		switch {
		case i >= 0:
			rest = rest[i+1:]
		case slices.ContainsFunc(all, m.matches):
			f.add("calls: %s was made, but not after the calls listed before it", m.describe())
		case near >= 0:
			f.add("calls: %s was made with other arguments:\n%s", m.name(), m.difference(rest[near].args))
		default:
			f.add("calls: %s was not made", m.describe())
		}
	}
	for _, m := range want.NoCalls {
		if i := slices.IndexFunc(all, m.matches); i >= 0 {
			f.add("no_calls: %s was called with %s", m.name(), text.Line(string(all[i].args), 300))
		}
	}
}

func (f *failures) steps(want *Expect, all []string) {
	index := func(steps []string, name string) int {
		return slices.IndexFunc(steps, func(step string) bool { return namesStep(name, step) })
	}
	rest := all
	for _, name := range want.Steps {
		i := index(rest, name)
		switch {
		case i >= 0:
			rest = rest[i+1:]
		case index(all, name) >= 0:
			f.add("steps: %s ran, but not after the steps listed before it", name)
		default:
			f.add("steps: %s did not run", name)
		}
	}
	for _, name := range want.NoSteps {
		if i := index(all, name); i >= 0 {
			f.add("no_steps: %s ran", all[i])
		}
	}
}

// difference shows only the arguments that m is about as changed.
func (m Match) difference(args json.RawMessage) string {
	want := map[string]json.RawMessage{}
	_ = json.Unmarshal(args, &want) // the arguments of a call that is made are an object
	for name, value := range m.Args {
		if !equal(value, want[name]) {
			want[name] = value
		}
	}
	return difference(pretty([]byte(schema.Text(want))), pretty(args))
}

// pretty lays a value out with its keys in order.
func pretty(raw json.RawMessage) string {
	value, _ := schema.Decode(raw)
	sorted, _ := schema.Encode(value)
	var b bytes.Buffer
	if json.Indent(&b, sorted, "", "  ") != nil {
		return string(raw)
	}
	return b.String()
}

func difference(want, got string) string {
	_, unified, _ := strings.Cut(string(diff.Diff("want", []byte(want+"\n"), "got", []byte(got+"\n"))), "\n")
	return indent(text.Cut(strings.TrimSuffix(unified, "\n"), 8000))
}

func indent(s string) string { return "  " + strings.ReplaceAll(s, "\n", "\n  ") }
