package wire

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/compose/compose/llm"
)

// A head is the encoded start of a request. It is immutable.
type head struct {
	// What it was made from.
	system string
	tools  []llm.Tool
	output llm.Output

	bytes   []byte
	offered int                  // the number of tools in it
	renamed map[string]*renaming // by the tool's name, for those that need one
	format  OutputFormat
	preface string // the system prompt, if it has to start the first message
	notices []llm.Adaptation
}

func (h *head) fits(req *llm.Request) bool {
	return h != nil && h.system == req.System && h.output == req.Output && slices.EqualFunc(h.tools, req.Tools, sameTool)
}

func sameTool(a, b llm.Tool) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Parameters, b.Parameters)
}

// changesMessages reports whether the messages after h depend on it.
func (h *head) changesMessages() bool { return h != nil && (h.preface != "" || len(h.renamed) > 0) }

// MostTools returns how many tools a request may have, or 0 if no limit is known.
func (c *Client) MostTools() int { return c.withTools.api.MostTools }

// headFor returns the head of req, which it encodes unless it is the latest.
func (v *Variant) headFor(req *llm.Request) (*head, error) {
	latest := v.head.Load()
	if latest.fits(req) {
		return latest, nil
	}

	h := &head{system: req.System, tools: slices.Clone(req.Tools), output: req.Output, renamed: map[string]*renaming{}}
	h.format, h.notices = v.outputFormat(req)
	var offered []llm.Tool
	for _, tool := range req.Tools {
		if h.format.Schema != "" && tool.Name == req.Output.Tool {
			continue
		}
		var names *renaming
		if v.Set[SafeNames] {
			names = newRenaming(tool.Parameters)
		}
		if names != nil {
			h.renamed[tool.Name] = names
		}
		tool.Parameters = toolSchema(tool.Parameters, v.Set, names)
		offered = append(offered, tool)
	}
	h.offered = len(offered)
	most := v.api.MostTools
	if most > 0 && h.offered > most {
		return nil, &llm.Error{Code: llm.CodeModelError, Reason: "too_many_tools", Message: fmt.Sprintf(
			"the request has %d tools, and the host takes at most %d; offer fewer, or give some to a sub-agent", h.offered, most)}
	}

	system := req.System
	if h.format.Schema != "" && v.api.Native.Unseen {
		system = joinText(system, "Give your final answer as JSON that fits this schema:\n"+h.format.Schema)
	}
	if v.Set[SystemAsUser] {
		h.preface = system
		system = ""
	}
	h.bytes = v.api.Format.Head(slices.Clip(v.fixed), system, offered)
	v.head.Store(h)
	return h, nil
}

// joinText joins two paragraphs, of which either may be empty.
func joinText(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "\n\n" + b
}
