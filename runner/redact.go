package runner

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/charset"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

// Text from outside is cleaned and masked once, where it enters the run, so that
// no event or snapshot can hold a secret.

// MaskRequest returns a request with the plan's secrets and its own masked in its prompt,
// attachments, history and answers, and with a warning if that changed the user's
// message. [Run] does this by itself; call MaskRequest before storing a request.
func MaskRequest(plan *compositor.Plan, req Request) Request {
	secrets := secretsOf(plan, &req)
	req = maskMessage(plan, secrets, req)
	req.History = maskHistory(plan, secrets, req.History)
	req.Answers = maskAnswers(plan, secrets, req.Answers)
	return req
}

func secretsOf(plan *compositor.Plan, req *Request) secret.Set {
	if len(req.Secrets) == 0 {
		return plan.Secrets
	}
	return secret.Set(plan.Secrets).With(req.Secrets...)
}

func maskMessage(plan *compositor.Plan, secrets secret.Set, req Request) Request {
	req.Hosting.Warnings = slices.Clip(req.Hosting.Warnings)
	prompt := text.Clean(req.Prompt)
	req.Prompt = secrets.Redact(prompt)
	if req.Prompt != prompt {
		req.Hosting.Warnings = append(req.Hosting.Warnings, maskedIn(plan, prompt, "the prompt"))
	}
	req.Attachments = slices.Clone(req.Attachments)
	for i := range req.Attachments {
		a := &req.Attachments[i]
		if original := maskContent(plan, secrets, a); original != "" {
			req.Hosting.Warnings = append(req.Hosting.Warnings, maskedIn(plan, original, "the attachment "+a.Name))
		}
	}
	return req
}

// maskedIn words the warning that a text lost a secret.
func maskedIn(plan *compositor.Plan, original, where string) string {
	names := plan.SecretVariablesIn(original)
	if len(names) == 0 {
		return "a secret was masked in " + where
	}
	list := strings.Join(names, ", ")
	return "the value of " + list + " was masked in " + where + "; if it is no secret, add not_secret: [" + list + "] to the spec"
}

// maskContent masks a file of any kind. It returns the text that it has changed, or "".
func maskContent(plan *compositor.Plan, secrets secret.Set, a *llm.Attachment) (original string) {
	if len(secrets) == 0 {
		return ""
	}
	original = maskAttachment(secrets, a)
	return original + maskDocument(plan, secrets, a)
}

// maskAttachment masks a file's name, and its content if that is text of any
// kind. It returns the text that it has changed, or "".
func maskAttachment(secrets secret.Set, a *llm.Attachment) (original string) {
	if len(secrets) == 0 {
		return ""
	}
	a.Name = secrets.Redact(a.Name)
	a.MediaType = secrets.Redact(a.MediaType)
	content, isText := readText(*a)
	if !isText {
		return ""
	}
	// Masking the bytes would break a text that is declared to be UTF-16.
	if slices.Contains(a.Data, 0) && declaredEncoding(*a) != nil {
		if masked := secrets.Redact(content); masked != content {
			a.Data = []byte(masked)
			return content
		}
	}
	// Masking the bytes keeps the file's encoding and line endings, and works
	// whatever else is wrong with it.
	if text.UTF16(a.Data) == nil {
		raw := string(a.Data)
		if masked := secrets.Redact(raw); masked != raw {
			original = raw
			a.Data = []byte(masked)
			content, _ = readText(*a)
		}
	}
	// What shows only once the file is decoded is masked in a copy in UTF-8.
	if masked := secrets.Redact(content); masked != content {
		original += content
		a.Data = []byte(masked)
	}
	return original
}

// readText reports whether a file is masked and screened as text. It also returns the
// decoded content, which is empty if the file can only be read byte for byte.
func readText(a llm.Attachment) (content string, isText bool) {
	if a.IsPDF() { // replacing bytes would break it
		return "", false
	}
	content, err := text.DecodeAs(a.Data, declaredEncoding(a))
	return content, err == nil || text.SentAsText(a.Data) || strings.HasPrefix(a.MediaType, "text/")
}

// declaredEncoding returns the encoding that is declared for a file that is not UTF-8, or nil.
func declaredEncoding(a llm.Attachment) encoding.Encoding {
	if text.SentAsText(a.Data) && !slices.Contains(a.Data, 0) { // ASCII in UTF-16 passes for UTF-8
		return nil
	}
	return charset.OfContent(a.MediaType, a.Data)
}

func maskAnswers(plan *compositor.Plan, secrets secret.Set, a Answers) Answers {
	clean := func(s string) string { return secrets.Redact(text.Clean(s)) }
	a = a.clone()
	for id, value := range a.Calls {
		a.Calls[id] = maskValue(plan, secrets, value)
	}
	for id, message := range a.Errors {
		a.Errors[id] = clean(message)
	}
	for id, approval := range a.Approvals {
		approval.Message = clean(approval.Message)
		approval.By = clean(approval.By)
		approval.Args = Arguments(secrets.Redact(string(approval.Args)))
		a.Approvals[id] = approval
	}
	return a
}

// maskValue masks a JSON value. One with no secret is returned as it is.
func maskValue(plan *compositor.Plan, secrets secret.Set, v any) any {
	if len(secrets) == 0 {
		return v
	}
	raw, isEncoded := v.(json.RawMessage)
	if !isEncoded {
		raw, _ = schema.Encode(v) // what cannot be encoded is refused later
	}
	masked := secrets.RedactJSON(withFilesMasked(plan, secrets, raw))
	if bytes.Equal(masked, raw) {
		return v
	}
	return masked
}

// withFilesMasked masks the content of the files in an answer, which are objects
// with "data" in base64. Masked as text, they would no longer decode.
func withFilesMasked(plan *compositor.Plan, secrets secret.Set, raw json.RawMessage) json.RawMessage {
	// A form's answer has few values, and a large result must not be decoded.
	if !bytes.Contains(raw, []byte(`"data"`)) || yamltree.CheckValues(raw, yamltree.AllLevels) != nil {
		return raw
	}
	tree, err := schema.Decode(raw)
	if err != nil || !changeObjects(tree, func(object map[string]any) bool { return maskFile(plan, secrets, object) }) {
		return raw
	}
	masked, _ := schema.Encode(tree) // a decoded value always encodes
	return masked
}

// changeObjects calls change for each object in a JSON value, and reports whether it changed any.
func changeObjects(v any, change func(map[string]any) bool) (changed bool) {
	var members []any
	switch v := v.(type) {
	case []any:
		members = v
	case map[string]any:
		members = slices.Collect(maps.Values(v))
		changed = change(v)
	}
	for _, member := range members {
		if changeObjects(member, change) {
			changed = true
		}
	}
	return changed
}

func maskFile(plan *compositor.Plan, secrets secret.Set, object map[string]any) (changed bool) {
	encoded, _ := object["data"].(string)
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return false
	}
	if document, isFile := fileIn(object); isFile {
		maskDocument(plan, secrets, &document)
		changed = !bytes.Equal(document.Data, data)
		if changed {
			object["name"] = document.Name
			object["media_type"] = document.MediaType
			data = document.Data
		}
	}
	// A binary file is masked too: its base64 would be otherwise, and not decode.
	file := llm.Attachment{MediaType: "text/plain", Data: data}
	if maskAttachment(secrets, &file) == "" && !changed {
		return false
	}
	object["data"] = base64.StdEncoding.EncodeToString(file.Data)
	return true
}

func (r *run) clean(s string) string { return r.secrets.Redact(text.Clean(s)) }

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

func (r *run) maskResult(result *ToolFinished) {
	result.Content = r.clean(result.Content)
	result.Attachments = copiesOf(result.Attachments) // the tool may use its buffers again
	for i := range result.Attachments {
		maskContent(r.root.plan, r.secrets.Now(), &result.Attachments[i])
	}
}

// fitResult masks a result, and then cuts it to the limit.
func (r *run) fitResult(result *ToolFinished, limits *spec.Limits) *ToolFinished {
	r.maskResult(result)
	result.Content = text.Cut(result.Content, limits.MaxResultChars)
	return result
}

func (r *run) redactError(err error) *Error {
	coded := AsError(err)
	if clean := r.secrets.Redact(coded.Message); clean != coded.Message {
		coded.Message = clean
		coded.cause = nil
	}
	coded.Reason = r.secrets.Redact(coded.Reason)
	return coded
}
