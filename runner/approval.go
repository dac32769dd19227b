package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/snapshot"
)

// An Approval lets a call run, or denies it.
type Approval struct {
	Approved bool   `json:"approved" required:"true"`
	Message  string `json:"message,omitempty"` // for the model, with a denial
	By       string `json:"by,omitempty"`      // for the record
	// Args, if set, replace the call's arguments. They are validated and judged again, and the
	// model is told. They cannot name a fixed argument.
	Args Arguments `json:"args,omitempty"`
	// Approver is set by whoever has authenticated the one who approves; see session.Principal.
	// Only an approval that has one is held to a call's approvers.
	Approver *Approver `json:"approver,omitempty"`
}

// An Approver is someone whose identity has been established.
type Approver struct {
	Name   string   `json:"name"`
	Groups []string `json:"groups,omitempty"`
}

// Arguments is the text of a JSON object. In JSON it stands as that object.
type Arguments string

// MarshalJSON returns the text.
func (a Arguments) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(a, "null")), nil }

// UnmarshalJSON keeps the text. It takes null for none.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	*a = ""
	if string(data) != "null" {
		*a = Arguments(data)
	}
	return nil
}

// checkEdit refuses an approval's arguments that cannot replace those of a call. The tool is
// nil if it is not known yet. What only the whole call can show is checked before it runs.
func checkEdit(waits *DeferredCall, tool *Tool, approval Approval) error {
	switch {
	case approval.Args == "":
		return nil
	case !approval.Approved:
		return errors.New("a denial has no args")
	case waits.Kind != snapshot.KindApproval || waits.AskedByTool || waits.Resumed != nil:
		return errors.New("this call has started, so its arguments cannot be changed")
	}
	decoded, err := schema.Decode([]byte(approval.Args))
	args, isObject := decoded.(map[string]any)
	if err != nil || !isObject {
		return errors.New("its args are not a JSON object")
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if slices.ContainsFunc(waits.Fixed, func(fixed string) bool { return strings.EqualFold(fixed, name) }) {
			return fmt.Errorf("its args name %q, which the spec has fixed; leave that out", name)
		}
	}
	if tool == nil {
		return nil
	}
	visible, err := tool.compileSchema(tool.compile().visible)
	if err == nil {
		_, err = visible.Repair(args)
	}
	if err != nil {
		return fmt.Errorf("its args are invalid: %w", err)
	}
	return nil
}

// checkEditsForSecrets refuses arguments that masking would change.
func checkEditsForSecrets(secrets secret.Set, given Answers) error {
	for _, id := range slices.Sorted(maps.Keys(given.Approvals)) {
		if args := string(given.Approvals[id].Args); secrets.Redact(args) != args {
			return fmt.Errorf("the args for %s hold one of the spec's secrets, and a call never runs with masked arguments", id)
		}
	}
	return nil
}

// edited returns the arguments that an approver has given the call, or nil.
func (c *openCall) edited() json.RawMessage {
	switch {
	case c.started != nil:
		return c.started.EditedArgs
	case c.waits != nil:
		return c.waits.EditedArgs
	case c.agent != nil:
		return c.agent.editedArgs
	}
	return nil
}

// lastEdit returns the edit from before the call's current approval, or nil. The call is
// admitted with that, since it is what the approver was shown.
func (c *openCall) lastEdit() json.RawMessage {
	if c.waits != nil {
		return c.waits.EditedArgs
	}
	return c.edited()
}

// withEdit puts before a call's result that its arguments were changed, if they were.
func withEdit(data *ToolFinished) string {
	if data.EditedArgs == nil {
		return data.Content
	}
	return "The person who approved this call changed its arguments to " + string(data.EditedArgs) + ".\n" + data.Content
}
