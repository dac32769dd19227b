package catalog

import (
	"net/url"
	"strings"
)

// ProviderAt returns the provider whose own service is at an address, or "" for
// any other. The catalogue's prices hold only there.
//
// Azure is never the answer. Its address is the user's own resource, where a
// model's name is that of a deployment and the price depends on its type.
func ProviderAt(address string) string {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return ""
	}
	host := strings.ToLower(base.Host)
	switch host {
	case "api.anthropic.com":
		return "anthropic"
	case "api.cerebras.ai":
		return "cerebras"
	case "api.deepseek.com":
		return "deepseek"
	case "generativelanguage.googleapis.com":
		return "gemini"
	case "api.groq.com":
		return "groq"
	case "api.mistral.ai":
		return "mistral"
	case "api.openai.com":
		return "openai"
	case "openrouter.ai":
		return "openrouter"
	case "api.together.ai", "api.together.xyz":
		return "together"
	case "api.x.ai":
		return "xai"
	}

	service, rest, _ := strings.Cut(host, ".")
	region, domain, _ := strings.Cut(rest, ".")
	if strings.HasPrefix(region, "us-gov") { // it has prices of its own
		return ""
	}
	if service == "bedrock-mantle" && domain == "api.aws" || service == "bedrock-runtime" && domain == "amazonaws.com" {
		return "bedrock"
	}
	return ""
}
