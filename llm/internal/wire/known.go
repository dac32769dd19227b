package wire

import (
	"slices"
	"strings"

	"github.com/compose/compose/internal/catalog"
)

// This file turns what is known of a model into adaptations. A rule that the
// catalogue lacks holds for a family from a version on, so that later models
// inherit it.

// Since reports whether the model is of a family, at a version or a later one.
func (c *Client) Since(family string, major, minor int) bool {
	m := &c.Known
	return m.Family == family && (m.Major > major || m.Major == major && m.Minor >= minor)
}

// Named reports whether the model's name has one of the parts.
func (c *Client) Named(parts ...string) bool { return containsAny(strings.ToLower(c.Model), parts...) }

// addKnown adds what holds for the model however it is asked.
func (c *Client) addKnown(set Set) {
	m := &c.Known
	for level, accepted := range m.Levels {
		if accepted == catalog.No {
			set.Add(noLevel + level)
		}
	}
	if m.AlwaysThinks == catalog.Yes && m.BetweenTools != catalog.Yes {
		set.Add(noLevel + "none")
	}
	if m.Exact && m.OutputCap > 0 && m.Family == "claude" {
		set.Add(limit(mostOutput, m.OutputCap))
	}
	if m.ForcedChoice == catalog.No {
		set.Add(NoForcedChoice)
	}
	if m.Sampling == catalog.No {
		set.Add(Without("temperature"), Without("top_p"), Without("top_k"))
	}
	// A wrong guess here would hide a file from a model that can read it, while
	// a refusal costs one request.
	trusted := m.Exact || m.Family == "gpt-oss" || m.Family == "deepseek" && !c.Named("vl", "vision", "ocr")
	if trusted && m.Images == catalog.No {
		set.Add(NoImages)
	}
	if trusted && m.PDFs == catalog.No {
		set.Add(NoPDFs)
	}
	c.addFamily(set)
}

func (c *Client) addFamily(set Set) {
	switch c.Known.Family {
	case "claude":
		set.Add(SafeNames, ImageBytes(5_000_000), limit(mostImages, 100))
		if c.Since("claude", 5, 5) || c.Since("claude", 5, 1) && c.Named("fable", "mythos") {
			set.Add(BoundThinking)
		}
		if c.Since("claude", 4, 6) && !c.Since("claude", 4, 7) {
			set.Add(noLevel + "xhigh")
		}
	case "gpt":
		set.Add(Without("top_k"))
		if c.Since("gpt", 5, 0) {
			set.Add(Without("stop"))
		} else if c.Known.Exact {
			set.Add(NoReasoning)
		}
		if c.Since("gpt", 5, 1) {
			set.Add(noLevel + "minimal")
		}
		if !c.Since("gpt", 5, 6) {
			set.Add(noLevel + "max")
		}
	case "o":
		set.Add(Without("top_k"), noLevel+"none", noLevel+"minimal", noLevel+"xhigh", noLevel+"max")
		if c.Since("o", 3, 0) && !c.Named("o3-mini") {
			set.Add(Without("stop"))
		}
	case "gpt-oss":
		set.Add(noLevel+"none", noLevel+"minimal", noLevel+"xhigh", noLevel+"max")
	case "gemini":
		set.Add(Without("presence_penalty"), Without("frequency_penalty"), noLevel+"xhigh", noLevel+"max")
		if c.Named("pro") {
			set.Add(noLevel+"none", noLevel+"minimal")
		}
	case "grok":
		set.Add(Without("stop"), Without("presence_penalty"), Without("frequency_penalty"), noLevel+"minimal", noLevel+"max")
		if c.Since("grok", 4, 3) && !c.Since("grok", 4, 7) {
			set.Add(noLevel + "xhigh")
		}
	}
}

// reasons reports whether the model reasons when it is sent a level, or "".
func (c *Client) reasons(level string) bool {
	if level != "" {
		return level != "none"
	}
	m := &c.Known
	if m.ThinksByDefault != catalog.Unknown {
		return m.ThinksByDefault == catalog.Yes
	}
	ofOpenAI := m.Family == "o" || c.Since("gpt", 5, 0) && !c.Named("gpt-5-chat")
	return ofOpenAI || m.AlwaysThinks == catalog.Yes
}

// addConflicts leaves out the settings that the model refuses beside others.
func (c *Client) addConflicts(set Set) {
	s := &c.Settings
	reasons := c.reasons(set.Level(s.Reasoning))
	if reasons && (c.Known.Family == "o" || c.Since("gpt", 5, 0)) {
		set.Add(Without("temperature"), Without("top_p"), Without("presence_penalty"), Without("frequency_penalty"))
	}
	if c.Known.Family != "claude" {
		return
	}

	if reasons {
		set.Add(Without("top_k"))
	}
	if reasons && s.Temperature != nil && *s.Temperature != 1 {
		set.Add(Without("temperature"))
	}
	if reasons && s.TopP != nil && *s.TopP < 0.95 {
		set.Add(Without("top_p"))
	}
	if c.Since("claude", 4, 1) && s.Temperature != nil && !set[Without("temperature")] {
		set.Add(Without("top_p"))
	}
}

// applyAccepts lets the user's word on attachments replace what is known.
func (c *Client) applyAccepts(set Set) {
	if c.Accepts != nil {
		set[NoImages] = !slices.Contains(c.Accepts, "image")
		set[NoPDFs] = !slices.Contains(c.Accepts, "pdf")
	}
}
