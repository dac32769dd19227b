package runner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// Text from outside is cleaned and redacted once, where it enters the run, so
// that no event or snapshot can hold a secret.

func (r *run) clean(s string) string { return r.secrets.Redact(text.Clean(s)) }

func (r *run) redactValue(v any) any {
	raw, err := schema.Encode(v)
	if clean := r.secrets.RedactJSON(raw); err == nil && string(clean) != string(raw) {
		return clean
	}
	return v
}

func (r *run) redactAttachments(attachments []llm.Attachment) []llm.Attachment {
	attachments = slices.Clone(attachments)
	for i, a := range attachments {
		if len(r.secrets) > 0 && (strings.HasPrefix(a.MediaType, "text/") || strings.Contains(a.MediaType, "json")) {
			attachments[i].Data = []byte(r.secrets.Redact(string(a.Data)))
		}
	}
	return attachments
}

func (r *run) redactAnswers(a Answers) Answers {
	a = Answers{maps.Clone(a.Calls), maps.Clone(a.Errors), maps.Clone(a.Approvals)}
	for id, value := range a.Calls {
		a.Calls[id] = r.redactValue(value)
	}
	for id, message := range a.Errors {
		a.Errors[id] = r.clean(message)
	}
	for id, approval := range a.Approvals {
		a.Approvals[id] = Approval{approval.Approved, r.clean(approval.Message), r.clean(approval.By)}
	}
	return a
}

func (c *conversation) redactRetrieved(data *Retrieved) *Retrieved {
	found := new(*data)
	found.Query = c.run.clean(data.Query)
	found.Grounding = c.run.clean(data.Grounding)
	found.Passages = slices.Clone(data.Passages)
	for i := range found.Passages {
		found.Passages[i].Text = c.run.clean(found.Passages[i].Text)
	}
	return found
}

// tidy makes a result fit for the transcript.
func (r *run) tidy(result *ToolFinished, plan *compositor.Plan) *ToolFinished {
	result.Content = text.Cut(r.clean(result.Content), cmp.Or(plan, r.root.plan).Spec.Limits.MaxResultChars)
	result.Attachments = r.redactAttachments(result.Attachments)
	return result
}

func (r *run) redactError(err error) *Error {
	coded := AsError(err)
	if clean := r.secrets.Redact(coded.Message); clean != coded.Message {
		coded.Message, coded.cause = clean, nil
	}
	coded.Reason = r.secrets.Redact(coded.Reason)
	return coded
}
