// Package openai speaks OpenAI's chat completions and Responses APIs, and
// knows the ways of the well-known hosts that copy the former.
package openai

import (
	"github.com/compose/compose/llm/internal/wire"
	"github.com/compose/compose/llm/provider"
)

// A preset is a host of the chat completions API.
type preset struct {
	name, url, urlEnv, keyEnv string
	local                     bool     // runs on the user's machine, usually with no key
	ignores                   []string // the settings that it has no use for
	needs                     []string // the adaptations that it needs for every model

	path           string // added to a base URL that has none
	keyHeader      string // carries the key in place of Authorization
	seedKey        string // in place of "seed"
	pdfPart        string // the type of part for a PDF, in place of "file"
	mostTools      int
	newCap         bool                              // wants max_completion_tokens, not max_tokens
	plainReasoning bool                              // takes reasoning back only under the key "reasoning"
	marksCache     bool                              // passes cache breakpoints on to Claude
	hasResponses   bool                              // is known to serve the Responses API too
	effort         func(level string) map[string]any // in place of reasoning_effort
}

const mostOpenAITools = 128

var presets = []preset{
	{name: "openai", url: "https://api.openai.com/v1", urlEnv: "OPENAI_BASE_URL", keyEnv: "OPENAI_API_KEY"},
	{name: "azure", urlEnv: "AZURE_OPENAI_ENDPOINT", keyEnv: "AZURE_OPENAI_API_KEY", ignores: []string{"top_k"},
		path: "openai/v1", keyHeader: "Api-Key", newCap: true, mostTools: mostOpenAITools},
	{name: "cerebras", url: "https://api.cerebras.ai/v1", keyEnv: "CEREBRAS_API_KEY", ignores: []string{"top_k"},
		newCap: true, plainReasoning: true, needs: []string{wire.NoPDFs}},
	{name: "deepseek", url: "https://api.deepseek.com", keyEnv: "DEEPSEEK_API_KEY", effort: deepSeekEffort,
		needs: []string{wire.EmptyContent, wire.AllReasoning, wire.NoPDFs, wire.NoNative}},
	{name: "gemini", url: "https://generativelanguage.googleapis.com/v1beta/openai", keyEnv: "GEMINI_API_KEY",
		ignores: []string{"top_k", "seed", "frequency_penalty"}, pdfPart: "image_url",
		needs: []string{wire.SignedCalls, wire.SimpleSchemas, wire.Without("presence_penalty"),
			wire.WithoutLevel("xhigh"), wire.WithoutLevel("max")}},
	{name: "groq", url: "https://api.groq.com/openai/v1", keyEnv: "GROQ_API_KEY", ignores: []string{"top_k"},
		newCap: true, mostTools: mostOpenAITools, needs: []string{wire.NoPDFs, wire.ImageBytes(4_000_000)}},
	{name: "llamacpp", url: "http://127.0.0.1:8080/v1", keyEnv: "LLAMA_API_KEY", local: true,
		path: "v1", effort: templateEffort, needs: []string{wire.EmptyContent, wire.NoPDFs}},
	{name: "lmstudio", url: "http://127.0.0.1:1234/v1", keyEnv: "LM_API_TOKEN", local: true,
		path: "v1", needs: []string{wire.EmptyContent, wire.NoPDFs, wire.NoNamedChoice}},
	{name: "mistral", url: "https://api.mistral.ai/v1", keyEnv: "MISTRAL_API_KEY", ignores: []string{"top_k"},
		path: "v1", seedKey: "random_seed", pdfPart: "document_url",
		needs: []string{wire.Without("stream_options"), wire.EmptyContent, wire.ShortIDs, wire.Alternate}},
	{name: "ollama", url: "http://127.0.0.1:11434/v1", urlEnv: "OLLAMA_BASE_URL", keyEnv: "OLLAMA_API_KEY", local: true,
		path: "v1", ignores: []string{"top_k"}, needs: []string{wire.EmptyContent, wire.NoPDFs}},
	{name: "openrouter", url: "https://openrouter.ai/api/v1", keyEnv: "OPENROUTER_API_KEY", marksCache: true, effort: nestedEffort},
	{name: "together", url: "https://api.together.ai/v1", keyEnv: "TOGETHER_API_KEY", needs: []string{wire.EmptyContent, wire.NoPDFs}},
	{name: "vllm", url: "http://127.0.0.1:8000/v1", keyEnv: "VLLM_API_KEY", local: true,
		path: "v1", effort: templateEffort, needs: []string{wire.EmptyContent, wire.NoPDFs}},
	{name: "xai", url: "https://api.x.ai/v1", keyEnv: "XAI_API_KEY", newCap: true, needs: []string{wire.EmptyContent, wire.NoPDFs}},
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
	return provider.Provider{
		Name: p.name, BaseURL: p.url, BaseURLEnv: p.urlEnv, KeyEnv: p.keyEnv, KeyOptional: p.local, Ignores: p.ignores,
		New: p.newModel,
	}
}
