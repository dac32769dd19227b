package llmtest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/compose/compose/llm"
)

// responses is the dialect of OpenAI's Responses API. It stores no response, so each request has
// to bring the whole conversation.
type responses struct{}

// sign stands for the signature, or the encrypted form, of some reasoning.
func sign(reasoning string) string { return base64.StdEncoding.EncodeToString([]byte(reasoning)) }

type inputParts = parts[struct {
	Type, Text, Filename string
	Image                string `json:"image_url"`
	File                 string `json:"file_data"`
}]

// An inputItem is one element of a request's input: a message, some reasoning, a call or a
// call's output.
type inputItem struct {
	Type, Role, Name, Arguments string
	Content, Output             inputParts
	Summary                     []struct{ Text string }
	CallID                      string `json:"call_id"`
	Encrypted                   string `json:"encrypted_content"`
}

func (responses) parse(r *Request) error {
	var body struct {
		Model, Instructions string
		Stream              bool
		Input               []inputItem
		Tools               []llm.Tool
		ToolChoice          json.RawMessage `json:"tool_choice"`
		Max                 int             `json:"max_output_tokens"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	r.System = body.Instructions
	r.Stream = body.Stream
	r.MaxTokens = body.Max
	r.Tools = body.Tools
	r.ToolChoice = toolChoice(body.ToolChoice)
	for i, item := range body.Input {
		if err := item.addTo(r); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	return nil
}

// addTo adds an item to the request's messages. The API lists a turn's reasoning, text and calls
// as separate items, and they are joined into one message here.
func (item inputItem) addTo(r *Request) error {
	role := llm.RoleAssistant
	content := item.Content
	if item.Type == "function_call_output" {
		role = llm.RoleTool
		content = item.Output
		if content == nil {
			return errors.New("output is required")
		}
	} else if item.Role != "" {
		role = llm.Role(item.Role)
	}
	if role != llm.RoleAssistant || r.Last().Role != role {
		r.Messages = append(r.Messages, llm.Message{Role: role})
	}
	m := &r.Messages[len(r.Messages)-1]
	switch {
	case item.Type == "function_call_output":
		m.CallID = item.CallID
	case item.Type == "function_call":
		m.Calls = append(m.Calls, llm.Call{ID: item.CallID, Name: item.Name, Args: json.RawMessage(item.Arguments)})
	case item.Type == "reasoning":
		if len(item.Summary) != 1 || item.Encrypted != sign(item.Summary[0].Text) {
			return errors.New("the encrypted content could not be verified")
		}
		m.Reasoning += item.Summary[0].Text
	case item.Role != "user" && (item.Role != "assistant" || item.Type != "message"):
		return fmt.Errorf("the role %q is not allowed in an item of the type %q", item.Role, item.Type)
	}
	var err error
	for _, p := range content {
		m.Text += p.Text
		if p.Type == "input_image" || p.Type == "input_file" {
			err = errors.Join(err, attach(m, p.Filename, p.Image+p.File))
		}
	}
	return err
}

// output returns a reply as the API's items, for both a whole and a streamed answer.
func (responses) output(reply Reply) []object {
	items := []object{}
	if reply.Reasoning != "" {
		items = append(items, object{"type": "reasoning", "id": "rs_1", "encrypted_content": sign(reply.Reasoning),
			"summary": []object{{"type": "summary_text", "text": reply.Reasoning}}})
	}
	if reply.Text+reply.Refusal != "" {
		content := []object{{"type": "output_text", "text": reply.Text}}
		if reply.Refusal != "" {
			content = append(content, object{"type": "refusal", "refusal": reply.Refusal})
		}
		items = append(items, object{"type": "message", "id": "msg_1", "role": "assistant", "content": content})
	}
	for _, c := range reply.Calls {
		items = append(items, object{"type": "function_call", "call_id": c.ID, "name": c.Name, "arguments": string(c.Args)})
	}
	return items
}

func (d responses) whole(r *exchange, reply Reply) any {
	u := reply.Usage
	response := object{"id": "resp_1", "object": "response", "model": r.Model, "status": "completed", "output": d.output(reply),
		"usage": withCost(u, object{"input_tokens": u.InputTokens, "output_tokens": u.OutputTokens,
			"input_tokens_details":  object{"cached_tokens": u.CachedInputTokens},
			"output_tokens_details": object{"reasoning_tokens": u.ReasoningTokens}})}
	if reason, ok := map[llm.Finish]string{llm.FinishLength: "max_output_tokens", llm.FinishContentFilter: "content_filter"}[reply.Finish]; ok {
		response["status"] = "incomplete"
		response["incomplete_details"] = object{"reason": reason}
	}
	return response
}

func (d responses) stream(r *exchange, reply Reply, send func(string, any)) {
	event := func(kind string, index int, key string, value any) {
		send("response."+kind, object{"type": "response." + kind, "output_index": index, key: value})
	}
	event("created", 0, "response", object{"status": "in_progress"})
	for i, item := range d.output(reply) {
		deltas := func(kind, text string) {
			for word := range words(text) {
				event(kind+".delta", i, "delta", word)
			}
		}
		event("output_item.added", i, "item", object{"type": item["type"], "call_id": item["call_id"], "name": item["name"]})
		switch item["type"] {
		case "reasoning":
			deltas("reasoning_summary_text", reply.Reasoning)
		case "message":
			deltas("output_text", reply.Text)
			deltas("refusal", reply.Refusal)
		default:
			deltas("function_call_arguments", item["arguments"].(string))
		}
		event("output_item.done", i, "item", item)
	}
	if !reply.unfinished() {
		response := d.whole(r, reply).(object)
		event(response["status"].(string), 0, "response", response)
	}
}

func (responses) failure(r *refusal) any { return chat{}.failure(r) }
