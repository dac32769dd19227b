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
	if m.Exact && m.Provider == "mistral" {
		c.addAtMistral(set)
	}
	ofOpenAI := m.Family == "gpt" || m.Family == "o"
	if ofOpenAI && set[NoImages] { // it reads a PDF's pages as images
		set.Add(NoPDFs)
	}
}

// withoutLevelsBut rules out every level of reasoning but the given ones.
func (s Set) withoutLevelsBut(taken ...string) {
	for _, level := range levels {
		if !slices.Contains(taken, level) {
			s.Add(noLevel + level)
		}
	}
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
		c.addGPT(set)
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
		c.addGrok(set)
	case "gemma":
		if c.Known.Exact && c.Known.Provider == "gemini" && c.Since("gemma", 4, 0) {
			set.withoutLevelsBut("none", "minimal", "high")
		}
	}
}

func (c *Client) addGPT(set Set) {
	m := &c.Known
	set.Add(Without("top_k"))
	if !c.Since("gpt", 5, 0) {
		textOnly := m.Name == "gpt-4" || c.Named("gpt-3", "gpt-4-0", "gpt-4-1", "gpt-4-32k", "audio")
		if m.Exact && textOnly && m.Images != catalog.Yes {
			set.Add(NoImages)
		}
		if m.Exact {
			set.Add(NoReasoning)
		}
		return
	}

	set.Add(Without("stop"))
	if c.Since("gpt", 5, 1) {
		set.Add(noLevel + "minimal")
	}
	if !c.Since("gpt", 5, 2) && !c.Named("codex-max") {
		set.Add(noLevel + "xhigh")
	}
	if !c.Since("gpt", 5, 6) {
		set.Add(noLevel + "max")
	}
	if !m.Exact { // a deployment's name may have any word in it
		return
	}
	switch {
	case c.Named("gpt-5-chat", "gpt-5-search"):
		set.Add(NoReasoning)
	case c.Named("-chat"):
		set.withoutLevelsBut("medium")
	case c.Named("-pro"):
		set.Add(noLevel+"none", noLevel+"low")
	case c.Named("gpt-5.1-codex-max"):
		set.Add(noLevel + "none")
	case c.Named("gpt-5-codex", "gpt-5.1-codex"):
		set.withoutLevelsBut("low", "medium", "high")
	}
}

func (c *Client) addGrok(set Set) {
	set.Add(Without("stop"), Without("presence_penalty"), Without("frequency_penalty"), noLevel+"minimal", noLevel+"max")
	switch {
	case c.Named("multi-agent"):
		set.Add(noLevel + "none")
	case c.Named("grok-4.20", "grok-code", "grok-build-0"): // whether they reason or not, they take no level
		set.Add(NoReasoning)
	case c.Since("grok", 4, 7):
		set.Add(noLevel + "none")
	case c.Since("grok", 4, 5), c.Named("grok-build"):
		set.Add(noLevel+"none", noLevel+"xhigh")
	case c.Since("grok", 4, 3):
		set.Add(noLevel + "xhigh")
	}
}

// addAtMistral is for the models that Mistral serves. It refuses a level and an
// image that a model has no use for, and the catalogue is silent on those.
func (c *Client) addAtMistral(set Set) {
	m := &c.Known
	switch {
	case c.Named("glm") && len(m.Levels) == 0:
		set.withoutLevelsBut("low", "high", "max")
	case c.Named("deepseek") && len(m.Levels) == 0:
		set.Add(noLevel+"minimal", noLevel+"medium")
	case m.Reasoning != catalog.Yes:
		set.Add(NoReasoning)
	}
	textOnly := c.Named("codestral", "mistral-code-latest", "mistral-code-fim", "voxtral", "nemo", "tiny", "glm")
	if textOnly && m.Images != catalog.Yes {
		set.Add(NoImages)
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
	ofOpenAI := m.Family == "o" || c.Since("gpt", 5, 0) && !c.Named("gpt-5-chat", "gpt-5-search")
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

// applyAccepts lets the user's word on attachments replace what is known, and
// what a session has learned.
func (c *Client) applyAccepts(set Set) {
	if c.Accepts != nil {
		set[NoImages] = !slices.Contains(c.Accepts, "image")
		set[NoPDFs] = !slices.Contains(c.Accepts, "pdf")
	}
}
