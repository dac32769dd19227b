package terminal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"charm.land/huh/v2"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// maxEditorLines is the editor's greatest height. Longer arguments scroll.
const maxEditorLines = 15

// canEdit reports whether an approver can change a call's arguments: it has not started.
func (a *asker) canEdit(call runner.DeferredCall) bool {
	return a.plan != nil && call.Kind == snapshot.KindApproval && !call.AskedByTool && call.Resumed == nil
}

// edit lets the person change a call's arguments, beginning with an earlier edit if there is one.
// It shows what would run, and returns the new arguments, or "" if they are the call's own.
func (a *asker) edit(call runner.DeferredCall, earlier runner.Arguments) (runner.Arguments, error) {
	own := editable(call)
	typed := indented(text.Exact(string(cmp.Or(earlier, own))))
	// Keys that follow Enter at once can still change the text while the editor closes. So the first
	// text that passes counts, and nothing after it keeps the editor open.
	var args runner.Arguments
	check := func(typed string) error {
		if args != "" {
			return nil
		}
		passed, err := a.readEdit(call, typed)
		if err != nil {
			return errors.New(text.ExactProse(err.Error()))
		}
		args = passed
		return nil
	}
	editor := huh.NewText().Title("The arguments, as JSON").Validate(check).Value(&typed)
	editor.Lines(min(strings.Count(typed, "\n")+3, maxEditorLines))
	if len(call.Fixed) > 0 {
		editor.Description("Fixed by the spec, and left out: " + text.Exact(strings.Join(call.Fixed, ", ")))
	}

	if err := withKeyboard(a.ctx, a.in, a.out, (*keyboard).awaitQuiet); err != nil {
		return "", err
	}
	if err := a.run(editor); err != nil {
		return "", err
	}
	if args == "" || args == own {
		Line(a.out, Strong, "\n%s would run with its arguments unchanged", text.Exact(call.Name))
		showCall(a.out, details(call))
		return "", nil
	}
	Line(a.out, Strong, "\n%s would run with your arguments", text.Exact(call.Name))
	showCall(a.out, laidOut(withFixed(call, args)))
	if call.Target != "" { // it may depend on the arguments
		Line(a.out, Plain, "Target before your change: %s", text.Exact(call.Target))
	}
	return args, nil
}

// readEdit checks what was typed as the run will. It encodes the arguments anew, so that a
// name which was typed twice cannot be shown with one value and run with the other.
func (a *asker) readEdit(call runner.DeferredCall, typed string) (runner.Arguments, error) {
	decoded, err := schema.Decode([]byte(typed))
	if err != nil {
		return "", err
	}
	object, isObject := decoded.(map[string]any)
	if !isObject {
		return "", errors.New("the arguments are a JSON object, in braces")
	}
	args := runner.Arguments(schema.Text(object))
	answers := runner.Answers{Approvals: map[string]runner.Approval{call.ID: {Approved: true, Args: args}}}
	_, err = runner.CheckMessage(a.plan, runner.Request{}, runner.Message{Kind: runner.MessageAnswer, Answers: answers}, &call)
	return args, err
}

// editable returns a call's arguments without the fixed ones.
func editable(call runner.DeferredCall) runner.Arguments {
	args := members(call.Args)
	for _, name := range call.Fixed {
		delete(args, name)
	}
	return runner.Arguments(schema.Text(args))
}

// withFixed returns edited arguments together with the call's fixed ones.
func withFixed(call runner.DeferredCall, edited runner.Arguments) json.RawMessage {
	args := members([]byte(edited))
	own := members(call.Args)
	for _, name := range call.Fixed {
		if value, isSet := own[name]; isSet {
			args[name] = value
		}
	}
	return json.RawMessage(schema.Text(args))
}

// members returns those of a JSON object. Any other text has none.
func members(object []byte) map[string]any {
	all := map[string]any{}
	decoded, _ := schema.Decode(object)
	if found, isObject := decoded.(map[string]any); isObject {
		maps.Copy(all, found)
	}
	return all
}

// indented returns JSON with a member a line, and any other text as it is.
func indented(compact string) string {
	var out bytes.Buffer
	if json.Indent(&out, []byte(compact), "", "  ") != nil {
		return compact
	}
	return out.String()
}
