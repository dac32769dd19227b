package openai

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
)

// chat writes requests of the chat completions API.
type chat struct {
	variant *wire.Variant
	host    preset
	capKey  string
	caches  bool // the request marks where Claude is to cache it
}

// chatOpaque is what goes back with an assistant's message.
type chatOpaque struct {
	Field     string            `json:"field,omitempty"` // where the reasoning came
	Details   []json.RawMessage `json:"reasoning_details,omitempty"`
	Extra     json.RawMessage   `json:"extra_content,omitempty"`
	Signature string            `json:"thought_signature,omitempty"`
	Calls     []json.RawMessage `json:"calls,omitempty"` // the extra_content of each
}

func chatAPI(name string, host preset, v *wire.Variant) wire.API {
	s := v.Settings
	fixed := map[string]any{
		"temperature": s.Temperature, "top_p": s.TopP, "top_k": s.TopK, "stop": s.Stop,
		cmp.Or(host.seedKey, "seed"): s.Seed, "presence_penalty": s.PresencePenalty, "frequency_penalty": s.FrequencyPenalty,
	}
	if v.Streams() {
		fixed["stream_options"] = map[string]bool{"include_usage": true}
	}
	if s.Reasoning != "" && host.effort != nil {
		maps.Copy(fixed, host.effort(s.Reasoning))
	} else if s.Reasoning != "" {
		fixed["reasoning_effort"] = s.Reasoning
	}

	f := &chat{variant: v, host: host, capKey: capKey(host, v)}
	f.caches = host.marksCache && v.Known.Family == "claude" && !v.Set[wire.NoCaching]
	return wire.API{Name: name, Path: "chat/completions", Fixed: fixed, MostTools: host.mostTools, Native: host.native(v), Format: f}
}

func capKey(host preset, v *wire.Variant) string {
	useNew := host.newCap != v.Set[wire.OtherCapKey]
	// The extra body's name for the cap is the one to use, or to leave out.
	if value, ok := v.ExtraBody["max_tokens"]; ok {
		useNew = string(value) == "null"
	} else if value, ok := v.ExtraBody["max_completion_tokens"]; ok {
		useNew = string(value) != "null"
	}
	if useNew {
		return "max_completion_tokens"
	}
	return "max_tokens"
}

func (f *chat) Head(b []byte, system string, tools []llm.Tool) []byte {
	if len(tools) > 0 {
		b = append(b, `,"tools":[`...)
		for _, t := range tools {
			b = append(wire.Comma(b), `{"type":"function","function":{`...)
			b = append(function(b, t), "}}"...)
		}
		b = parallel(f.variant, append(b, ']'))
	}
	b = append(b, `,"messages":[`...)
	switch {
	case system == "":
		return b
	case f.caches:
		return append(wire.Field(b, `{"role":"system","content":[{"type":"text","text":`, system), breakpoint+"}]},"...)
	}
	return append(wire.Field(b, `{"role":"system","content":`, system), "},"...)
}

// function appends the keys that describe a tool in both APIs.
func function(b []byte, t llm.Tool) []byte {
	b = wire.Field(b, `"name":`, t.Name)
	b = wire.Field(b, `,"description":`, t.Description)
	return append(append(b, `,"parameters":`...), t.Parameters...)
}

// jsonSchema returns the keys that describe native output in both APIs.
func jsonSchema(output wire.OutputFormat) string {
	b := wire.Field(nil, `"name":`, output.Name)
	b = strconv.AppendBool(append(b, `,"strict":`...), output.Strict)
	return string(b) + `,"schema":` + output.Schema
}

func parallel(v *wire.Variant, b []byte) []byte {
	set := v.Settings.ParallelToolCalls
	if set != nil {
		return v.Key(b, "parallel_tool_calls", strconv.FormatBool(*set))
	}
	return b
}

const (
	breakpoint = `,"cache_control":{"type":"ephemeral"}`
	// partsEnd closes a message's last part, its content and the message.
	partsEnd = "}]}"
)

var markedPartsEnd = []byte(breakpoint + partsEnd)

func (f *chat) Tail(body *wire.Body, turn wire.Turn) {
	v := f.variant
	if f.caches && !turn.Beside && turn.Messages[len(turn.Messages)-1].Role != llm.RoleAssistant {
		body.Mark(len(partsEnd), markedPartsEnd)
	}
	b := v.Key([]byte{']'}, f.capKey, turn.Cap())
	if turn.Tool != "" {
		b = v.Key(b, "tool_choice", string(wire.Field(nil, `{"type":"function","function":{"name":`, turn.Tool))+"}}")
	} else if turn.Mode != "" {
		b = v.Key(b, "tool_choice", `"`+turn.Mode+`"`)
	}
	if turn.Output.Schema != "" {
		b = v.Key(b, "response_format", `{"type":"json_schema","json_schema":{`+jsonSchema(turn.Output)+"}}")
	}
	body.Tail = append(body.Tail, append(b, '}'))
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
		if f.caches {
			b = append(wire.Field(b, `,"content":[{"type":"text","text":`, cmp.Or(m.Text, wire.Nothing)), partsEnd...)
		} else {
			b = append(wire.Field(b, `,"content":`, m.Text), '}')
		}
		if len(m.Attachments) > 0 {
			user = append(user, &llm.Message{Text: "The files from the tool call " + f.id(m.CallID) + ":", Attachments: m.Attachments})
		}
	}
	if f.variant.Set[wire.Alternate] && len(user) > 0 {
		if messages[0].Role == llm.RoleTool {
			b = append(b, `,{"role":"assistant","content":"I have the results."}`...)
		}
		return f.user(b, user)
	}
	for one := range slices.Chunk(user, 1) {
		b = f.user(b, one)
	}
	return b
}

// user appends messages as one message of the user.
func (f *chat) user(b []byte, messages []*llm.Message) []byte {
	var files []llm.Attachment
	for _, m := range messages {
		files = append(files, m.Attachments...)
	}
	inParts := files != nil || f.caches // only a part can carry a breakpoint
	b = append(b, `,{"role":"user","content":`...)
	if inParts {
		b = append(b, `[{"type":"text","text":`...)
	}
	b = append(b, '"')
	for i, m := range messages {
		if i > 0 {
			b = append(b, `\n\n`...)
		}
		b = wire.Escape(b, cmp.Or(m.Text, wire.Nothing))
	}
	b = append(b, `"}`...)
	if !inParts {
		return b
	}
	for _, a := range files {
		b = f.file(b, a)
	}
	return append(b, "]}"...)
}

func (f *chat) file(b []byte, a llm.Attachment) []byte {
	switch {
	case a.IsImage() || f.host.pdfPart == "image_url":
		b = append(b, `,{"type":"image_url","image_url":{"url":`...)
	case f.host.pdfPart == "document_url":
		b = append(b, `,{"type":"document_url","document_url":`...)
		return append(wire.DataURL(b, a), '}')
	default:
		b = append(wire.Field(b, `,{"type":"file","file":{"filename":`, cmp.Or(a.Name, "document.pdf")), `,"file_data":`...)
	}
	return append(wire.DataURL(b, a), "}}"...)
}

// unsigned is what Gemini takes in place of the signature of a call that it
// did not make.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func (f *chat) assistant(b []byte, m *llm.Message) []byte {
	kept := wire.Unseal[chatOpaque](f.variant, m)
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
	case m.Text != "" || f.variant.Set[wire.EmptyContent]:
		b = wire.String(b, m.Text)
	default:
		b = append(b, "null"...)
	}
	if !f.variant.Set[wire.NoReplay] {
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
		} else if i == 0 && f.variant.Set[wire.SignedCalls] && kept.Extra == nil {
			b = append(b, `,"extra_content":`+unsigned...)
		}
		b = append(b, '}')
	}
	return append(b, "]}"...)
}

func (f *chat) reasoning(b []byte, m *llm.Message, kept chatOpaque) []byte {
	switch {
	case kept.Field == "reasoning_content" && !f.host.plainReasoning:
		b = wire.Field(b, `,"reasoning_content":`, m.Reasoning)
	case kept.Field == "reasoning_content", kept.Field == "reasoning":
		b = wire.Field(b, `,"reasoning":`, m.Reasoning)
	case f.variant.Set[wire.AllReasoning]:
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
	if f.variant.Set[wire.ShortIDs] && (len(id) != 9 || !wire.Alphanumeric(id, "")) || f.host.newCap && len(id) > 40 {
		return wire.ShortID(id)
	}
	return id
}
