package flow

import (
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/layers/flow/internal/tree"
)

// kinds lists the kinds of step.
var kinds = []tree.Kind{
	tree.Call, tree.Generate, tree.Value, tree.Switch, tree.Parallel,
	tree.ForEach, tree.Repeat, tree.Sleep, tree.WaitFor, tree.Return, tree.Fail, tree.Steps,
}

// commonKeys may stand in any step.
var commonKeys = []string{"id", "if", "on_error"}

// keysOfKind lists the keys that only some kinds of step may have.
var keysOfKind = map[tree.Kind][]string{
	tree.Call:     {"with", "schema", "retry"},
	tree.Generate: {"system", "schema", "model", "attachments", "retry"},
	tree.ForEach:  {"steps", "as", "concurrency"},
	tree.Repeat:   {"until", "max"},
	tree.WaitFor:  {"timeout", "schema"},
}

// fields returns a pointer to each of a step's fields, by its key.
func (s *Step) fields() map[string]any {
	return map[string]any{
		"id": &s.ID, "if": &s.If, "on_error": &s.OnError,
		"call": &s.Call, "with": &s.With, "schema": &s.Schema, "retry": &s.Retry,
		"generate": &s.Generate, "system": &s.System, "model": &s.Model, "attachments": &s.Attachments,
		"value": &s.Value, "steps": &s.Steps, "switch": &s.Switch, "parallel": &s.Parallel,
		"for_each": &s.ForEach, "as": &s.As, "concurrency": &s.Concurrency,
		"repeat": &s.Repeat, "until": &s.Until, "max": &s.Max,
		"return": &s.Return, "fail": &s.Fail,
		"sleep": &s.Sleep, "wait_for": &s.WaitFor, "timeout": &s.Timeout,
	}
}

// kindOf says what kind a step is, and reports the keys that do not fit that. The
// kind is empty if the step has none.
func (r *reader) kindOf(step *Step) tree.Kind {
	fields := step.fields()
	first := slices.IndexFunc(kinds, func(kind tree.Kind) bool { return r.source.IsWritten(fields[string(kind)]) })
	if first < 0 {
		r.reportNoKind(step)
		return ""
	}
	kind := kinds[first]
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		field := fields[key]
		fits := key == string(kind) || slices.Contains(commonKeys, key) || slices.Contains(keysOfKind[kind], key)
		if !fits && r.source.IsWritten(field) {
			r.reportStrayKey(field, key, kind)
		}
	}
	return kind
}

func (r *reader) reportNoKind(step *Step) {
	written := r.source.Written(step)
	if written[0] != '{' && string(written) != "null" {
		return // the decoder has said that it is not a mapping
	}
	r.source.Errorf(step, "the step does nothing; give it one of these keys: %s", joinKinds(kinds, ", "))
}

func (r *reader) reportStrayKey(field any, key string, kind tree.Kind) {
	owners := slices.DeleteFunc(slices.Clone(kinds), func(other tree.Kind) bool {
		return !slices.Contains(keysOfKind[other], key)
	})
	switch {
	case key == "steps" && kind == tree.Repeat:
		r.source.Errorf(field, "a repeat step has no key steps; list its steps under repeat itself")
	case key == "timeout" && kind == tree.Call:
		r.source.Errorf(field, "a call step has no key timeout; set the tool's own timeout, where the tool is declared")
	case slices.Contains(kinds, tree.Kind(key)):
		r.source.Errorf(field, "a step does one thing, and this one has %s already; make %s a step of its own", kind, key)
	case len(owners) == 0:
		r.source.Errorf(field, "a %s step has no key %s", kind, key)
	default:
		r.source.Errorf(field, "a %s step has no key %s; it belongs to %s", kind, key, joinKinds(owners, " and "))
	}
}

func joinKinds(list []tree.Kind, separator string) string {
	names := make([]string, len(list))
	for i, kind := range list {
		names[i] = string(kind)
	}
	return strings.Join(names, separator)
}
