package anthropic

import (
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/internal/catalog"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
)

// A model that binds its thinking refuses a block once anything before it has
// changed, unless it is asked to drop such blocks.
const (
	bindingBeta = "thinking-binding-controls-2026-08-01"
	dropStale   = `,"block_binding":{"prefix_mismatch_behavior":"drop_block"}`
)

const leastBudget = 1024

var budgets = map[string]int{"minimal": leastBudget, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32768}

// thinking is how a variant asks for thinking, and sends it back.
type thinking struct {
	off    string // the value of "thinking" that switches it off, if that is asked for
	budget int    // the tokens for thinking, for a model that takes a number
	effort string // the effort, for a model that decides by itself

	replays    bool // earlier thinking is sent back
	dropsStale bool // and the host is asked to drop what has gone stale
}

func thinkingOf(v *wire.Variant) thinking {
	var t thinking
	level := v.Settings.Reasoning
	switch {
	case level == "none" && v.Set[wire.BetweenTools]:
		t.off = `{"type":"between_tools"}`
	case level == "none":
		t.off = `{"type":"disabled"}`
	case byEffort(v.Client, v.Set):
		t.effort = level
	default:
		t.budget = budgets[level]
	}

	_, usersOwn := v.ExtraBody["thinking"]
	canAsk := t.off == "" && !usersOwn && !v.Set[wire.NoBinding] && !v.Set[wire.NoReasoning]
	t.dropsStale = v.Set[wire.BoundThinking] && canAsk
	t.replays = !v.Set[wire.BoundThinking] || canAsk
	return t
}

// byEffort reports whether thinking is asked for by effort and not by budget. A
// refusal of either way leads to the other.
func byEffort(c *wire.Client, set wire.Set) bool {
	if set[wire.AdaptiveThinking] != set[wire.BudgetThinking] {
		return set[wire.AdaptiveThinking]
	}
	return adaptive(c.Known, c.Model)
}

// adaptive reports whether a model takes an effort in place of a budget, as
// Claude does from 4.6 on.
func adaptive(m catalog.Model, name string) bool {
	if m.Family != "claude" {
		return strings.Contains(name, "claude-") // with no version, it is likely to be new
	}
	return m.Major == 0 || m.Major > 4 || m.Major == 4 && m.Minor >= 6
}

// thinkingFor returns the JSON of a request's "thinking", and its effort.
// Either may be empty.
func (f *messages) thinkingFor(turn wire.Turn) (value, effort string) {
	end := "}"
	if f.dropsStale {
		end = dropStale + "}"
	}
	switch {
	case turn.Forced() && !f.dropsStale && f.off == "": // the API does not think before a forced call
		return "", ""
	case f.off != "":
		return f.off, ""
	case f.effort != "" && !f.variant.Set[wire.NoSummary]:
		return `{"type":"adaptive","display":"summarized"` + end, f.effort
	case f.effort != "", f.dropsStale && f.budget == 0:
		return `{"type":"adaptive"` + end, f.effort
	case f.budget > 0 && !turn.Forced() && turn.MaxTokens > leastBudget && f.beganThinking(turn.Messages):
		budget := max(leastBudget, min(f.budget, turn.MaxTokens*3/4))
		return fmt.Sprintf(`{"type":"enabled","budget_tokens":%d%s`, budget, end), ""
	}
	return "", ""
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
	return first == nil || f.replays && first.Opaque != nil && first.Opaque.Provider == f.variant.Origin
}
