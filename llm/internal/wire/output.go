package wire

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
)

// Native says how a host holds an answer to a schema.
type Native struct {
	Rules Rules
	// Alone and BesideTools say where that is known to work: in a request with no
	// other tools, and in one with some.
	Alone, BesideTools bool
	// Unseen says that the host makes a grammar of the schema. The model does not
	// see it, and cannot call a tool.
	Unseen bool
}

// Rules are a host's demands on the schema of an answer.
type Rules int

// The rules of the hosts.
const (
	AnySchema       Rules = iota
	OpenAIStrict          // closed objects whose properties are all required, or else a schema that only guides
	AnthropicStrict       // closed objects, few constraints and no recursion
)

// An OutputFormat is the native format of an answer. It is zero if the output
// is plain text or a call.
type OutputFormat struct {
	Name, Description string
	Schema            string // in JSON
	Strict            bool   // the schema meets strict rules
}

// outputFormat decides whether the output of req is native.
func (v *Variant) outputFormat(req *llm.Request) (OutputFormat, []llm.Adaptation) {
	at := slices.IndexFunc(req.Tools, func(t llm.Tool) bool { return t.Name == req.Output.Tool })
	if at < 0 || req.Output.Mode == llm.OutputTool || v.learned[NoNative] {
		return OutputFormat{}, nil
	}
	tool := req.Tools[at]
	native := v.api.Native
	hasOthers := len(req.Tools) > 1

	format := OutputFormat{Name: tool.Name, Description: tool.Description}
	if native.Rules != AnySchema {
		format.Schema, format.Strict = strictSchema(gjson.ParseBytes(tool.Parameters), native.Rules)
	}
	if !format.Strict {
		format.Schema = string(toolSchema(tool.Parameters, v.Set, nil))
	}

	if req.Output.Mode == llm.OutputAuto {
		known := native.BesideTools || native.Alone && !hasOthers
		enforced := format.Strict || native.Rules == AnySchema
		wantsCall := v.Settings.ToolChoice == "required" || v.Settings.ToolChoice == tool.Name
		if !known || !enforced || wantsCall || v.Set[NoNative] {
			return OutputFormat{}, nil
		}
		return format, nil
	}

	switch {
	case v.Set[NoNative]:
		return OutputFormat{}, []llm.Adaptation{v.notice(NoNative, "the output is given by a call, because the model has no native format")}
	case native.Rules == AnthropicStrict && !format.Strict:
		return OutputFormat{}, []llm.Adaptation{v.notice(NoNative, "the output is given by a call, because the native format cannot express its schema")}
	case native.Unseen && hasOthers:
		return format, []llm.Adaptation{v.notice("grammar", "native output may keep the model from calling tools on this server; the output mode auto avoids that")}
	}
	return format, nil
}

// GivesNativeOutput reports whether a session's first request would ask for the
// output of req in the host's own format.
func (c *Client) GivesNativeOutput(req *llm.Request) bool {
	format, _ := c.withTools.outputFormat(req)
	return format.Schema != ""
}
