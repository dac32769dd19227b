package openai

import (
	"cmp"
	"strings"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
	"github.com/compose/compose/llm/provider"
)

// Responses returns the provider "openai-responses". It has nothing stored at
// the host: reasoning travels with the conversation, encrypted.
func Responses() provider.Provider {
	p := Chat()
	p.Name, p.New = "openai-responses", newResponses
	p.Ignores = []string{"top_k", "stop", "seed", "presence_penalty", "frequency_penalty"}
	return p
}

// responses writes requests of the Responses API.
type responses struct{ client *wire.Client }

func newResponses(c provider.Config) (llm.Model, error) {
	c.BaseURL = cmp.Or(c.BaseURL, presets[0].url)
	fixed := map[string]any{"store": false, "temperature": c.Settings.Temperature, "top_p": c.Settings.TopP}
	if !strings.HasPrefix(c.Model, "gpt-4") && !strings.HasPrefix(c.Model, "gpt-3") { // these refuse it
		fixed["include"] = []string{"reasoning.encrypted_content"}
	}
	if effort := c.Settings.Reasoning; effort != "" {
		fixed["reasoning"] = map[string]string{"effort": effort, "summary": "auto"}
	}
	f := new(responses)
	var err error
	f.client, err = wire.NewClient(c, wire.API{Provider: "openai-responses", Path: "responses", Headers: bearer(c.APIKey), Fixed: fixed, Format: f})
	if err != nil {
		return nil, err
	}
	return model{f.client}, nil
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
			b = append(function(b, t, nil), '}')
		}
		b = parallel(f.client, append(b, ']'))
	}
	return append(b, `,"input":[`...)
}

func (f *responses) Tail(body *wire.Body, req *llm.Request) {
	b := f.client.Key([]byte{']'}, "max_output_tokens", f.client.Cap(req))
	if mode, tool := f.client.Choice(req); tool != "" {
		b = f.client.Key(b, "tool_choice", string(wire.Field(nil, `{"type":"function","name":`, tool))+"}")
	} else if mode != "" {
		b = f.client.Key(b, "tool_choice", `"`+mode+`"`)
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
	blocks := f.client.Blocks(m)
	if len(blocks) == 0 {
		blocks = append(blocks, wire.Block{Text: wire.Nothing})
	}
	for _, block := range blocks {
		switch {
		case block.Raw != nil:
			b = append(append(b, ','), block.Raw...)
		case block.Call != nil:
			b = wire.Field(b, `,{"type":"function_call","call_id":`, responsesID(block.Call.ID))
			b = wire.Field(b, `,"name":`, block.Call.Name)
			b = append(wire.Field(b, `,"arguments":`, wire.Args(*block.Call)), '}')
		default:
			b = wire.Field(b, `,{"type":"message","role":"assistant","content":`, block.Text)
			if block.Phase != "" {
				b = wire.Field(b, `,"phase":`, block.Phase)
			}
			b = append(b, '}')
		}
	}
	return b
}

func inputContent(b []byte, m *llm.Message) []byte {
	files := wire.Files(m)
	if files == nil {
		return wire.String(b, wire.Text(m))
	}
	b = append(wire.Field(b, `[{"type":"input_text","text":`, wire.Text(m)), '}')
	for _, a := range files {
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
