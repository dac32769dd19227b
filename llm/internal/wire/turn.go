package wire

import (
	"cmp"
	"strconv"

	"github.com/compose/compose/llm"
)

// A Turn is what may differ from one request of a conversation to the next.
type Turn struct {
	Messages []*llm.Message
	// Beside says that the request, such as a summary, will not be continued.
	Beside   bool
	HasTools bool
	// Mode is the tool choice: "", "auto", "none" or "required". It is "" if
	// Tool names the one to call.
	Mode, Tool string
	// MaxTokens is the cap on output, or 0.
	MaxTokens int
	Output    OutputFormat
}

// Forced reports whether the model has to call a tool.
func (t Turn) Forced() bool { return t.Tool != "" || t.Mode == "required" }

// Cap returns the cap on output in JSON, or "" if there is none.
func (t Turn) Cap() string {
	if t.MaxTokens == 0 {
		return ""
	}
	return strconv.Itoa(t.MaxTokens)
}

// capOn returns the cap on output for a request that asks for so many tokens,
// or leaves that to the settings with 0.
func (v *Variant) capOn(asked int) int {
	tokens := cmp.Or(max(asked, 0), v.Settings.MaxTokens)
	if v.outputLimit > 0 {
		return min(tokens, v.outputLimit)
	}
	return tokens
}

// askedChoice returns the tool choice that the request and the settings ask for.
func (v *Variant) askedChoice(req *llm.Request) (mode, tool string) {
	setting := v.Settings.ToolChoice
	switch {
	case req.ToolChoice == llm.NoTool:
		return "none", ""
	case req.ToolChoice != "":
		return "", req.ToolChoice
	case setting == "", setting == "auto", setting == "none", setting == "required":
		return setting, ""
	case req.Messages[len(req.Messages)-1].Role == llm.RoleUser:
		return "", setting
	}
	return "", "" // a tool that is forced on every turn never lets the run end
}

// turn works out the choice, the cap and the format of a request. If the host
// cannot be made to call a tool, unforced is that tool's name or "required".
func (v *Variant) turn(req *llm.Request, h *head) (t Turn, unforced string) {
	t = Turn{Beside: req.Turn < 0, HasTools: h.offered > 0, MaxTokens: v.capOn(req.MaxTokens), Output: h.format}
	if !t.HasTools {
		return t, ""
	}
	t.Mode, t.Tool = v.askedChoice(req)

	// Native output is text, which a forced call would rule out.
	if t.Output.Schema != "" && t.Tool == req.Output.Tool {
		t.Mode = "none"
		t.Tool = ""
	} else if t.Output.Schema != "" && t.Mode == "required" {
		t.Mode = ""
	}

	if t.Tool != "" && v.Set[NoNamedChoice] && h.offered == 1 {
		t.Mode = "required"
		t.Tool = ""
	}
	if v.Set[NoChoice] || t.Forced() && v.Set[NoForcedChoice] || t.Tool != "" && v.Set[NoNamedChoice] {
		if t.Forced() {
			unforced = cmp.Or(t.Tool, t.Mode)
		}
		t.Mode = ""
		t.Tool = ""
	}
	return t, unforced
}
