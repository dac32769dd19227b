package openai

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
	"github.com/compose/compose/llm/provider"
)

// Responses returns the provider "openai-responses". It has nothing stored at
// the host: reasoning travels with the conversation, encrypted.
func Responses() provider.Provider {
	p := Chat()
	p.Name = responsesName
	p.Ignores = chatOnlySettings
	p.New = newResponses
	return p
}

const responsesName = "openai-responses"

var chatOnlySettings = []string{"top_k", "stop", "seed", "presence_penalty", "frequency_penalty"}

// responses writes requests of the Responses API.
type responses struct{ variant *wire.Variant }

func newResponses(c provider.Config) (llm.Model, error) {
	c.BaseURL = cmp.Or(c.BaseURL, presets[0].url)
	return newModel(c, wire.Adapter{
		Provider: responsesName,
		Catalog:  "openai",
		Headers:  bearer(c.APIKey),
		Ignores:  chatOnlySettings,
		Adapt:    func(*wire.Client, wire.Set, wire.Set, bool) {},
		API:      responsesAPI,
	})
}

func responsesAPI(v *wire.Variant) wire.API {
	fixed := map[string]any{"store": false, "temperature": v.Settings.Temperature, "top_p": v.Settings.TopP}
	if !strings.HasPrefix(v.Model, "gpt-4") && !strings.HasPrefix(v.Model, "gpt-3") { // these refuse it
		fixed["include"] = []string{"reasoning.encrypted_content"}
	}
	effort := v.Settings.Reasoning
	if effort != "" {
		reasoning := map[string]string{"effort": effort}
		if !v.Set[wire.NoSummary] {
			reasoning["summary"] = "auto"
		}
		fixed["reasoning"] = reasoning
	}
	return wire.API{Name: responsesName, Path: "responses", Fixed: fixed, Native: presets[0].native(v), Format: &responses{v}}
}

func (f *responses) Head(b []byte, system string, tools []llm.Tool) []byte {
	if system != "" {
		b = wire.Field(b, `,"instructions":`, system)
	}
	if len(tools) > 0 {
		b = append(b, `,"tools":[`...)
		for _, t := range tools {
			// Strict is the default here, and would make optional arguments required.
			b = append(wire.Comma(b), `{"type":"function","strict":false,`...)
			b = append(function(b, t), '}')
		}
		b = parallel(f.variant, append(b, ']'))
	}
	return append(b, `,"input":[`...)
}

func (f *responses) Tail(body *wire.Body, turn wire.Turn) {
	v := f.variant
	b := v.Key([]byte{']'}, "max_output_tokens", turn.Cap())
	if turn.Tool != "" {
		b = v.Key(b, "tool_choice", string(wire.Field(nil, `{"type":"function","name":`, turn.Tool))+"}")
	} else if turn.Mode != "" {
		b = v.Key(b, "tool_choice", `"`+turn.Mode+`"`)
	}
	if turn.Output.Schema != "" {
		b = v.Key(b, "text", `{"format":{"type":"json_schema",`+jsonSchema(turn.Output)+"}}")
	}
	body.Tail = [][]byte{append(b, '}')}
}

func (f *responses) Group(b []byte, messages []*llm.Message) []byte {
	for _, m := range messages {
		switch m.Role {
		case llm.RoleAssistant:
			b = f.assistant(b, m)
		case llm.RoleTool:
			b = wire.Field(b, `,{"type":"function_call_output","call_id":`, responsesID(m.CallID))
			b = append(inputContent(append(b, `,"output":`...), m), '}')
		default:
			b = append(inputContent(append(b, `,{"role":"user","content":`...), m), '}')
		}
	}
	return b
}

func (f *responses) assistant(b []byte, m *llm.Message) []byte {
	blocks := f.variant.Blocks(m)
	if len(blocks) == 0 {
		blocks = append(blocks, wire.Block{Text: wire.Nothing})
	}
	for i, block := range blocks {
		switch {
		case block.Raw != nil:
			if !orphaned(block, blocks[i+1:]) {
				b = append(append(b, ','), block.Raw...)
			}
		case block.Call != nil:
			b = wire.Field(b, `,{"type":"function_call","call_id":`, responsesID(block.Call.ID))
			if block.ID != "" {
				b = wire.Field(b, `,"id":`, block.ID)
			}
			b = wire.Field(b, `,"name":`, block.Call.Name)
			b = append(wire.Field(b, `,"arguments":`, wire.Args(*block.Call)), '}')
		default:
			b = outputMessage(b, block)
		}
	}
	return b
}

// orphaned reports whether a reasoning item has an id, and the message that it
// led to has none. The host refuses such an item.
func orphaned(reasoning wire.Block, later []wire.Block) bool {
	for _, next := range later {
		if next.Raw == nil {
			return next.Call == nil && next.ID == "" && gjson.GetBytes(reasoning.Raw, "id").Exists()
		}
	}
	return true
}

func outputMessage(b []byte, block wire.Block) []byte {
	b = append(b, `,{"type":"message","role":"assistant",`...)
	if block.ID == "" {
		b = wire.Field(b, `"content":`, block.Text)
	} else { // with an id it must have the form in which it came
		b = wire.Field(b, `"status":"completed","id":`, block.ID)
		b = wire.Field(b, `,"content":[{"type":"output_text","annotations":[],"text":`, block.Text)
		b = append(b, "}]"...)
	}
	if block.Phase != "" {
		b = wire.Field(b, `,"phase":`, block.Phase)
	}
	return append(b, '}')
}

func inputContent(b []byte, m *llm.Message) []byte {
	if len(m.Attachments) == 0 {
		return wire.String(b, m.Text)
	}
	b = append(wire.Field(b, `[{"type":"input_text","text":`, m.Text), '}')
	for _, a := range m.Attachments {
		if a.IsImage() {
			b = append(b, `,{"type":"input_image","detail":"auto","image_url":`...)
		} else {
			b = append(wire.Field(b, `,{"type":"input_file","filename":`, cmp.Or(a.Name, "document.pdf")), `,"file_data":`...)
		}
		b = append(wire.DataURL(b, a), '}')
	}
	return append(b, ']')
}

func responsesID(id string) string {
	if len(id) > 64 {
		return wire.ShortID(id)
	}
	return id
}
