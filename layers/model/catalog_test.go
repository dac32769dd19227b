package model_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/catalog"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// answering returns the spec with hosted providers that keep their addresses,
// but whose models give one response and reach no network.
func (s setup) answering(resp llm.Response) setup {
	if resp.Message.Calls == nil {
		resp.Message.Text = "ok"
	}
	for _, p := range append(openai.Providers(), anthropic.Provider()) {
		p.KeyEnv = ""
		p.New = func(provider.Config) (llm.Model, error) {
			return llm.ModelFunc(func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
				return new(resp), nil
			}), nil
		}
		s.own = append(s.own, p)
	}
	return s
}

func costOf(used llm.Usage) string {
	if used.Cost == nil {
		return "unknown"
	}
	return used.Cost.String() + " " + used.Currency
}

func TestCostIsEstimatedOnlyWhereThePriceIsKnown(t *testing.T) {
	const luna = "provider: openai, model: gpt-6-luna"
	plain := llm.Response{Usage: llm.Usage{InputTokens: 100_000, OutputTokens: 10_000}}
	reported := plain
	reported.Usage.Cost = new(decimal.New(7, 0))
	reported.Usage.Currency = "USD"

	for name, test := range map[string]struct {
		config string
		env    map[string]string
		resp   llm.Response
		want   string
	}{
		"listed":                   {config: luna, resp: plain, want: "0.015 USD"},
		"over Responses":           {config: "provider: openai-responses, model: gpt-6-luna", resp: plain, want: "0.015 USD"},
		"at the vendor's address":  {config: luna + ", base_url: 'https://api.openai.com/v1/'", resp: plain, want: "0.015 USD"},
		"at the end of a tier":     {config: luna, resp: llm.Response{Usage: llm.Usage{InputTokens: 272_000}}, want: "0.0272 USD"},
		"long input":               {config: luna, resp: llm.Response{Usage: llm.Usage{InputTokens: 300_000, CachedInputTokens: 100_000, OutputTokens: 10_000}}, want: "0.0495 USD"},
		"cache reads and writes":   {config: "provider: anthropic, model: claude-sonnet-4-6", resp: llm.Response{Usage: llm.Usage{InputTokens: 3000, CachedInputTokens: 1000}, CacheWriteTokens: 1000}, want: "0.00705 USD"},
		"reported":                 {config: luna, resp: reported, want: "7 USD"},
		"stated":                   {config: luna + ", price: {input: 1, output: 0, currency: EUR}", resp: reported, want: "0.1 EUR"},
		"a relative":               {config: "provider: openai, model: gpt-7", resp: plain, want: "unknown"},
		"another host's model":     {config: "provider: groq, model: gpt-6-luna", resp: plain, want: "unknown"},
		"own base_url":             {config: luna + ", base_url: 'https://llm.example.com/v1'", resp: plain, want: "unknown"},
		"own address by variable":  {config: luna, env: map[string]string{"OPENAI_BASE_URL": "https://llm.example.com/v1"}, resp: plain, want: "unknown"},
		"a deployment":             {config: "provider: azure, model: gpt-6-luna, base_url: 'https://own.example.com'", resp: plain, want: "unknown"},
		"another tier of service":  {config: luna + ", extra_body: {service_tier: priority}", resp: plain, want: "unknown"},
		"the ordinary tier, named": {config: luna + ", extra_body: {service_tier: default}", resp: plain, want: "0.015 USD"},
	} {
		t.Run(name, func(t *testing.T) {
			s := one("%s", test.config).answering(test.resp)
			s.env = test.env
			o := s.run(t)
			rig.Equal(t, o.Text(), "ok")
			rig.Equal(t, costOf(o.Usage), test.want)
		})
	}
}

func TestMaxCostStopsARunByTheEstimate(t *testing.T) {
	resp := llm.Response{Usage: llm.Usage{InputTokens: 100_000}}
	resp.Message.Calls = []llm.Call{{ID: "1", Name: "any", Args: []byte("{}")}}
	s := one("provider: openai, model: gpt-6-luna").answering(resp)
	s.yaml += "limits: {max_cost: 0.015}"
	o := s.run(t)
	o.failed(t, runner.CodeLimitExceeded, "max_cost")
	rig.Equal(t, costOf(o.Usage), "0.02 USD")
}

func TestAnEstimateIsNotAddedToAnotherCurrency(t *testing.T) {
	const inEuros = "{provider: openai, model: house, price: {input: 1, output: 1, currency: EUR}}"
	const estimated = "{provider: openai, model: gpt-6-luna}"
	resp := llm.Response{Usage: llm.Usage{InputTokens: 100_000}}

	s := setup{yaml: "layers:\n- {type: model, deps: {fallback: b}, config: " + estimated + "}\n- {type: model, name: b, config: " + inEuros + "}\n"}
	rig.Equal(t, costOf(s.answering(resp).run(t).Usage), "unknown")

	unused := setup{yaml: strings.Replace(s.yaml, "deps: {fallback: b}, ", "", 1)}
	rig.Equal(t, costOf(unused.answering(resp).run(t).Usage), "0.01 USD")

	// A cap that would lose its estimate is refused, also a sub-agent's own.
	for _, capped := range []setup{
		{yaml: s.yaml + "limits: {max_cost: 1}"},
		{
			yaml:  "layers: [{type: agent, config: {spec: child.yaml}}, {type: model, config: " + inEuros + "}]",
			child: "limits: {max_cost: 1}\nlayers: [{type: model, config: " + estimated + "}]",
		},
	} {
		_, err := capped.resolve()
		mentions(t, fmt.Sprint(err), "needs a price for openai/gpt-6-luna", "currency: EUR")
	}
}

func TestExplainDatesAnEstimateAndNamesARelative(t *testing.T) {
	mentions(t, explain(one("provider: openai, model: gpt-6-luna").plan(t)), "estimate", catalog.Date(), "0.1 USD a million tokens in, 0.5 out")
	mentions(t, explain(one("provider: anthropic, model: claude-opus-6").plan(t)), "window of 1000000 tokens, like claude-opus-5-5")
}

func TestARetiringModelIsWarnedOf(t *testing.T) {
	for _, test := range []struct{ today, config, want string }{
		{"2027-01-01", "provider: openai, model: gpt-4o", "openai retires gpt-4o on 2027-01-14; its successor is gpt-6-luna"},
		{"2027-02-01", "provider: openai, model: gpt-4o", "openai retired gpt-4o on 2027-01-14; its successor is gpt-6-luna"},
		{"2027-01-01", "provider: openai, model: gpt-6-luna", ""},
		{"2027-01-01", "provider: openai, model: gpt-4o-house, price: {input: 1, output: 1}", ""},
		{"2027-01-01", "provider: ollama, model: gpt-4o", ""},
		{"2027-01-01", "provider: gemini, model: gemini-embedding-001", ""},
		{"2028-01-01", "provider: gemini, model: gemini-embedding-001", "gemini retires gemini-embedding-001 on 2028-05"},
	} {
		synctest.Test(t, func(t *testing.T) {
			today, _ := time.Parse(time.DateOnly, test.today)
			time.Sleep(time.Until(today))
			warnings := one("%s", test.config).plan(t).Warnings
			if test.want == "" {
				rig.Equal(t, len(warnings), 0)
				return
			}
			mentions(t, warnings.Error(), test.want)
		})
	}
}

func TestEachHostedPresetIsKnownByItsAddress(t *testing.T) {
	for _, p := range append(openai.Providers(), anthropic.Provider()) {
		if p.BaseURL != "" && !p.KeyOptional {
			rig.Equal(t, catalog.ProviderAt(p.BaseURL), strings.TrimSuffix(p.Name, "-responses"))
		}
	}
}

func TestAcceptsReachesTheAdapterAndAnEmptyListIsNotAbsent(t *testing.T) {
	for config, want := range map[string][]string{"": nil, "accepts: []": {}, "accepts: [pdf]": {"pdf"}} {
		var got []string
		s := one("provider: own, model: m, %s", config)
		s.own = []provider.Provider{{Name: "own", New: func(c provider.Config) (llm.Model, error) {
			got = c.Accepts
			return llm.ModelFunc(nil), nil
		}}}
		s.plan(t)
		rig.Equal(t, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// resolveWith resolves a spec with the built-in providers and only the given variables.
func resolveWith(t *testing.T, source string, env map[string]string, opts ...spec.Option) (*compositor.Plan, error) {
	opts = append(opts, spec.Env(func(name string) (string, bool) { return env[name], env[name] != "" }))
	loaded, err := spec.LoadFS(rig.FS(source), "s.yaml", opts...)
	rig.Must(t, err)
	return compositor.Resolve(loaded, layers.Builtin())
}

const onBedrock = "provider: bedrock, model: us.anthropic.claude-sonnet-5-5"

func modelSpec(config string) string { return "layers: [{type: model, config: {" + config + "}}]\n" }

func TestAMissingPriceHasItsCause(t *testing.T) {
	const luna = "provider: openai, model: gpt-6-luna"
	for _, test := range []struct{ config, address, want string }{
		{"provider: openai, model: gpt-7", "", "does not list this name at openai"},
		{luna + ", base_url: 'https://llm.example.com'", "", "base_url sets an address"},
		{luna, "https://llm.example.com", "OPENAI_BASE_URL sets an address"},
		{luna + ", extra_body: {service_tier: flex}", "", "extra_body sets service_tier"},
		{"provider: azure, model: gpt-6-luna", "", "depends on the deployment"},
		{"provider: ollama, model: qwen3", "", "the server is your own"},
		{onBedrock, "", "AWS_REGION"},
	} {
		env := map[string]string{"OPENAI_BASE_URL": test.address}
		_, err := resolveWith(t, modelSpec(test.config)+"limits: {max_cost: 1}", env)
		mentions(t, fmt.Sprint(err), "needs a price", test.want)

		plan, err := resolveWith(t, modelSpec(test.config), env)
		rig.Must(t, err)
		mentions(t, explain(plan), "there is no price", test.want)
	}
}

func TestACapNeedsARegionOnlyWhereTheSpecRuns(t *testing.T) {
	const capped = "limits: {max_cost: 1}"
	_, err := resolveWith(t, modelSpec(onBedrock)+capped, nil, spec.AllowUnsetEnv())
	rig.Must(t, err)
	_, err = resolveWith(t, modelSpec(onBedrock+"x")+capped, nil, spec.AllowUnsetEnv())
	mentions(t, fmt.Sprint(err), "does not list this name")

	plan, err := resolveWith(t, modelSpec(onBedrock)+capped, map[string]string{"AWS_REGION": "eu-west-1"})
	rig.Must(t, err)
	mentions(t, explain(plan), "the region is from AWS_REGION", "estimate")
}

func TestAnUnlistedNameIsWarnedOfAtTheVendorsOwnAddress(t *testing.T) {
	for config, want := range map[string]string{
		"provider: openai, model: gpt-6-lunna":                            "the nearest name is gpt-6-luna;",
		"provider: openai, model: gtp-6-luna":                             "the nearest name is gpt-6-luna;",
		"provider: anthropic, model: claude-opus-5.5":                     "the nearest name is claude-opus-5-5;",
		"provider: anthropic, model: claude-opus-6":                       "the nearest name is claude-opus-5-5;",
		"provider: anthropic, model: claude-3-opus-20240229":              "the nearest name is claude-opus-",
		"provider: openai, model: house":                                  "does not list house at openai",
		"provider: openai, model: house, base_url: 'https://example.com'": "",
		"provider: openai, model: gpt-7, price: {input: 1, output: 1}":    "",
		"provider: openai, model: 'ft:gpt-6-luna:acme::1'":                "",
		"provider: openai, model: house, base_url: '${env.URL:-}'":        "",
		"provider: openrouter, model: qwen/qwen9":                         "",
	} {
		plan, err := resolveWith(t, modelSpec(config), nil)
		rig.Must(t, err)
		if want == "" {
			rig.Equal(t, len(plan.Warnings), 0)
		} else {
			mentions(t, plan.Warnings.Error(), want)
		}
	}
}

func TestAModelCannotBeBoundForAServiceThatItsProviderLacks(t *testing.T) {
	for slot, service := range map[string]string{"embedder": "embeddings", "reranker": "reranking"} {
		source := `
layers:
- {type: model, config: {provider: anthropic, model: claude-opus-5-5}}
- {type: knowledge, deps: {` + slot + `: llm}, config: {paths: [.]}}`
		_, err := resolveWith(t, source, nil)
		mentions(t, fmt.Sprint(err), "deps."+slot, "anthropic/claude-opus-5-5 has no API for "+service)
	}
}
