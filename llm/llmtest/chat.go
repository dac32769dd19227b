package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/compose/compose/llm"
)

// chat is OpenAI's chat completions API.
type chat struct{}

type chatMessage struct {
	Role    string
	Content parts[struct {
		Type, Text string
		Image      struct{ URL string } `json:"image_url"`
		File       struct {
			Filename string
			Data     string `json:"file_data"`
		}
	}]
	Reasoning string `json:"reasoning_content"`
	CallID    string `json:"tool_call_id"`
	Calls     []struct {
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
	r.Model, r.Stream, r.MaxTokens = body.Model, body.Stream, cmp.Or(body.Max, body.NewMax)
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
	m = llm.Message{Role: llm.Role(in.Role), Reasoning: in.Reasoning, CallID: in.CallID}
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

func (c chat) whole(r *Request, reply Reply) any {
	message := object{"role": "assistant", "content": reply.Text}
	if reply.Reasoning != "" {
		message["reasoning_content"] = reply.Reasoning
	}
	if reply.Refusal != "" {
		message["refusal"] = reply.Refusal
	}
	var calls []object
	for _, call := range reply.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function",
			"function": object{"name": call.Name, "arguments": string(call.Args)}})
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return object{"id": "chatcmpl-1", "object": "chat.completion", "model": r.Model, "usage": c.usage(reply.Usage),
		"choices": []object{{"index": 0, "message": message, "finish_reason": reply.Finish}}}
}

func (c chat) stream(r *Request, reply Reply, send func(string, any)) {
	chunk := func(usage any, choices ...object) {
		send("", object{"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": r.Model,
			"choices": append([]object{}, choices...), "usage": usage})
	}
	delta := func(key string, value any) {
		chunk(nil, object{"index": 0, "delta": object{key: value}, "finish_reason": nil})
	}
	delta("role", "assistant")
	for word := range words(reply.Reasoning) {
		delta("reasoning_content", word)
	}
	for word := range words(reply.Text) {
		delta("content", word)
	}
	for word := range words(reply.Refusal) {
		delta("refusal", word)
	}
	for i, call := range reply.Calls {
		delta("tool_calls", []object{{"index": i, "id": call.ID, "type": "function",
			"function": object{"name": call.Name, "arguments": ""}}})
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

func (chat) failure(reply Reply) any {
	return object{"error": object{"message": reply.Error, "type": reply.ErrorCode, "code": reply.ErrorCode}}
}
