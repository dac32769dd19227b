// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"strings"

	"github.com/compose/compose/internal/catalog"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
	"github.com/compose/compose/llm/provider"
)

const (
	baseURL = "https://api.anthropic.com"
	// defaultCap is the room for an answer, beside any budget for thinking,
	// when the settings name none. The API demands a cap.
	defaultCap = 16384
	// deepCap is the room that the efforts xhigh and max need.
	deepCap    = 64000
	breakpoint = `,"cache_control":{"type":"ephemeral"}`
)

// Provider returns the provider "anthropic". Its base URL is the bare host.
func Provider() provider.Provider {
	return provider.Provider{Name: "anthropic", BaseURL: baseURL, BaseURLEnv: "ANTHROPIC_BASE_URL", KeyEnv: "ANTHROPIC_API_KEY",
		Ignores: []string{"seed", "presence_penalty", "frequency_penalty"}, New: newModel}
}

// messages writes requests of the Messages API.
type messages struct {
	variant *wire.Variant
	thinking
}

func newModel(c provider.Config) (llm.Model, error) {
	if c.Settings.MaxTokens == 0 {
		c.Settings.MaxTokens = defaultCapFor(c)
	}
	c.BaseURL = cmp.Or(c.BaseURL, baseURL)
	client, err := wire.NewClient(c, wire.Adapter{
		Provider: "anthropic",
		Catalog:  "anthropic",
		Headers:  map[string]string{"X-Api-Key": c.APIKey, "Anthropic-Version": "2023-06-01"},
		Adapt:    adapt,
		API:      api,
	})
	if err != nil {
		return nil, err
	}
	return client, nil
}

// defaultCapFor leaves room for an answer and its thinking, and most of the
// window for the input.
func defaultCapFor(c provider.Config) int {
	known, _ := catalog.Lookup("anthropic", c.Model)
	level := c.Settings.Reasoning
	tokens := defaultCap
	share := c.ContextWindow / 4
	switch {
	case !adaptive(known, c.Model):
		tokens += budgets[level]
	case level == "xhigh" || level == "max":
		tokens = deepCap
		share = c.ContextWindow / 3
	}
	if share > 0 {
		tokens = min(tokens, share)
	}
	if known.Exact && known.OutputCap > 0 {
		tokens = min(tokens, known.OutputCap)
	}
	return tokens
}

// adapt adds what the API demands for a model of any name.
func adapt(c *wire.Client, known, learned wire.Set, _ bool) {
	known.Add(wire.SafeNames, wire.ImageBytes(5_000_000))
	if c.Known.BetweenTools == catalog.Yes {
		known.Add(wire.BetweenTools)
	}
	if byEffort(c, learned) {
		known.Add(wire.WithoutLevel("minimal"))
	}
}

func api(v *wire.Variant) wire.API {
	f := &messages{variant: v, thinking: thinkingOf(v)}
	s := v.Settings
	api := wire.API{
		Name:   "anthropic",
		Path:   "v1/messages",
		Fixed:  map[string]any{"temperature": s.Temperature, "top_p": s.TopP, "top_k": s.TopK, "stop_sequences": s.Stop},
		Native: wire.Native{Rules: wire.AnthropicStrict},
		Format: f,
	}
	if strings.HasSuffix(strings.TrimRight(v.BaseURL, "/"), "/v1") { // as other providers' addresses end
		api.Path = "messages"
	}
	if f.dropsStale {
		api.Beta = bindingBeta
	}
	// Amazon's Messages API has it only for some models.
	api.Native.BesideTools = v.Known.Family == "claude" && v.Known.NativeSchema == catalog.Yes && !v.Named("anthropic.")
	return api
}

// Head ends in a cache breakpoint, which other conversations share.
func (f *messages) Head(b []byte, system string, tools []llm.Tool) []byte {
	mark := breakpoint
	if f.variant.Set[wire.NoCaching] {
		mark = ""
	}
	hasSystem := strings.TrimSpace(system) != ""
	if len(tools) > 0 {
		b = append(b, `,"tools":[`...)
		for i, t := range tools {
			b = wire.Field(wire.Comma(b), `{"name":`, t.Name)
			b = wire.Field(b, `,"description":`, t.Description)
			b = append(append(b, `,"input_schema":`...), t.Parameters...)
			if i == len(tools)-1 && !hasSystem {
				b = append(b, mark...)
			}
			b = append(b, '}')
		}
		b = append(b, ']')
	}
	if hasSystem {
		b = append(wire.Field(b, `,"system":[{"type":"text","text":`, system), mark+"}]"...)
	}
	return append(b, `,"messages":[`...)
}

// groupEnd closes a group's last block, its content and the group.
const groupEnd = "}]}"

var markedGroupEnd = []byte(breakpoint + groupEnd)

func (f *messages) Tail(body *wire.Body, turn wire.Turn) {
	v := f.variant
	// A request beside the conversation would pay for the cache in vain.
	if !turn.Beside && !v.Set[wire.NoCaching] && turn.Messages[len(turn.Messages)-1].Role != llm.RoleAssistant {
		body.Mark(len(groupEnd), markedGroupEnd)
	}
	b := v.Key([]byte{']'}, "max_tokens", turn.Cap())
	if turn.HasTools && !v.Set[wire.NoChoice] {
		b = v.Key(b, "tool_choice", f.choice(turn.Mode, turn.Tool))
	}
	thinking, effort := f.thinkingFor(turn)
	b = v.Key(b, "thinking", thinking)
	b = v.Key(b, "output_config", outputConfig(effort, turn.Output.Schema))
	body.Tail = append(body.Tail, append(b, '}'))
}

func outputConfig(effort, schema string) string {
	var members []string
	if effort != "" {
		members = append(members, string(wire.Field(nil, `"effort":`, effort)))
	}
	if schema != "" {
		members = append(members, `"format":{"type":"json_schema","schema":`+schema+"}")
	}
	if members == nil {
		return ""
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (f *messages) choice(mode, tool string) string {
	end := "}"
	set := f.variant.Settings.ParallelToolCalls
	if set != nil && !*set {
		end = `,"disable_parallel_tool_use":true}`
	}
	switch {
	case tool != "":
		return string(wire.Field(nil, `{"type":"tool","name":`, tool)) + end
	case mode == "none":
		return `{"type":"none"}`
	case mode == "required":
		return `{"type":"any"` + end
	case mode == "" && end == "}":
		return ""
	}
	return `{"type":"auto"` + end
}

// Group writes one message, because the roles must take turns.
func (f *messages) Group(b []byte, group []*llm.Message) []byte {
	if group[0].Role == llm.RoleAssistant {
		b = append(b, `,{"role":"assistant","content":[`...)
	} else {
		b = append(b, `,{"role":"user","content":[`...)
	}
	empty := len(b)
	for _, m := range group {
		switch m.Role {
		case llm.RoleAssistant:
			b = f.assistant(b, m)
		case llm.RoleTool:
			b = result(b, m)
		default:
			b = content(b, m)
		}
	}
	if len(b) == empty {
		b = text(b, wire.Nothing)
	}
	return append(b, "]}"...)
}

func (f *messages) assistant(b []byte, m *llm.Message) []byte {
	for _, block := range f.variant.Blocks(m) {
		switch {
		case block.Raw != nil:
			if f.replays {
				b = append(wire.Comma(b), block.Raw...)
			}
		case block.Call != nil:
			b = wire.Field(wire.Comma(b), `{"type":"tool_use","id":`, callID(block.Call.ID))
			b = wire.Field(b, `,"name":`, block.Call.Name)
			b = append(append(append(b, `,"input":`...), wire.Args(*block.Call)...), '}')
		default:
			b = text(b, block.Text)
		}
	}
	return b
}

func result(b []byte, m *llm.Message) []byte {
	b = wire.Field(wire.Comma(b), `{"type":"tool_result","tool_use_id":`, callID(m.CallID))
	if m.IsError {
		b = append(b, `,"is_error":true`...)
	}
	b = append(b, `,"content":[`...)
	empty := len(b)
	b = content(b, m)
	if len(b) == empty && m.IsError {
		b = text(b, wire.Nothing)
	}
	return append(b, "]}"...)
}

func content(b []byte, m *llm.Message) []byte {
	for _, a := range m.Attachments {
		kind := "document"
		if a.IsImage() {
			kind = "image"
		}
		b = wire.Field(wire.Comma(b), `{"type":`, kind)
		b = wire.Field(b, `,"source":{"type":"base64","media_type":`, a.MediaType)
		b = append(b, `,"data":"`+wire.FileData+`"}}`...)
	}
	return text(b, m.Text)
}

// text appends a block of text unless it is blank, which the API refuses.
func text(b []byte, s string) []byte {
	if strings.TrimSpace(s) == "" {
		return b
	}
	return append(wire.Field(wire.Comma(b), `{"type":"text","text":`, s), '}')
}

func callID(id string) string {
	if wire.Alphanumeric(id, "_-") {
		return id
	}
	return wire.ShortID(id)
}
