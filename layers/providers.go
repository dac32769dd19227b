package layers

import (
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/bedrock"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
)

// providers returns every built-in provider.
func providers() []provider.Provider {
	return append(openai.Providers(), anthropic.Provider(), bedrock.Provider())
}
