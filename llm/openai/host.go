package openai

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/compose/compose/internal/catalog"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
	"github.com/compose/compose/llm/provider"
)

func (p preset) newModel(c provider.Config) (llm.Model, error) {
	c.BaseURL = cmp.Or(c.BaseURL, p.url)
	host := p.adjust(&c)
	headers := bearer(c.APIKey)
	if host.keyHeader != "" {
		headers = map[string]string{host.keyHeader: c.APIKey}
	}
	return newModel(c, wire.Adapter{
		Provider: p.name,
		Catalog:  host.name,
		Headers:  headers,
		Ignores:  p.ignores,
		Adapt:    host.adapt,
		API: func(v *wire.Variant) wire.API {
			if v.Set[wire.UseResponses] && !v.Set[wire.UseChat] {
				return responsesAPI(v)
			}
			return chatAPI(p.name, host, v)
		},
	})
}

func newModel(c provider.Config, adapter wire.Adapter) (llm.Model, error) {
	client, err := wire.NewClient(c, adapter)
	if err != nil {
		return nil, err
	}
	return model{client}, nil
}

// adjust returns the preset with what the address and the model's name give
// away, and completes the address.
func (p preset) adjust(c *provider.Config) preset {
	base, err := url.Parse(c.BaseURL)
	if err != nil {
		return p
	}
	atOpenAI := base.Host == "api.openai.com" || strings.HasSuffix(base.Host, ".api.openai.com")
	atAzure := hasSuffix(base.Host, ".azure.com", ".azure.us", ".azure.cn", ".microsoft.com")
	atAmazon := strings.HasPrefix(base.Host, "bedrock-") && hasSuffix(base.Host, ".amazonaws.com", ".api.aws")

	if p.name == "openai" {
		at := slices.IndexFunc(presets, func(q preset) bool { return !q.local && strings.HasPrefix(q.url+"/", "https://"+base.Host+"/") })
		if at >= 0 {
			p = presets[at]
		}
		p.newCap = p.newCap || atOpenAI || atAzure || atAmazon || reasons(c.Model)
	}
	if p.path != "" && strings.Trim(base.Path, "/") == "" {
		c.BaseURL = base.JoinPath(p.path).String()
		base.Path = p.path
	}
	if atOpenAI {
		p.mostTools = mostOpenAITools
	}
	if atAmazon {
		p.name = "bedrock"
	}
	// The address of one deployment at Azure serves only chat completions.
	p.hasResponses = atOpenAI || (atAzure || atAmazon) && strings.HasSuffix(strings.TrimRight(base.Path, "/"), "openai/v1")
	return p
}

func hasSuffix(s string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}

// adapt chooses between the two APIs, and adds what the host needs in that one.
func (p preset) adapt(c *wire.Client, known, learned wire.Set, withTools bool) {
	level := known.Level(c.Settings.Reasoning)
	if p.hasResponses && needsResponses(c, level, withTools) {
		known.Add(wire.UseResponses)
	}
	if (known[wire.UseResponses] || learned[wire.UseResponses]) && !learned[wire.UseChat] {
		for _, setting := range chatOnlySettings {
			known.Add(wire.Without(setting))
		}
		return
	}

	known.Add(p.needs...)
	for _, setting := range p.ignores {
		known.Add(wire.Without(setting))
	}
	if p.name == "azure" {
		known.Add(wire.NoPDFs)
	}
	if p.name == "openrouter" {
		known[wire.NoPDFs] = false // it reads a PDF for any model
	} else if c.Known.Family == "gpt" {
		known.Add(wire.WithoutLevel("max"))
	}
	if p.hasResponses {
		known.Add(wire.Without("top_k"))
	}
	// These templates are as strict wherever they are served.
	if c.Named("stral", "xtral") {
		known.Add(wire.ShortIDs, wire.Alternate)
	}
	if c.Named("gemma") {
		known.Add(wire.Alternate)
	}
	thinksByDefault := c.Since("deepseek", 4, 0) || c.Named("flash", "reasoner")
	if p.name == "deepseek" && level != "none" && (level != "" || thinksByDefault) {
		known.Add(wire.NoForcedChoice)
	}
}

// needsResponses reports whether chat completions would refuse a request.
func needsResponses(c *wire.Client, level string, withTools bool) bool {
	if c.Known.ResponsesOnly == catalog.Yes {
		return true
	}
	if !withTools || level == "none" {
		return false
	}
	return c.Known.ToolsNeedResponses == catalog.Yes || c.Since("gpt", 5, 6) || c.Since("gpt", 5, 4) && level != ""
}

// native says what is known of the host's response format for a model.
func (p preset) native(v *wire.Variant) wire.Native {
	listed := v.Known.NativeSchema == catalog.Yes
	switch {
	case p.local:
		// Ollama's cloud ignores the schema, and a grammar breaks gpt-oss's own format.
		return wire.Native{Rules: wire.AnySchema, Alone: !v.Named("cloud", "gpt-oss"), Unseen: true}
	case p.name == "gemini":
		return wire.Native{Rules: wire.AnySchema, Alone: listed}
	case (p.name == "openai" || p.name == "azure") && (v.Known.Family == "gpt" || v.Known.Family == "o"):
		return wire.Native{Rules: wire.OpenAIStrict, BesideTools: listed}
	}
	return wire.Native{Rules: wire.OpenAIStrict, Alone: listed && v.Known.Exact}
}

// reasons reports whether model is one of OpenAI's that reason: o1 and gpt-5
// and their successors.
func reasons(model string) bool {
	if version, ok := strings.CutPrefix(model, "gpt-"); ok {
		return version >= "5" && version < ":"
	}
	return model >= "o1" && model < "o:"
}

func bearer(key string) map[string]string {
	if key == "" {
		return nil
	}
	return map[string]string{"Authorization": "Bearer " + key}
}
