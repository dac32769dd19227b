// Package catalog knows the models of the well-known providers: their windows,
// their prices, what they accept and when they retire.
//
// The data is models.tsv, which scripts/catalog/update.py derives from
// LiteLLM's table of models. It is searched as text, so the package does
// nothing at start and a lookup decodes only the lines that it uses.
package catalog

import (
	"iter"
	"slices"

	"github.com/shopspring/decimal"
)

// A Fact is something that a model is known to do, known not to do, or neither.
type Fact int8

// The values of a Fact.
const (
	Unknown Fact = iota
	Yes
	No
)

// A Kind is what a model is for.
type Kind string

// The kinds of models.
const (
	Chat      Kind = "chat"
	Embedding Kind = "embedding"
	Rerank    Kind = "rerank"
)

// A Model is what the catalogue knows of one model. A number that is not known
// is 0.
type Model struct {
	// Provider and Name are those of the catalogue's entry. If Exact is false,
	// that is the relative that the model takes after, and Prices, Retires and
	// Successor are empty.
	Provider string
	Name     string
	Exact    bool
	Kind     Kind

	// Family, Major and Minor are read from the name that was looked up:
	// "claude", 4 and 6 for us.anthropic.claude-opus-4-6-v1.
	Family string
	Major  int
	Minor  int

	InputWindow int // the most tokens of a request
	OutputCap   int // the most tokens of an answer

	// Prices has the base price first, then the tiers for longer input in
	// rising order. It is empty if the price is not known.
	Prices []Price

	Images       Fact
	PDFs         Fact // as files; the host's protocol must take them too
	Tools        Fact
	ForcedChoice Fact // a tool choice of "required" or of one tool
	Sampling     Fact // No if temperature, top_p and top_k are refused however it reasons
	NativeSchema Fact // a JSON schema for the answer, enforced by the provider

	Reasoning        Fact
	Levels           map[string]Fact // by the values of settings.reasoning
	AdaptiveThinking Fact            // Anthropic's thinking type "adaptive"
	BetweenTools     Fact            // Anthropic's thinking type "between_tools"
	ThinksByDefault  Fact            // when no level is sent
	AlwaysThinks     Fact            // thinking cannot be switched off

	ResponsesOnly      Fact // it is not served over chat completions
	ToolsNeedResponses Fact // chat completions refuse tools, even with no level set

	Retires   string // YYYY-MM-DD, or "" if no date is announced
	Successor string
}

// A Price is what a million tokens cost in US dollars, in a request with more
// than Above tokens of input. Where the provider has no separate price for
// its cache, CachedInput and CacheWrite equal Input.
type Price struct {
	Above       int
	Input       decimal.Decimal
	CachedInput decimal.Decimal
	CacheWrite  decimal.Decimal
	Output      decimal.Decimal
}

// makers are the providers that serve their own models. Their entries are the
// most complete.
var makers = []string{"anthropic", "deepseek", "gemini", "mistral", "openai", "xai"}

// Lookup returns what is known of a model at a provider, which is named as in
// a spec. A name that the provider's list lacks takes after the nearest of its
// family at any provider. A name of no known family is not found.
func Lookup(provider, name string) (Model, bool) {
	provider = listOf(provider)
	asked := parseName(name)

	line, exact := findLine(provider, name)
	if !exact {
		line = nearest(provider, asked)
	}
	if line == "" {
		return Model{}, false
	}

	m := decode(line)
	if !slices.Contains(makers, m.Provider) {
		m.completeFromMaker()
	}
	m.Exact = exact
	m.Family = asked.family
	m.Major = asked.major
	m.Minor = asked.minor
	if !exact {
		m.Prices = nil
		m.Retires = ""
		m.Successor = ""
	}
	return m, true
}

// Models yields the models that the catalogue lists for a provider, by name.
func Models(provider string) iter.Seq[Model] {
	provider = listOf(provider)
	return func(yield func(Model) bool) {
		for line := range lines() {
			listed, name, _ := splitKey(line)
			if listed != provider {
				continue
			}
			m, _ := Lookup(provider, name)
			if !yield(m) {
				return
			}
		}
	}
}

// listOf returns the provider under which a provider's models are listed.
func listOf(provider string) string {
	if provider == "openai-responses" {
		return "openai"
	}
	return provider
}

// completeFromMaker fills in what a reseller's entry leaves out and the maker's
// entry for the same model states.
func (m *Model) completeFromMaker() {
	own := parseName(m.Name)
	line := nearest("", own)
	provider, name, _ := splitKey(line)
	if !slices.Contains(makers, provider) || !own.sameModel(parseName(name)) {
		return
	}

	original := decode(line)
	stated := original.facts()
	for i, f := range m.facts() {
		// Which protocol serves a model is up to each host.
		if *f.value == Unknown && !f.ofHost {
			*f.value = *stated[i].value
		}
	}
	if len(m.Levels) == 0 {
		m.Levels = original.Levels
	}
}
