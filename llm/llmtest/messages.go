package llmtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/compose/compose/llm"
)

// messages is the dialect of Anthropic's Messages API.
type messages struct{}

// A block is a content block of any type. Each type sets only some of the fields.
type block struct {
	Type, Text, Thinking, Signature, ID, Name string

	Input   json.RawMessage
	Content parts[block]
	CallID  string `json:"tool_use_id"`
	IsError bool   `json:"is_error"`
	Source  struct {
		MediaType string `json:"media_type"`
		Data      []byte
	}
}

// parse splits the API's messages into those of the package llm. One user message of the API may
// hold several tool results and prompts, and each becomes a message of its own.
func (messages) parse(r *Request) error {
	var body struct {
		Model    string
		Stream   bool
		System   parts[block]
		Messages []struct {
			Role    llm.Role
			Content parts[block]
		}
		Tools []struct {
			Name, Description string
			Schema            json.RawMessage `json:"input_schema"`
		}
		ToolChoice json.RawMessage `json:"tool_choice"`
		Max        int             `json:"max_tokens"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	r.Stream = body.Stream
	r.MaxTokens = body.Max
	r.ToolChoice = toolChoice(body.ToolChoice)
	for _, b := range body.System {
		r.System += b.Text
	}
	for _, t := range body.Tools {
		r.Tools = append(r.Tools, llm.Tool{Name: t.Name, Description: t.Description, Parameters: t.Schema})
	}
	for i, in := range body.Messages {
		if in.Role != []llm.Role{llm.RoleUser, llm.RoleAssistant}[i%2] || len(in.Content) == 0 {
			return fmt.Errorf("messages.%d: roles must alternate, and content must not be empty", i)
		}
		for _, b := range in.Content {
			// The user's text ends a message, and follows its files.
			if last := r.Last(); b.Type == "tool_result" || last.Role != in.Role || last.Role == llm.RoleUser && last.Text != "" {
				r.Messages = append(r.Messages, llm.Message{Role: in.Role})
			}
			if err := b.addTo(&r.Messages[len(r.Messages)-1]); err != nil {
				return fmt.Errorf("messages.%d: %w", i, err)
			}
		}
	}
	switch {
	case body.Max <= 0:
		return errors.New("max_tokens is required")
	case r.Header.Get("Anthropic-Version") == "":
		return errors.New("the header anthropic-version is required")
	case bytes.Count(r.Body, []byte(`"cache_control":`)) > 4:
		return errors.New("at most 4 blocks may have cache_control")
	}
	return nil
}

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

// addTo adds a block's content to a message. It fails for a block that the API would refuse.
func (b block) addTo(m *llm.Message) (err error) {
	switch b.Type {
	case "text":
		m.Text += b.Text
		if strings.TrimSpace(b.Text) == "" {
			return errors.New("text blocks must not be blank")
		}
	case "thinking":
		m.Reasoning += b.Thinking
		signature, _, _ := strings.Cut(b.Signature, ".")
		if signature != sign(b.Thinking) {
			return errors.New("invalid signature in thinking block")
		}
	case "image", "document":
		m.Attachments = append(m.Attachments, llm.Attachment{MediaType: b.Source.MediaType, Data: b.Source.Data})
	case "tool_use":
		m.Calls = append(m.Calls, llm.Call{ID: b.ID, Name: b.Name, Args: b.Input})
		if !toolUseID.MatchString(b.ID) {
			return fmt.Errorf("the id %q does not match %s", b.ID, toolUseID)
		}
	case "tool_result":
		m.Role = llm.RoleTool
		m.CallID = b.CallID
		m.IsError = b.IsError
		for _, inner := range b.Content {
			err = errors.Join(err, inner.addTo(m))
		}
	default:
		return fmt.Errorf("unknown type of block %q", b.Type)
	}
	return err
}

// stop returns the fields that say why the answer ended.
func (messages) stop(reply Reply) object {
	if reply.Refusal != "" {
		return object{"stop_reason": "refusal", "stop_details": object{"type": "refusal", "explanation": reply.Refusal}}
	}
	return object{"stop_reason": map[llm.Finish]string{llm.FinishStop: "end_turn", llm.FinishToolCalls: "tool_use",
		llm.FinishLength: "max_tokens", llm.FinishContentFilter: "refusal"}[reply.Finish]}
}

// usage counts as this API does: its input_tokens leave out the cached ones.
func (messages) usage(u *llm.Usage) object {
	return withCost(u, object{"input_tokens": u.InputTokens - u.CachedInputTokens, "cache_read_input_tokens": u.CachedInputTokens,
		"output_tokens": u.OutputTokens, "output_tokens_details": object{"thinking_tokens": u.ReasoningTokens}})
}

func (d messages) whole(r *exchange, reply Reply) any {
	content := []object{}
	if reply.Reasoning != "" {
		content = append(content, object{"type": "thinking", "thinking": reply.Reasoning, "signature": r.signature(reply.Reasoning)})
	}
	if reply.Text != "" {
		content = append(content, object{"type": "text", "text": reply.Text})
	}
	for _, c := range reply.Calls {
		var input any = c.Args
		if !json.Valid(c.Args) {
			input = string(c.Args)
		}
		content = append(content, object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": input})
	}
	message := d.stop(reply)
	message["type"] = "message"
	message["role"] = "assistant"
	message["model"] = r.Model
	message["content"] = content
	message["usage"] = d.usage(reply.Usage)
	return message
}

func (d messages) stream(r *exchange, reply Reply, send func(string, any)) {
	index := -1
	event := func(kind string, data object) {
		data["type"] = kind
		send(kind, data)
	}
	block := func(start object, kind, key, text string) {
		index++
		event("content_block_start", object{"index": index, "content_block": start})
		for word := range words(text) {
			event("content_block_delta", object{"index": index, "delta": object{"type": kind, key: word}})
		}
		if key == "thinking" {
			event("content_block_delta", object{"index": index, "delta": object{"type": "signature_delta", "signature": r.signature(text)}})
		}
		event("content_block_stop", object{"index": index})
	}
	event("message_start", object{"message": object{"role": "assistant", "model": r.Model, "content": []object{}, "usage": d.usage(reply.Usage)}})
	if reply.Reasoning != "" {
		block(object{"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", reply.Reasoning)
	}
	if reply.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	for _, c := range reply.Calls {
		block(object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": object{}}, "input_json_delta", "partial_json", string(c.Args))
	}
	if !reply.unfinished() {
		event("message_delta", object{"delta": d.stop(reply), "usage": object{"output_tokens": reply.Usage.OutputTokens}})
		event("message_stop", object{})
	}
}

func (messages) failure(r *refusal) any {
	return object{"type": "error", "error": object{"type": r.kind, "message": r.message}}
}
