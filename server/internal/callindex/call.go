package callindex

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// Kinds lists the kinds of call. A question is a call for a result that has a form.
var Kinds = []string{"approval", "question", "result", "uncertain"}

const (
	// soon is the time left from which a call counts as urgent.
	soon = 15 * time.Minute
	// maxSearched is how much of a call's arguments is searched, in characters.
	maxSearched = 4000
)

// A Call is the summary of a waiting call.
type Call struct {
	ID      string    `json:"tool_call_id"`
	Name    string    `json:"tool_name"`
	Kind    string    `json:"kind"`
	Urgent  bool      `json:"urgent,omitempty"`
	Since   time.Time `json:"since"`
	Session string    `json:"session"`
	Tenant  string    `json:"tenant,omitempty"`
	Spec    string    `json:"spec"`

	expires time.Time
	context map[string]string
	words   string              // in lower case
	rules   runner.DeferredCall // with only what decides who may answer
}

func summarize(waiting *session.Pending) *Call {
	call := &Call{
		ID:      waiting.ID,
		Name:    waiting.Name,
		Kind:    string(waiting.Kind),
		Since:   waiting.Since,
		Session: waiting.Session,
		Tenant:  waiting.Tenant,
		Spec:    waiting.Spec,
		expires: waiting.ExpiresAt,
		context: waiting.Context,
		words:   wordsOf(waiting),
		rules:   runner.DeferredCall{Kind: waiting.Kind, Approvers: waiting.Approvers, Requesters: waiting.Requesters},
	}
	if form := askhuman.FormOf(waiting.DeferredCall); form != nil {
		call.Kind = "question"
		call.Urgent = form.Urgency == "high"
	}
	return call
}

// wordsOf returns the text in which a call is searched.
func wordsOf(call *session.Pending) string {
	parts := []string{call.ID, call.Name, call.Session, call.Tenant, call.Spec, call.Step, call.Reason, call.Target, call.Prompt, call.LastText}
	for key, value := range call.Context {
		parts = append(parts, key, value)
	}
	for _, value := range call.Inputs {
		parts = append(parts, value)
	}
	var args strings.Builder
	writeValues(&args, gjson.ParseBytes(call.Args))
	parts = append(parts, text.Head(args.String(), maxSearched))
	return strings.ToLower(strings.Join(parts, "\n"))
}

// writeValues writes the strings and numbers in a JSON value, until there are enough.
func writeValues(out *strings.Builder, value gjson.Result) {
	if value.Type != gjson.JSON {
		out.WriteString(text.Head(value.String(), maxSearched))
		out.WriteByte('\n')
		return
	}
	value.ForEach(func(_, member gjson.Result) bool {
		writeValues(out, member)
		return out.Len() < 4*maxSearched
	})
}

func (c *Call) hasExpired(now time.Time) bool { return !c.expires.IsZero() && !now.Before(c.expires) }

func (c *Call) isUrgent(now time.Time) bool { return c.Urgent || c.hasExpired(now.Add(soon)) }
