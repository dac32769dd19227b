package openai

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
	"github.com/compose/compose/llm/provider"
)

// chat writes requests of the chat completions API.
type chat struct {
	client *wire.Client
	host   preset
}

// chatOpaque is what goes back with an assistant's message.
type chatOpaque struct {
	Field     string            `json:"field,omitempty"` // where the reasoning came
	Details   []json.RawMessage `json:"reasoning_details,omitempty"`
	Extra     json.RawMessage   `json:"extra_content,omitempty"`
	Signature string            `json:"thought_signature,omitempty"`
	Calls     []json.RawMessage `json:"calls,omitempty"` // the extra_content of each
}

func newChat(name string, host preset, c provider.Config) (llm.Model, error) {
	s := c.Settings
	fixed := map[string]any{"temperature": s.Temperature, "top_p": s.TopP, "top_k": s.TopK, "stop": s.Stop,
		cmp.Or(host.seedKey, "seed"): s.Seed, "presence_penalty": s.PresencePenalty, "frequency_penalty": s.FrequencyPenalty}
	for _, key := range host.ignores {
		delete(fixed, key)
	}
	if !c.NoStream && !host.noUsageOption {
		fixed["stream_options"] = map[string]bool{"include_usage": true}
	}
	if s.Reasoning != "" && host.effort != nil {
		maps.Copy(fixed, host.effort(s.Reasoning))
	} else if s.Reasoning != "" {
		fixed["reasoning_effort"] = s.Reasoning
	}
	headers := bearer(c.APIKey)
	if host.keyHeader != "" {
		headers = map[string]string{host.keyHeader: c.APIKey}
	}
	// The extra body's name for the cap is the one to use, or to leave out.
	if value, ok := c.ExtraBody["max_tokens"]; ok {
		host.newCap = string(value) == "null"
	} else if value, ok := c.ExtraBody["max_completion_tokens"]; ok {
		host.newCap = string(value) != "null"
	}
	f := &chat{host: host}
	var err error
	f.client, err = wire.NewClient(c, wire.API{Provider: name, Path: "chat/completions", Headers: headers, Fixed: fixed, Format: f})
	if err != nil {
		return nil, err
	}
	return model{f.client}, nil
}

func (f *chat) Head(b []byte, system string, tools []llm.Tool) []byte {
	if len(tools) > 0 {
		b = append(b, `,"tools":[`...)
		for _, t := range tools {
			b = append(wire.Comma(b), `{"type":"function","function":{`...)
			b = append(function(b, t, f.host.refuses), "}}"...)
		}
		b = parallel(f.client, append(b, ']'))
	}
	b = append(b, `,"messages":[`...)
	if system != "" {
		b = append(wire.Field(b, `{"role":"system","content":`, system), "},"...)
	}
	return b
}

// function appends the keys that describe a tool in both APIs.
func function(b []byte, t llm.Tool, refused []string) []byte {
	b = wire.Field(b, `"name":`, t.Name)
	b = wire.Field(b, `,"description":`, t.Description)
	return wire.Schema(append(b, `,"parameters":`...), t.Parameters, refused)
}

func parallel(c *wire.Client, b []byte) []byte {
	if set := c.Settings.ParallelToolCalls; set != nil {
		return c.Key(b, "parallel_tool_calls", strconv.FormatBool(*set))
	}
	return b
}

func (f *chat) Tail(body *wire.Body, req *llm.Request) {
	capKey := "max_tokens"
	if f.host.newCap {
		capKey = "max_completion_tokens"
	}
	b := f.client.Key([]byte{']'}, capKey, f.client.Cap(req))
	if mode, tool := f.client.Choice(req); tool != "" {
		b = f.client.Key(b, "tool_choice", string(wire.Field(nil, `{"type":"function","function":{"name":`, tool))+"}}")
	} else if mode != "" {
		b = f.client.Key(b, "tool_choice", `"`+mode+`"`)
	}
	body.Tail = [][]byte{append(b, '}')}
}

func (f *chat) Group(b []byte, messages []*llm.Message) []byte {
	if messages[0].Role == llm.RoleAssistant {
		for _, m := range messages {
			b = f.assistant(b, m)
		}
		return b
	}
	// A tool's message holds only text, so its files follow as the user's.
	var user []*llm.Message
	for _, m := range messages {
		if m.Role != llm.RoleTool {
			user = append(user, m)
			continue
		}
		b = wire.Field(b, `,{"role":"tool","tool_call_id":`, f.id(m.CallID))
		b = append(wire.Field(b, `,"content":`, wire.Text(m)), '}')
		if files := wire.Files(m); files != nil {
			user = append(user, &llm.Message{Text: "The files from the tool call " + f.id(m.CallID) + ":", Attachments: files})
		}
	}
	if f.host.alternates && len(user) > 0 {
		if messages[0].Role == llm.RoleTool {
			b = append(b, `,{"role":"assistant","content":"I have the results."}`...)
		}
		return chatUser(b, user)
	}
	for one := range slices.Chunk(user, 1) {
		b = chatUser(b, one)
	}
	return b
}

// chatUser appends messages as one message of the user.
func chatUser(b []byte, messages []*llm.Message) []byte {
	var files []llm.Attachment
	for _, m := range messages {
		files = append(files, wire.Files(m)...)
	}
	b = append(b, `,{"role":"user","content":`...)
	if files != nil {
		b = append(b, `[{"type":"text","text":`...)
	}
	b = append(b, '"')
	for i, m := range messages {
		if i > 0 {
			b = append(b, `\n\n`...)
		}
		b = wire.Escape(b, cmp.Or(wire.Text(m), wire.Nothing))
	}
	if files == nil {
		return append(b, `"}`...)
	}
	b = append(b, `"}`...)
	for _, a := range files {
		if a.IsImage() {
			b = append(b, `,{"type":"image_url","image_url":{"url":`...)
		} else {
			b = append(wire.Field(b, `,{"type":"file","file":{"filename":`, cmp.Or(a.Name, "document.pdf")), `,"file_data":`...)
		}
		b = append(wire.DataURL(b, a), "}}"...)
	}
	return append(b, "]}"...)
}

// unsigned is what Gemini takes in place of the signature of a call that it
// did not make.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func (f *chat) assistant(b []byte, m *llm.Message) []byte {
	kept := wire.Unseal[chatOpaque](f.client, m)
	b = append(b, `,{"role":"assistant","content":`...)
	switch {
	case kept.Field == "content":
		b = append(wire.Field(b, `[{"type":"thinking","thinking":[{"type":"text","text":`, m.Reasoning), "}]}"...)
		if m.Text != "" {
			b = append(wire.Field(b, `,{"type":"text","text":`, m.Text), '}')
		}
		b = append(b, ']')
	case len(m.Calls) == 0:
		b = wire.String(b, cmp.Or(m.Text, wire.Nothing))
	case m.Text != "" || f.host.emptyContent:
		b = wire.String(b, m.Text)
	default:
		b = append(b, "null"...)
	}
	if !f.host.noReasoning {
		b = f.reasoning(b, m, kept)
	}
	if len(m.Calls) == 0 {
		return append(b, '}')
	}
	b = append(b, `,"tool_calls":[`...)
	for i, c := range m.Calls {
		b = wire.Field(wire.Comma(b), `{"id":`, f.id(c.ID))
		b = wire.Field(b, `,"type":"function","function":{"name":`, c.Name)
		b = append(wire.Field(b, `,"arguments":`, wire.Args(c)), '}')
		if i < len(kept.Calls) && string(kept.Calls[i]) != "null" {
			b = append(append(b, `,"extra_content":`...), kept.Calls[i]...)
		} else if i == 0 && f.host.signedCalls && kept.Extra == nil {
			b = append(b, `,"extra_content":`+unsigned...)
		}
		b = append(b, '}')
	}
	return append(b, "]}"...)
}

func (f *chat) reasoning(b []byte, m *llm.Message, kept chatOpaque) []byte {
	switch {
	case kept.Field == "reasoning_content":
		b = wire.Field(b, `,"reasoning_content":`, m.Reasoning)
	case kept.Field == "reasoning":
		b = wire.Field(b, `,"reasoning":`, m.Reasoning)
	case f.host.allReasoning:
		b = append(b, `,"reasoning_content":""`...)
	}
	if len(kept.Details) > 0 {
		b = append(b, `,"reasoning_details":[`...)
		for _, detail := range kept.Details {
			b = append(wire.Comma(b), detail...)
		}
		b = append(b, ']')
	}
	if kept.Extra != nil {
		b = append(append(b, `,"extra_content":`...), kept.Extra...)
	}
	if kept.Signature != "" {
		b = wire.Field(b, `,"thought_signature":`, kept.Signature)
	}
	return b
}

// id returns a call's id as the host wants it. OpenAI takes 40 characters.
func (f *chat) id(id string) string {
	if f.host.shortIDs && (len(id) != 9 || !wire.Alphanumeric(id, "")) || f.host.newCap && len(id) > 40 {
		return wire.ShortID(id)
	}
	return id
}
