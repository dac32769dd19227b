// Package bedrock reaches Amazon Bedrock with an API key. Claude is served
// there in Anthropic's Messages API, and other models in OpenAI's APIs.
package bedrock

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
)

// Provider returns the provider "bedrock". Its base URL is the bare host, by
// default that of bedrock-runtime in the region AWS_REGION or AWS_DEFAULT_REGION.
func Provider() provider.Provider {
	return provider.Provider{
		Name:           "bedrock",
		BaseURLEnv:     "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
		BaseURLFromEnv: locate,
		KeyEnv:         "AWS_BEARER_TOKEN_BEDROCK",
		New:            newModel,
	}
}

// locate has no default region, because the region decides where data goes.
func locate(getenv func(string) string) string {
	region := cmp.Or(getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION"))
	if !regexp.MustCompile(`^[a-z0-9-]+$`).MatchString(region) {
		return ""
	}
	return "https://bedrock-runtime." + region + ".amazonaws.com"
}

func newModel(c provider.Config) (llm.Model, error) {
	base, err := url.Parse(strings.TrimSpace(c.BaseURL))
	if err != nil || base.Host == "" {
		// The adapters would fall back on their own vendors' addresses.
		return nil, errNoAddress
	}

	adapter := openai.Chat()
	path := "openai/v1"
	if strings.Contains(c.Model, "claude") {
		adapter = anthropic.Provider()
		path = "anthropic"
	} else if strings.HasPrefix(base.Host, "bedrock-mantle.") && !isHostedGPT(c.Model) {
		path = "v1"
	}
	if strings.Trim(base.Path, "/") == "" {
		c.BaseURL = base.JoinPath(path).String()
	}
	return adapter.New(c)
}

var errNoAddress = errors.New("the base URL must start with http:// or https:// and name a host")

func isHostedGPT(model string) bool {
	return strings.Contains(model, "gpt-") && !strings.Contains(model, "gpt-oss")
}
