package llmtest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/compose/compose/llm"
)

// A Request is one request as the server understood it.
type Request struct {
	Model      string
	System     string
	Messages   []llm.Message
	Tools      []llm.Tool
	ToolChoice string // empty, "auto", "required", [llm.NoTool] or a tool's name
	MaxTokens  int
	Stream     bool

	Header http.Header
	Body   []byte

	// Turn is the number of the assistant's messages in the request.
	Turn int
	// Tokens is the server's count of the input: a token for four bytes of
	// text, four for each message and 85 for each attachment.
	Tokens int
	// Refused says why the server refused the request, if it did.
	Refused string
}

// Last returns the last message.
func (r *Request) Last() llm.Message {
	if len(r.Messages) == 0 {
		return llm.Message{}
	}
	return r.Messages[len(r.Messages)-1]
}

// ToolNames returns the names of the tools on offer, in order.
func (r *Request) ToolNames() []string {
	var names []string
	for _, t := range r.Tools {
		names = append(names, t.Name)
	}
	return names
}

func tokens(bytes int) int { return (bytes + 3) / 4 }

func (r *Request) count() {
	r.Tokens = tokens(len(r.System))
	for _, t := range r.Tools {
		r.Tokens += tokens(len(t.Name) + len(t.Description) + len(t.Parameters))
	}
	for _, m := range r.Messages {
		r.Tokens += 4 + tokens(len(m.Text)) + 85*len(m.Attachments)
		for _, c := range m.Calls {
			r.Tokens += tokens(len(c.Name) + len(c.Args))
		}
		if m.Role == llm.RoleAssistant {
			r.Turn++
		}
	}
}

var toolName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_-]{0,63}$`)

// check applies the rules that providers have in common.
func (r *Request) check() error {
	switch {
	case r.Model == "":
		return errors.New("model is required")
	case len(r.Messages) == 0:
		return errors.New("messages must not be empty")
	case r.Messages[0].Role != llm.RoleUser:
		return errors.New("the first message must be the user's")
	case r.Last().Role == llm.RoleAssistant:
		return errors.New("the last message must be the user's or a tool's")
	}
	return errors.Join(r.checkTools(), r.checkPairs())
}

func (r *Request) checkTools() error {
	names := r.ToolNames()
	for i, t := range r.Tools {
		var schema struct {
			Type       string
			Properties map[string]json.RawMessage
		}
		switch {
		case !toolName.MatchString(t.Name):
			return fmt.Errorf("tool name %q does not match %s", t.Name, toolName)
		case slices.Contains(names[:i], t.Name):
			return fmt.Errorf("tool name %q is not unique", t.Name)
		case json.Unmarshal(t.Parameters, &schema) != nil || schema.Type != "object" || schema.Properties == nil:
			return fmt.Errorf("the parameters of %q must be a schema of type object, with properties", t.Name)
		}
	}
	if r.ToolChoice != "" && len(names) == 0 {
		return errors.New("tool_choice is only allowed when there are tools")
	}
	if !slices.Contains(append(names, "", "auto", "required", llm.NoTool), r.ToolChoice) {
		return fmt.Errorf("tool_choice names %q, which is not among the tools", r.ToolChoice)
	}
	return nil
}

func (r *Request) checkPairs() error {
	var open []string
	seen := map[string]bool{}
	for i, m := range r.Messages {
		if m.Role == llm.RoleTool {
			at := slices.Index(open, m.CallID)
			if at < 0 {
				return fmt.Errorf("message %d: the result for %q answers no call of the assistant's last message", i, m.CallID)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, c := range m.Calls {
			var args map[string]json.RawMessage
			switch {
			case c.ID == "" || seen[c.ID]:
				return fmt.Errorf("message %d: the call id %q is empty or not unique", i, c.ID)
			case !toolName.MatchString(c.Name):
				return fmt.Errorf("message %d: tool name %q does not match %s", i, c.Name, toolName)
			case json.Unmarshal(c.Args, &args) != nil || args == nil:
				return fmt.Errorf("message %d: the arguments of %q are not a JSON object", i, c.ID)
			}
			seen[c.ID] = true
			open = append(open, c.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("each call must be followed by its result; missing: %s", strings.Join(open, ", "))
	}
	return nil
}

// attach adds the file in a data URL to m.
func attach(m *llm.Message, name, url string) error {
	mediaType, encoded, ok := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return errors.New("a file must be in base64")
	}
	m.Attachments = append(m.Attachments, llm.Attachment{Name: name, MediaType: mediaType, Data: data})
	return nil
}

// parts is content that comes as a string or as a list of T. A string reads
// as one part of the type "text".
type parts[T any] []T

func (p *parts[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"type":"text","text":%s}]`, data)
	}
	return json.Unmarshal(data, (*[]T)(p))
}
