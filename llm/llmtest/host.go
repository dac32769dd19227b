package llmtest

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// The rules of this package are written from the vendors' SDKs and recorded answers. They share nothing with the
// adapters or the catalogue of models, so that a mistake there fails a test.

// A host is one provider's API, with the rules that it adds to those of all providers.
type host struct {
	name   string
	domain string // how its address ends
	prefix string // what its paths start with, if not one of commonPrefixes
	rules  []rule
	// reasoningKey is where its chat messages have their reasoning, if not in reasoning_content.
	reasoningKey string
	// failure writes the body of an error, if that is not the dialect's own.
	failure func(*refusal) any
}

// A rule returns what is wrong with a request, or nil.
type rule func(*exchange) *refusal

var (
	commonPrefixes = []string{"/v1", "/openai/v1", "/anthropic/v1"}

	openAIRules = []rule{
		openAIEndpoint, openAITools, openAIEffort, openAISettings, openAISummary, openAIFormat, openAIFiles, reasoningItems,
	}
	claudeRules = []rule{
		claudeThinking, claudeEffort, claudeSampling, claudeToolChoice, claudeSchemas, claudeFormat, claudeImages, boundThinking,
	}
)

var hosts = []host{
	{name: "openai", domain: "api.openai.com", rules: openAIRules},
	{name: "azure", domain: ".azure.com", rules: append([]rule{azureFiles}, openAIRules...)},
	{name: "anthropic", domain: "api.anthropic.com", rules: claudeRules},
	{name: "cerebras", domain: "api.cerebras.ai", rules: []rule{cerebras, openWeights}, reasoningKey: "reasoning", failure: flatFailure},
	{name: "deepseek", domain: "api.deepseek.com", rules: []rule{deepSeek}},
	{name: "gemini", domain: "generativelanguage.googleapis.com", prefix: "/v1beta/openai",
		rules: []rule{geminiSettings, geminiSchemas, geminiMessages}, failure: googleFailure},
	{name: "groq", domain: "api.groq.com", rules: []rule{groq, openWeights}, reasoningKey: "reasoning"},
	{name: "mistral", domain: "api.mistral.ai", rules: []rule{mistralSettings, mistralMessages}, reasoningKey: "content", failure: mistralFailure},
	{name: "openrouter", domain: "openrouter.ai", prefix: "/api/v1", reasoningKey: "reasoning"},
	{name: "vllm", rules: []rule{openWeights}},
	{name: "xai", domain: "api.x.ai", rules: []rule{xAI}, failure: xAIFailure},
	{name: "bedrock", domain: ".amazonaws.com", rules: []rule{bedrock}},
	{name: "bedrock", domain: ".api.aws", rules: []rule{bedrock}},
}

// hostNamed returns the host of a provider. One that has no rules of its own gets none.
func hostNamed(provider string) host {
	provider = strings.TrimSuffix(provider, "-responses")
	for _, h := range hosts {
		if h.name == provider {
			return h
		}
	}
	return host{name: provider}
}

// hostAt returns the host of an address, or the zero host.
func hostAt(address string) host {
	for _, h := range hosts {
		if h.domain != "" && strings.HasSuffix(address, h.domain) {
			return h
		}
	}
	return host{}
}

// serves reports whether the host has its endpoints under a path.
func (h host) serves(prefix string) bool {
	switch {
	case prefix == "":
		return h.name == "deepseek"
	case strings.HasPrefix(prefix, "/openai/deployments/"):
		return h.name == "azure"
	}
	return prefix == h.prefix || slices.Contains(commonPrefixes, prefix)
}

// An exchange is a request, with the provider and the model that the server
// imitates in answering it.
type exchange struct {
	*Request
	dialect dialect
	body    gjson.Result
	host    host
	// guessed says that no host was given, so only the model's name could imply one.
	guessed bool
	// model is the name of the model to behave as, without a vendor or a region before it.
	model string
	// version is the number in that name, such as 5.6 or 4.7, or zero.
	version float64
}

var (
	namePrefix    = regexp.MustCompile(`^(.*/|ft:|([a-z-]+\.)+)`)
	dottedVersion = regexp.MustCompile(`^(?:gpt|gemini)-(\d)(?:\.(\d))?`)
	claudeVersion = regexp.MustCompile(`^claude-(?:[a-z]+-)?(\d)(?:[.-](\d)\b)?`)
)

// identify settles which model answers: the given one, or else the one that the request names.
func (x *exchange) identify(model string) {
	x.model = namePrefix.ReplaceAllString(strings.ToLower(cmp.Or(model, x.Model)), "")
	for _, pattern := range []*regexp.Regexp{dottedVersion, claudeVersion} {
		if found := pattern.FindStringSubmatch(x.model); found != nil {
			x.version, _ = strconv.ParseFloat(found[1]+"."+found[2], 64)
		}
	}
	if x.is("claude-mythos-preview") {
		x.version = 5
	}
	if x.host.name != "" {
		return
	}
	// Other names are served by many hosts, each with rules of its own.
	x.guessed = true
	switch {
	case x.is("gpt-") && x.version >= 5 && x.dialect != (messages{}):
		x.host = hostNamed("openai")
	case x.is("claude-") && x.version >= 4.5 && x.dialect == (messages{}):
		x.host = hostNamed("anthropic")
	}
}

// is reports whether the model's name starts with one of the prefixes.
func (x *exchange) is(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(x.model, prefix) })
}

// named reports whether the model's name contains one of the words.
func (x *exchange) named(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(x.model, word) })
}

// sent returns the first of the keys for which the body has a value, or "".
func (x *exchange) sent(keys ...string) string {
	for _, key := range keys {
		if x.body.Get(key).Type != gjson.Null {
			return key
		}
	}
	return ""
}

// forced reports whether the request demands a call.
func (x *exchange) forced() bool {
	return x.ToolChoice == "required" || slices.Contains(x.ToolNames(), x.ToolChoice)
}

// apply returns the first refusal of the rules.
func (x *exchange) apply(rules ...rule) *refusal {
	for _, check := range rules {
		if refused := check(x); refused != nil {
			return refused
		}
	}
	return nil
}

// inputLimit refuses more input than the model takes, where that is well known.
func inputLimit(x *exchange) *refusal {
	var limit int
	switch {
	case x.host.name == "":
		return nil
	case x.is("gpt-6"):
		limit = 922_000
	case x.is("gpt-5.1", "gpt-5.2"):
		limit = 272_000
	case x.is("claude-") && x.version >= 4.6, x.is("grok-4.3"):
		limit = 1_000_000
	case x.is("mistral-large-latest", "mistral-large-4"):
		limit = 1 << 20
	}
	switch {
	case limit == 0 || x.Tokens <= limit:
		return nil
	case x.dialect == messages{}:
		return refuse("prompt is too long: %d tokens > %d maximum", x.Tokens, limit)
	}
	return refuse("Input tokens exceed the configured limit of %d tokens. Your messages resulted in %d tokens. "+
		"Please reduce the length of the messages.", limit, x.Tokens).at("messages", "context_length_exceeded")
}

// bedrock holds a request to the rules of the model's maker.
func bedrock(x *exchange) *refusal {
	switch {
	case x.is("claude-") && x.dialect == (messages{}):
		return x.apply(claudeRules...)
	case x.is("gpt-oss"):
		return openWeights(x)
	case x.is("gpt-"):
		return x.apply(openAIRules...)
	case x.is("claude-"):
		return refuse("The model '%s' does not support this API", x.Model).withStatus(http.StatusNotFound)
	}
	return nil
}
