package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/compose/compose/llm"
)

// chat is OpenAI's chat completions API.
type chat struct{}

type chatMessage struct {
	Role    string
	Content parts[struct {
		Type, Text string
		Image      struct{ URL string } `json:"image_url"`
		Document   string               `json:"document_url"`
		Name       string               `json:"document_name"`
		Thinking   []struct{ Text string }
		File       struct {
			Filename string
			Data     string `json:"file_data"`
		}
	}]
	Reasoning string `json:"reasoning_content"`
	// Thoughts is what some hosts have in place of Reasoning.
	Thoughts string `json:"reasoning"`
	CallID   string `json:"tool_call_id"`
	Calls    []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func (chat) parse(r *Request) error {
	var body struct {
		Model      string
		Stream     bool
		Messages   []chatMessage
		Tools      []struct{ Function llm.Tool }
		ToolChoice json.RawMessage `json:"tool_choice"`
		Max        int             `json:"max_tokens"`
		NewMax     int             `json:"max_completion_tokens"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	r.Stream = body.Stream
	r.MaxTokens = cmp.Or(body.Max, body.NewMax)
	r.ToolChoice = toolChoice(body.ToolChoice)
	for _, t := range body.Tools {
		r.Tools = append(r.Tools, t.Function)
	}
	for i, in := range body.Messages {
		m, err := in.read()
		switch {
		case err != nil:
			return fmt.Errorf("messages[%d]: %w", i, err)
		case m.Role == llm.RoleUser, m.Role == llm.RoleAssistant, m.Role == llm.RoleTool:
			r.Messages = append(r.Messages, m)
		case i == 0 && (m.Role == "system" || m.Role == "developer"):
			r.System = m.Text
		default:
			return fmt.Errorf("messages[%d]: the role %q is not allowed here", i, m.Role)
		}
	}
	switch {
	case body.Max > 0 && body.NewMax > 0:
		return errors.New("max_tokens and max_completion_tokens cannot both be set")
	case body.Tools != nil && len(body.Tools) == 0:
		return errors.New("tools must not be empty")
	}
	return nil
}

func (in chatMessage) read() (m llm.Message, err error) {
	m = llm.Message{Role: llm.Role(in.Role), Reasoning: cmp.Or(in.Reasoning, in.Thoughts), CallID: in.CallID}
	if in.Content == nil && len(in.Calls) == 0 {
		return m, errors.New("content is required")
	}
	for _, c := range in.Calls {
		m.Calls = append(m.Calls, llm.Call{ID: c.ID, Name: c.Function.Name, Args: json.RawMessage(c.Function.Arguments)})
	}
	for _, p := range in.Content {
		switch {
		case p.Type == "text":
			m.Text += p.Text
		case p.Type == "image_url" && m.Role == llm.RoleUser:
			err = errors.Join(err, attach(&m, "", p.Image.URL))
		case p.Type == "file" && m.Role == llm.RoleUser:
			err = errors.Join(err, attach(&m, p.File.Filename, p.File.Data))
		case p.Type == "document_url" && m.Role == llm.RoleUser:
			err = errors.Join(err, attach(&m, p.Name, p.Document))
		case p.Type == "thinking" && m.Role == llm.RoleAssistant:
			for _, piece := range p.Thinking {
				m.Reasoning += piece.Text
			}
		default:
			return m, fmt.Errorf("content of the type %q is not allowed for the role %q", p.Type, m.Role)
		}
	}
	return m, err
}

// toolChoice reads tool_choice in any dialect.
func toolChoice(raw json.RawMessage) string {
	var choice struct {
		Type, Name string
		Function   struct{ Name string }
	}
	if json.Unmarshal(raw, &choice) != nil {
		_ = json.Unmarshal(raw, &choice.Type)
	}
	mode := map[string]string{"none": llm.NoTool, "any": "required"}[choice.Type]
	return cmp.Or(choice.Name, choice.Function.Name, mode, choice.Type)
}

// reasoning returns the key and the value under which the host sends a piece of reasoning.
func (chat) reasoning(r *exchange, text string) (string, any) {
	if r.host.reasoningKey == "content" {
		return "content", []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": text}}}}
	}
	return cmp.Or(r.host.reasoningKey, "reasoning_content"), text
}

func (chat) call(r *exchange, call llm.Call, arguments string) object {
	written := object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": arguments}}
	if r.host.name == "gemini" {
		written["extra_content"] = object{"google": object{"thought_signature": sign(call.ID)}}
	}
	return written
}

func (c chat) whole(r *exchange, reply Reply) any {
	message := object{"role": "assistant", "content": reply.Text}
	if reply.Reasoning != "" {
		key, value := c.reasoning(r, reply.Reasoning)
		if parts, ok := value.([]object); ok {
			value = slices.Concat(parts, []object{{"type": "text", "text": reply.Text}})
		}
		message[key] = value
	}
	if reply.Refusal != "" {
		message["refusal"] = reply.Refusal
	}
	var calls []object
	for _, call := range reply.Calls {
		calls = append(calls, c.call(r, call, string(call.Args)))
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return object{"id": "chatcmpl-1", "object": "chat.completion", "model": r.Model, "usage": c.usage(reply.Usage),
		"choices": []object{{"index": 0, "message": message, "finish_reason": reply.Finish}}}
}

func (c chat) stream(r *exchange, reply Reply, send func(string, any)) {
	chunk := func(usage any, choices ...object) {
		send("", object{"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": r.Model,
			"choices": append([]object{}, choices...), "usage": usage})
	}
	delta := func(key string, value any) {
		chunk(nil, object{"index": 0, "delta": object{key: value}, "finish_reason": nil})
	}
	delta("role", "assistant")
	for word := range words(reply.Reasoning) {
		delta(c.reasoning(r, word))
	}
	for word := range words(reply.Text) {
		delta("content", word)
	}
	for word := range words(reply.Refusal) {
		delta("refusal", word)
	}
	for i, call := range reply.Calls {
		start := c.call(r, call, "")
		start["index"] = i
		delta("tool_calls", []object{start})
		for _, half := range halves(call.Args) {
			delta("tool_calls", []object{{"index": i, "function": object{"arguments": half}}})
		}
	}
	if reply.unfinished() {
		return
	}
	chunk(nil, object{"index": 0, "delta": object{}, "finish_reason": reply.Finish})
	chunk(c.usage(reply.Usage))
	send("", "[DONE]")
}

func (chat) usage(u *llm.Usage) object {
	return withCost(u, object{
		"prompt_tokens":             u.InputTokens,
		"completion_tokens":         u.OutputTokens,
		"total_tokens":              u.InputTokens + u.OutputTokens,
		"prompt_tokens_details":     object{"cached_tokens": u.CachedInputTokens},
		"completion_tokens_details": object{"reasoning_tokens": u.ReasoningTokens},
	})
}

// withCost reports the cost, if there is one, as gateways do.
func withCost(u *llm.Usage, usage object) object {
	if u.Cost != nil {
		usage["cost"] = json.Number(u.Cost.String())
	}
	return usage
}

func (chat) failure(r *refusal) any {
	failure := object{"message": r.message, "type": r.kind, "code": r.code}
	if r.code != r.kind {
		failure["code"] = orNull(r.code)
		failure["param"] = orNull(r.param)
	}
	return object{"error": failure}
}
