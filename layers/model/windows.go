package model

import "strings"

// windows holds the context window of each family of models, by the start of
// its names; the longest match counts. Where hosts differ it has the smallest.
// docs/providers.md gives its source and date.
var windows = map[string]int{
	"gpt-4o": 128_000, "gpt-4.1": 1_047_576, "gpt-4.5": 128_000, "o3": 200_000, "o4-mini": 200_000, "gpt-oss": 131_072,
	"gpt-5": 400_000, "gpt-5.4": 1_050_000, "gpt-5.4-mini": 400_000, "gpt-5.4-nano": 400_000,
	"gpt-5.5": 1_050_000, "gpt-5.6": 1_050_000, "gpt-6": 1_050_000,

	"claude-": 200_000, "claude-opus-4-7": 1_000_000, "claude-opus-4-8": 1_000_000, "claude-opus-5": 1_000_000,
	"claude-sonnet-5": 1_000_000, "claude-fable-5": 1_000_000, "claude-mythos-5": 1_000_000,

	"gemini-2.5": 1_048_576, "gemini-3": 1_048_576, "gemini-4": 1_048_576,

	"deepseek-chat": 163_840, "deepseek-r1": 163_840, "deepseek-v3": 163_840, "deepseek-v4": 1_000_000,

	"grok-4": 200_000, "grok-4.5": 500_000, "grok-build": 131_072,

	"mistral-large": 128_000, "mistral-medium": 131_072, "mistral-small": 128_000,
	"ministral": 131_072, "codestral": 256_000, "devstral": 262_144,

	"llama-3.1": 131_072, "llama-3.3": 131_072, "kimi-k2": 131_072, "qwen3-32b": 131_072,
}

// knownWindow returns the window of a model, or 0. A gateway's prefix, as in
// anthropic/claude-opus-4.8, does not matter.
func knownWindow(model string) int {
	name := strings.ToLower(model[strings.LastIndex(model, "/")+1:])
	if strings.HasPrefix(name, "claude-") {
		name = strings.ReplaceAll(name, ".", "-")
	}
	for ; name != ""; name = name[:len(name)-1] {
		if window, ok := windows[name]; ok {
			return window
		}
	}
	return 0
}
