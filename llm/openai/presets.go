// Package openai speaks OpenAI's chat completions and Responses APIs, and
// knows the ways of the well-known hosts that copy the former.
package openai

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/provider"
)

// A preset is a host of the chat completions API.
type preset struct {
	name, url, urlEnv, keyEnv string
	local                     bool // runs on the user's machine, usually with no key
	ignores                   []string

	path          string // added to a base URL that has none
	keyHeader     string // carries the key in place of Authorization
	seedKey       string // in place of "seed"
	newCap        bool   // wants max_completion_tokens, not max_tokens
	noUsageOption bool   // refuses stream_options
	emptyContent  bool   // wants "", not null, beside calls
	shortIDs      bool   // wants call ids of nine letters or digits
	alternates    bool   // wants the user and the assistant to take turns
	noReasoning   bool   // refuses reasoning in a request
	allReasoning  bool   // wants reasoning_content beside all calls, even another model's
	signedCalls   bool   // wants a thought signature on calls, even another model's
	refuses       []string
	effort        func(level string) map[string]any // in place of reasoning_effort
}

var presets = []preset{
	{name: "openai", url: "https://api.openai.com/v1", urlEnv: "OPENAI_BASE_URL", keyEnv: "OPENAI_API_KEY"},
	{name: "azure", urlEnv: "AZURE_OPENAI_ENDPOINT", keyEnv: "AZURE_OPENAI_API_KEY",
		path: "openai/v1", keyHeader: "Api-Key", newCap: true, ignores: []string{"top_k"}},
	{name: "cerebras", url: "https://api.cerebras.ai/v1", keyEnv: "CEREBRAS_API_KEY",
		newCap: true, noReasoning: true, ignores: []string{"top_k"}},
	{name: "deepseek", url: "https://api.deepseek.com", keyEnv: "DEEPSEEK_API_KEY",
		emptyContent: true, allReasoning: true, effort: deepSeekEffort},
	{name: "gemini", url: "https://generativelanguage.googleapis.com/v1beta/openai", keyEnv: "GEMINI_API_KEY",
		signedCalls: true, ignores: []string{"top_k", "seed", "frequency_penalty"},
		refuses: []string{"additionalProperties", "$schema", "$id", "$comment", "const", "examples",
			"patternProperties", "propertyNames", "exclusiveMinimum", "exclusiveMaximum"}},
	{name: "groq", url: "https://api.groq.com/openai/v1", keyEnv: "GROQ_API_KEY", newCap: true, ignores: []string{"top_k"}},
	{name: "llamacpp", url: "http://127.0.0.1:8080/v1", keyEnv: "LLAMA_API_KEY", local: true,
		path: "v1", emptyContent: true, effort: templateEffort},
	{name: "mistral", url: "https://api.mistral.ai/v1", keyEnv: "MISTRAL_API_KEY", path: "v1", seedKey: "random_seed",
		noUsageOption: true, emptyContent: true, shortIDs: true, alternates: true, ignores: []string{"top_k"}},
	{name: "ollama", url: "http://127.0.0.1:11434/v1", urlEnv: "OLLAMA_BASE_URL", keyEnv: "OLLAMA_API_KEY", local: true,
		path: "v1", emptyContent: true, ignores: []string{"top_k"}},
	{name: "openrouter", url: "https://openrouter.ai/api/v1", keyEnv: "OPENROUTER_API_KEY", effort: nestedEffort},
	{name: "together", url: "https://api.together.ai/v1", keyEnv: "TOGETHER_API_KEY", emptyContent: true},
	{name: "vllm", url: "http://127.0.0.1:8000/v1", keyEnv: "VLLM_API_KEY", local: true,
		path: "v1", emptyContent: true, effort: templateEffort},
	{name: "xai", url: "https://api.x.ai/v1", keyEnv: "XAI_API_KEY", newCap: true, emptyContent: true},
}

func nestedEffort(level string) map[string]any {
	return map[string]any{"reasoning": map[string]string{"effort": level}}
}

func deepSeekEffort(level string) map[string]any {
	if level == "none" {
		return map[string]any{"thinking": map[string]string{"type": "disabled"}}
	}
	return map[string]any{"thinking": map[string]string{"type": "enabled"}, "reasoning_effort": level}
}

// templateEffort is for servers that leave thinking to the chat template.
// Templates name the switch in two ways.
func templateEffort(level string) map[string]any {
	on := level != "none"
	return map[string]any{"chat_template_kwargs": map[string]any{"enable_thinking": on, "thinking": on, "reasoning_effort": level}}
}

// Providers returns "openai", "openai-responses" and the presets of other hosts.
func Providers() []provider.Provider {
	all := []provider.Provider{Responses()}
	for _, p := range presets {
		all = append(all, p.provider())
	}
	return all
}

// Chat returns the provider "openai": the chat completions API, at OpenAI or
// at any server that speaks it. Its models are also an [llm.Embedder] and an
// [llm.Reranker].
func Chat() provider.Provider { return presets[0].provider() }

func (p preset) provider() provider.Provider {
	return provider.Provider{Name: p.name, BaseURL: p.url, BaseURLEnv: p.urlEnv, KeyEnv: p.keyEnv, KeyOptional: p.local, Ignores: p.ignores,
		New: func(c provider.Config) (llm.Model, error) {
			c.BaseURL = cmp.Or(c.BaseURL, p.url)
			return newChat(p.name, p.adjust(&c), c)
		}}
}

// adjust returns the preset with what the address and the model's name give
// away, and completes the address.
func (p preset) adjust(c *provider.Config) preset {
	base, err := url.Parse(c.BaseURL)
	if err != nil {
		return p
	}
	if p.name == "openai" {
		if i := slices.IndexFunc(presets, func(q preset) bool {
			return !q.local && strings.HasPrefix(q.url+"/", "https://"+base.Host+"/")
		}); i >= 0 {
			p = presets[i]
		}
		p.newCap = p.newCap || base.Host == "api.openai.com" || strings.HasSuffix(base.Host, ".azure.com") || reasons(c.Model)
	}
	if p.path != "" && strings.Trim(base.Path, "/") == "" {
		c.BaseURL = base.JoinPath(p.path).String()
	}
	// These templates are as strict wherever they are served.
	name := strings.ToLower(c.Model)
	mistral := strings.Contains(name, "stral") || strings.Contains(name, "xtral")
	p.shortIDs = p.shortIDs || mistral
	p.alternates = p.alternates || mistral || strings.Contains(name, "gemma")
	return p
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
