// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
	"github.com/compose/compose/llm/provider"
)

const (
	baseURL = "https://api.anthropic.com"
	// defaultCap is the room for an answer, beside any budget for thinking,
	// when the settings name none. The API demands a cap.
	defaultCap = 16384
	breakpoint = `,"cache_control":{"type":"ephemeral"}`
)

// Provider returns the provider "anthropic". Its base URL is the bare host.
func Provider() provider.Provider {
	return provider.Provider{Name: "anthropic", BaseURL: baseURL, BaseURLEnv: "ANTHROPIC_BASE_URL", KeyEnv: "ANTHROPIC_API_KEY",
		Ignores: []string{"seed", "presence_penalty", "frequency_penalty"}, New: newModel}
}

// messages writes requests of the Messages API.
type messages struct {
	client *wire.Client
	budget int    // the tokens for thinking, for a model that takes a number
	effort string // the effort, for a model that decides by itself
}

func newModel(c provider.Config) (llm.Model, error) {
	f := new(messages)
	if level := c.Settings.Reasoning; level != "none" && adaptive(c.Model) {
		f.effort = strings.Replace(level, "minimal", "low", 1)
	} else {
		f.budget = map[string]int{"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32768}[level]
	}
	if c.Settings.MaxTokens == 0 {
		c.Settings.MaxTokens = defaultCap + f.budget
		if quarter := c.ContextWindow / 4; quarter > 0 {
			c.Settings.MaxTokens = min(c.Settings.MaxTokens, quarter)
		}
	}
	c.BaseURL = cmp.Or(c.BaseURL, baseURL)
	path := "v1/messages"
	if strings.HasSuffix(strings.TrimRight(c.BaseURL, "/"), "/v1") { // as other providers' addresses end
		path = "messages"
	}
	s := c.Settings
	var err error
	f.client, err = wire.NewClient(c, wire.API{Provider: "anthropic", Path: path, Format: f,
		Headers: map[string]string{"X-Api-Key": c.APIKey, "Anthropic-Version": "2023-06-01"},
		Fixed:   map[string]any{"temperature": s.Temperature, "top_p": s.TopP, "top_k": s.TopK, "stop_sequences": s.Stop}})
	if err != nil {
		return nil, err
	}
	return f.client, nil
}

// adaptive reports whether model is Claude 4.6 or later, which takes an effort
// in place of a budget.
func adaptive(model string) bool {
	_, name, isClaude := strings.Cut(strings.ReplaceAll(model, ".", "-"), "claude-")
	var major, minor int
	_, _ = fmt.Sscanf(strings.TrimLeft(name, "abcdefghijklmnopqrstuvwxyz-"), "%d-%d", &major, &minor)
	isDate := minor > 99
	return isClaude && (major == 0 || major > 4 || major == 4 && minor >= 6 && !isDate)
}

// Head ends in a cache breakpoint, which other conversations share.
func (f *messages) Head(b []byte, system string, tools []llm.Tool) []byte {
	hasSystem := strings.TrimSpace(system) != ""
	if len(tools) > 0 {
		b = append(b, `,"tools":[`...)
		for i, t := range tools {
			b = wire.Field(wire.Comma(b), `{"name":`, t.Name)
			b = wire.Field(b, `,"description":`, t.Description)
			b = wire.Schema(append(b, `,"input_schema":`...), t.Parameters, nil)
			if i == len(tools)-1 && !hasSystem {
				b = append(b, breakpoint...)
			}
			b = append(b, '}')
		}
		b = append(b, ']')
	}
	if hasSystem {
		b = append(wire.Field(b, `,"system":[{"type":"text","text":`, system), breakpoint+"}]"...)
	}
	return append(b, `,"messages":[`...)
}

// groupEnd closes a group's last block, its content and the group.
const groupEnd = "}]}"

var markedGroupEnd = []byte(breakpoint + groupEnd)

func (f *messages) Tail(body *wire.Body, req *llm.Request) {
	// Breakpoints go where this request ends and where the last one did: the
	// host looks only 20 blocks back for a hit. A request beside the
	// conversation is never continued, so it would pay for the cache in vain.
	if req.Turn >= 0 && req.Messages[len(req.Messages)-1].Role != llm.RoleAssistant {
		from := max(0, len(body.Groups)-3)
		for i, group := range body.Groups[from:] {
			if (len(body.Groups)-from-i)%2 == 1 {
				body.Tail = append(body.Tail, group[:len(group)-len(groupEnd)], markedGroupEnd)
			} else {
				body.Tail = append(body.Tail, group)
			}
		}
		body.Groups = body.Groups[:from]
	}
	mode, tool := f.client.Choice(req)
	b := f.client.Key([]byte{']'}, "max_tokens", f.client.Cap(req))
	if len(req.Tools) > 0 {
		b = f.client.Key(b, "tool_choice", f.choice(mode, tool))
	}
	if tool == "" && mode != "required" { // the API does not think before a forced call
		b = f.thinking(b, req)
	}
	body.Tail = append(body.Tail, append(b, '}'))
}

func (f *messages) choice(mode, tool string) string {
	end := "}"
	if set := f.client.Settings.ParallelToolCalls; set != nil && !*set {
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

func (f *messages) thinking(b []byte, req *llm.Request) []byte {
	const leastBudget = 1024
	switch limit := cmp.Or(req.MaxTokens, f.client.Settings.MaxTokens); {
	case f.client.Settings.Reasoning == "none":
		return f.client.Key(b, "thinking", `{"type":"disabled"}`)
	case f.effort != "":
		b = f.client.Key(b, "thinking", `{"type":"adaptive","display":"summarized"}`)
		return f.client.Key(b, "output_config", string(wire.Field(nil, `{"effort":`, f.effort))+"}")
	case f.budget > 0 && limit > leastBudget && f.beganThinking(req.Messages):
		return f.client.Key(b, "thinking", fmt.Sprintf(`{"type":"enabled","budget_tokens":%d}`, max(leastBudget, min(f.budget, limit*3/4))))
	}
	return b
}

// beganThinking reports whether the chain of calls that messages end in, if
// any, began with this model's thinking. A budget is refused otherwise.
func (f *messages) beganThinking(messages []*llm.Message) bool {
	var first *llm.Message
	for i, m := range slices.Backward(messages) {
		if m.Role == llm.RoleAssistant && len(m.Calls) == 0 || m.Role == llm.RoleUser && i > 0 && messages[i-1].Role != llm.RoleTool {
			break
		}
		if m.Role == llm.RoleAssistant {
			first = m
		}
	}
	return first == nil || first.Opaque != nil && first.Opaque.Provider == f.client.Origin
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
	for _, block := range f.client.Blocks(m) {
		switch {
		case block.Raw != nil:
			b = append(wire.Comma(b), block.Raw...)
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
	if b = content(b, m); len(b) == empty && m.IsError {
		b = text(b, wire.Nothing)
	}
	return append(b, "]}"...)
}

func content(b []byte, m *llm.Message) []byte {
	for _, a := range wire.Files(m) {
		kind := "document"
		if a.IsImage() {
			kind = "image"
		}
		b = wire.Field(wire.Comma(b), `{"type":`, kind)
		b = wire.Field(b, `,"source":{"type":"base64","media_type":`, a.MediaType)
		b = append(base64.StdEncoding.AppendEncode(append(b, `,"data":"`...), a.Data), `"}}`...)
	}
	return text(b, wire.Text(m))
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
