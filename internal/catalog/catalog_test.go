package catalog

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"
)

func TestAListedModelHasItsFacts(t *testing.T) {
	usd := decimal.RequireFromString
	want := Model{
		Provider: "openai", Name: "gpt-5.4", Exact: true, Kind: Chat, Family: "gpt", Major: 5, Minor: 4,
		InputWindow: 1_050_000, OutputCap: 128_000,
		Prices: []Price{
			{Input: usd("2.5"), CachedInput: usd("0.25"), CacheWrite: usd("2.5"), Output: usd("15")},
			{Above: 272_000, Input: usd("5"), CachedInput: usd("0.5"), CacheWrite: usd("5"), Output: usd("22.5")},
		},
		Images: Yes, PDFs: Yes, Tools: Yes, NativeSchema: Yes, Reasoning: Yes, ThinksByDefault: No,
		Levels: map[string]Fact{"none": Yes, "minimal": No, "xhigh": Yes},
	}
	for _, provider := range []string{"openai", "openai-responses"} {
		got, _ := Lookup(provider, "gpt-5.4")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", provider, diff)
		}
	}
}

func TestAnUnlistedNameTakesAfterItsNearestRelative(t *testing.T) {
	for _, test := range []struct{ provider, name, want string }{
		{"openai", "gpt-7", "openai gpt-6.2-astra"},
		{"openai", "gpt-7-mini", "openai gpt-6.2-astra"},
		{"openai", "gpt-7-luna", "openai gpt-6-luna"},
		{"openai", "gpt-6-luna-2027-02-01", "openai gpt-6-luna"},
		{"openai", "GPT-4o", "openai gpt-4o"},
		{"openai", "ft:gpt-4o-mini-2024-07-18:acme::9x", "openai gpt-4o-mini"},
		{"openai", "o5-mini", "openai o4-mini"},
		{"openai", "text-embedding-4-large", "openai text-embedding-3-large"},
		{"openai", "claude-sonnet-4-6", "anthropic claude-sonnet-4-6"},
		{"azure", "prod-gpt-5.1", "azure gpt-5.1"},
		{"anthropic", "claude-opus-6", "anthropic claude-opus-5-5"},
		{"anthropic", "claude-fable-6", "anthropic claude-fable-5-2"},
		{"anthropic", "claude-opus-4-9", "anthropic claude-opus-4-8"},
		{"anthropic", "claude-opus-5-20261001", "anthropic claude-opus-5"},
		{"anthropic", "claude-opus-latest", "anthropic claude-opus-5-5"},
		{"openrouter", "anthropic/claude-sonnet-5.5", "anthropic claude-sonnet-5-5"},
		{"openrouter", "openai/gpt-oss-120b:free", "bedrock openai.gpt-oss-120b"},
		{"bedrock", "eu.anthropic.claude-opus-6-v1:0", "bedrock anthropic.claude-opus-5-5"},
		{"gemini", "models/gemini-3.9-flash", "gemini gemini-3.8-flash"},
		{"xai", "grok-5", "xai grok-4.7"},
		{"deepseek", "deepseek-v5-pro", "deepseek deepseek-v4-pro"},
		{"mistral", "codestral-2703", "mistral codestral-latest"},
		{"mistral", "mistral-small-2703", "mistral mistral-small-latest"},
	} {
		m, _ := Lookup(test.provider, test.name)
		got := m.Provider + " " + m.Name
		if got != test.want {
			t.Errorf("%s at %s takes after %q, want %q", test.name, test.provider, got, test.want)
		}
		if m.Exact || m.Prices != nil || m.Retires != "" || m.Successor != "" {
			t.Errorf("%s got what belongs to its relative alone: %+v", test.name, m)
		}
	}
}

func TestANameOfNoFamilyIsNotFound(t *testing.T) {
	for _, name := range []string{"", "house-model", "model-2", "gpt-prod", "gpt", "m", "/", "模型", "ada\tembedding"} {
		m, found := Lookup("azure", name)
		if found {
			t.Errorf("%q takes after %s", name, m.Name)
		}
	}
}

func TestAResellersEntryIsCompletedFromTheMakers(t *testing.T) {
	m, _ := Lookup("openrouter", "anthropic/claude-fable-5.2")
	got := []Fact{m.Sampling, m.ForcedChoice, m.AlwaysThinks}
	if !m.Exact || !slices.Equal(got, []Fact{No, No, Yes}) {
		t.Errorf("got %+v", m)
	}
}

func TestEveryLineIsWellFormed(t *testing.T) {
	if _, err := time.Parse(time.DateOnly, Date()); err != nil {
		t.Error(err)
	}
	for line := range lines() {
		m := decode(line)
		if !slices.Contains([]Kind{Chat, Embedding, Rerank}, m.Kind) {
			t.Errorf("unknown kind in %q", line)
		}
		if _, err := time.Parse(time.DateOnly, m.Retires); err != nil && m.Retires != "" {
			t.Errorf("%q: %v", line, err)
		}
		columns := append(strings.Split(line, "\t"), "", "", "", "")
		for word := range decodeFacts(columns[6]) {
			if !slices.ContainsFunc(m.facts(), func(f namedFact) bool { return f.word == word }) {
				t.Errorf("unknown fact %q in %q", word, line)
			}
		}
	}
}

func TestModelsListsOneProvider(t *testing.T) {
	var names []string
	for m := range Models("anthropic") {
		if m.Provider != "anthropic" || !m.Exact {
			t.Errorf("got %+v", m)
		}
		names = append(names, m.Name)
	}
	if !slices.Contains(names, "claude-sonnet-5-5") || !slices.IsSorted(names) {
		t.Errorf("got %v", names)
	}
}

func BenchmarkLookup(b *testing.B) {
	for _, test := range []struct{ label, provider, name string }{
		{"listed", "openai", "gpt-6-luna"},
		{"resold", "azure", "gpt-6-luna"},
		{"relative", "anthropic", "claude-opus-6"},
		{"unknown", "openai", "house-model"},
	} {
		b.Run(test.label, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Lookup(test.provider, test.name)
			}
		})
	}
}

func TestOnlyAVendorsOwnAddressIsTheVendors(t *testing.T) {
	for address, want := range map[string]string{
		"https://API.openai.com/v1/":                                "openai",
		"https://bedrock-mantle.eu-west-1.api.aws/v1":               "bedrock",
		"https://bedrock-runtime.us-east-1.amazonaws.com/openai/v1": "bedrock",
		"https://bedrock-mantle.us-gov-west-1.api.aws/v1":           "",
		"https://api.openai.com.example.com/v1":                     "",
		"https://example.com/api.openai.com":                        "",
		"https://own.openai.azure.com":                              "",
		"::":                                                        "",
	} {
		if got := ProviderAt(address); got != want {
			t.Errorf("%s is at %q, want %q", address, got, want)
		}
	}
}

func TestAVersionMayLackItsDot(t *testing.T) {
	for name, want := range map[string][2]int{
		"gpt-41": {4, 1}, "gpt-41-mini": {4, 1}, "gpt-35-turbo-16k": {3, 5}, "claude-35-sonnet": {3, 5},
		"claude-haiku-45": {4, 5}, "gemini-25-pro": {2, 5}, "gpt-10": {10, 0},
	} {
		m, _ := Lookup("azure", name)
		if got := [2]int{m.Major, m.Minor}; got != want {
			t.Errorf("%s has the version %v, want %v", name, got, want)
		}
	}
}

func TestAWindowInDoubtIsUnknown(t *testing.T) {
	for _, test := range []struct {
		provider, name string
		atVendor       bool
		want           int
	}{
		{"openai", "gpt-4", true, 8192},
		{"openai", "gpt-4", false, 0},
		{"azure", "gpt-35-turbo", false, 0},
		{"openai", "gpt-4-0125-preview", true, 0},
		{"openai", "llama-guard", false, 0},
		{"openai", "gemma2:9b", false, 0},
		{"azure", "gpt-41", false, 1_047_576},
		{"anthropic", "claude-prod", true, 200_000},
		{"anthropic", "claude-haiku", true, 200_000},
		{"anthropic", "claude-35-sonnet", true, 200_000},
		{"anthropic", "claude-opus-6", true, 1_000_000},
	} {
		got, _ := Window(test.provider, test.name, test.atVendor)
		if got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestASpecialModelIsNoRelativeOfAnOrdinaryOne(t *testing.T) {
	for _, name := range []string{"llama2:7b", "meta-llama/Llama-2-7b-chat-hf", "gpt-1.5", "gemini-2-pro", "gpt-oss-7b"} {
		m, _ := Lookup("groq", name)
		if slices.ContainsFunc(tokens(m.Name), func(word string) bool { return slices.Contains(specialties, word) }) {
			t.Errorf("%s takes after %s", name, m.Name)
		}
	}
}

func TestTheOldestGPTsTakeNoPictures(t *testing.T) {
	for name, want := range map[string]Fact{"gpt-4": No, "gpt-4-0613": No, "gpt-3.5-turbo": No, "gpt-4-turbo": Yes, "gpt-4o": Yes} {
		m, _ := Lookup("openai", name)
		if m.Images != want {
			t.Errorf("%s: got %v, want %v", name, m.Images, want)
		}
	}
}
