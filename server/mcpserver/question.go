package mcpserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// maxMessage bounds an elicitation's message, in bytes. Nobody can approve what is
// shown in part, so a call that needs more is not elicited.
const maxMessage = 64 << 10

// A question is a waiting call as it is put to a user.
type question struct {
	call   runner.DeferredCall
	params *mcp.ElicitParams
	// answer makes the call's answer of a response that accepts or declines.
	answer func(*mcp.ElicitResult) (runner.Answers, error)
}

// questionFor returns nil unless the principal may answer the call, and a form can hold it.
// That is asked both before a call is shown and when its answer comes.
func (c *toolCall) questionFor(call runner.DeferredCall) *question {
	hasAnswer := call.AskedByTool && call.Resumed != nil
	if hasAnswer || c.principal().CheckAnswer(&call, true) != nil {
		return nil
	}
	var q *question
	form := askhuman.FormOf(call)
	switch {
	case form != nil:
		q = formQuestion(call, form, c.req.ProtocolVersion())
	case call.Kind == snapshot.KindApproval && c.elicitsApprovals:
		q = c.approvalQuestion(call)
	case call.Kind == snapshot.KindUncertain && c.elicitsApprovals:
		q = c.uncertainQuestion(call)
	}
	if q == nil || len(q.params.Message) > maxMessage {
		return nil
	}
	return q
}

func (c *toolCall) approvalQuestion(call runner.DeferredCall) *question {
	message := "Approve this call? Accept runs it, and decline denies it.\n\n" + c.describeCall(call)
	return &question{
		call:   call,
		params: formParams(message, json.RawMessage(`{"type":"object","properties":{}}`)),
		answer: func(response *mcp.ElicitResult) (runner.Answers, error) {
			return c.decide(call, response.Action == actionAccept), nil
		},
	}
}

// The choice has no default, so that a bare accept decides nothing.
const (
	choiceField     = "decision"
	choiceLeave     = "do not run it again"
	choiceRepeat    = "run it again"
	uncertainSchema = `{"type":"object","required":["` + choiceField + `"],"properties":{"` + choiceField +
		`":{"type":"string","title":"Decision","enum":["` + choiceLeave + `","` + choiceRepeat + `"]}}}`
)

func (c *toolCall) uncertainQuestion(call runner.DeferredCall) *question {
	message := "This call was started, and nobody knows whether it took effect. " +
		"To run it again could do the same thing twice, so check first.\n\n" + c.describeCall(call)
	return &question{
		call:   call,
		params: formParams(message, json.RawMessage(uncertainSchema)),
		answer: func(response *mcp.ElicitResult) (runner.Answers, error) {
			choice, _ := response.Content[choiceField].(string)
			if response.Action == actionDecline || choice == choiceLeave {
				return c.decide(call, false), nil
			}
			if choice == choiceRepeat {
				return c.decide(call, true), nil
			}
			return runner.Answers{}, invalid("its %q must be %q or %q", choiceField, choiceLeave, choiceRepeat)
		},
	}
}

func formParams(message string, schema json.RawMessage) *mcp.ElicitParams {
	return &mcp.ElicitParams{Mode: "form", Message: message, RequestedSchema: schema}
}

func (c *toolCall) decide(call runner.DeferredCall, approved bool) runner.Answers {
	approval := runner.Approval{Approved: approved, By: c.principal().Name}
	// The approval of a call that another approver has edited has to state the arguments.
	if approved && call.Kind == snapshot.KindApproval && !call.AskedByTool && call.Resumed == nil {
		approval.Args = runner.Arguments(call.EditedArgs)
	}
	return runner.Answers{Approvals: map[string]runner.Approval{call.ID: approval}}
}

// describeCall shows all that an approval covers. Only the arguments take several lines,
// and they come last, so no text of a model can pass for another line.
func (c *toolCall) describeCall(call runner.DeferredCall) string {
	var out strings.Builder
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&out, "%s: %s\n", label, text.Exact(value))
		}
	}
	line("Tool", call.Name)
	line("Target", call.Target)
	line("Reason", call.Reason)
	line("Agent", c.tool.spec)
	line("Session", c.Session)
	line("Step", call.Step)
	if !call.ExpiresAt.IsZero() {
		line("Expires", call.ExpiresAt.UTC().Format(time.RFC3339))
	}
	if call.EditedArgs != nil {
		line("Note", "an earlier approver has changed the arguments")
	}

	var indented bytes.Buffer
	_ = json.Indent(&indented, call.Args, "", "  ") // they were read from JSON
	out.WriteString("Arguments:")
	for part := range strings.SplitSeq(indented.String(), "\n") {
		out.WriteString("\n" + text.Exact(part))
	}
	return out.String()
}
