package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func explain(plan *compositor.Plan) string {
	return fmt.Sprint(plan.Layer("llm").Value.(compositor.Explainer).Explain())
}

func TestWrongConfigsAreRefused(t *testing.T) {
	const priced = "price: {input: 1, output: 2}"
	for want, s := range map[string]setup{
		`a.yaml:1:33: layers[0].config.provider: unknown provider "antropic"; did you mean "anthropic"?`: one("provider: antropic, model: m"),

		"needs the name of a model": one("provider: openai"),
		"starts with http://":       one("provider: openai, model: m, base_url: 'localhost:1'"),
		"not the key itself":        one("provider: openai, model: m, api_key_env: sk-abc"),
		"only the provider script":  one("provider: openai, model: m, script: [{text: a}]"),
		"extra_body cannot set":     one("provider: openai, model: m, extra_body: {messages: []}"),
		`did you mean "high"`:       one("provider: openai, model: m, settings: {reasoning: hihg}"),
		`"output" is required`:      one("provider: openai, model: m, price: {input: 1}"),
		"needs a price for openai/spare": {yaml: "limits: {max_cost: 1}\nlayers:\n- {type: model, deps: {fallback: b}, config: {provider: openai, model: m, " + priced + "}}\n" +
			"- {type: model, name: b, config: {provider: openai, model: spare}}\n- {type: model, name: unused, config: {provider: openai, model: m}}"},
		"child.yaml:1:24: layers[0].config: limits.max_cost needs a price": {child: one("provider: openai, model: m").yaml,
			yaml: "limits: {max_cost: 1}\nlayers: [{type: agent, config: {spec: child.yaml}}, {type: model, config: {provider: openai, model: m, " + priced + "}}]"},
		"EUR cannot be added": {yaml: "layers:\n- {type: model, deps: {fallback: b}, config: {provider: openai, model: m, " + priced + "}}\n" +
			"- {type: model, name: b, config: {provider: openai, model: m, price: {input: 1, output: 1, currency: eur}}}"},
		"such as openai/gpt-6-luna, nor a model": {yaml: one("provider: openai, model: m").yaml, swap: "gpt-4o"},
		"write PROVIDER/NAME":                    {yaml: one("provider: openai, model: m").yaml, swap: "openai/"},
	} {
		_, err := s.resolve()
		lines := strings.Split(fmt.Sprint(err), "\n")
		mistakes := slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, ": warning: ") })
		if len(mistakes) != 1 || !strings.Contains(mistakes[0], want) {
			t.Errorf("got %v, want only %q", err, want)
		}
	}
}

func TestASettingThatIsNotSentIsWarnedOf(t *testing.T) {
	mentions(t, one("provider: anthropic, model: m, settings: {seed: 0}").plan(t).Warnings.Error(), "no setting seed")
}

func TestAMissingKeyFailsTheRunAndNotTheSpec(t *testing.T) {
	s := llmtest.Serve(t)
	spec := one("provider: openai, model: m, base_url: %q, api_key_env: MY_KEY", s.URL)
	spec.run(t).failed(t, llm.CodeAuth, "set the variable MY_KEY")
	rig.Equal(t, len(s.Requests()), 0)

	for name, want := range map[string]string{"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "groq": "GROQ_API_KEY"} {
		mentions(t, explain(one("provider: %s, model: m", name).plan(t)), "set the variable "+want, "api.")
	}
	mentions(t, explain(one("provider: azure, model: m").plan(t)), "set AZURE_OPENAI_ENDPOINT")
}

func TestTheUsualKeyGoesOnlyToTheUsualAddress(t *testing.T) {
	s := llmtest.ServeFunc(t, func(*llmtest.Request) llmtest.Reply { return llmtest.Say("ok") })
	for config, want := range map[string]string{
		"":                       "Bearer usual",
		"base_url: '${env.URL}'": "",
		"base_url: '${env.URL}', api_key_env: OTHER":         "Bearer other",
		"headers: {Authorization: 'Token ${env.OTHER_TOO}'}": "Token t",
	} {
		spec := one("provider: openai, model: m, %s", config)
		spec.env = map[string]string{"OPENAI_API_KEY": "usual\n", "OPENAI_BASE_URL": s.URL, "URL": s.URL, "OTHER": "other", "OTHER_TOO": "t"}
		rig.Equal(t, spec.run(t).Text(), "ok")
		rig.Equal(t, s.Requests()[len(s.Requests())-1].Header.Get("Authorization"), want)
	}
}

func TestSettingsReachTheWire(t *testing.T) {
	s := llmtest.Serve(t, llmtest.Say("ok"))
	one("provider: openai, model: m, base_url: %q, stream: false, settings: {temperature: 0, stop: END}, extra_body: {n: 1.50}", s.URL).run(t)
	rig.Equal(t, string(s.Requests()[0].Body), `{"model":"m","n":1.50,"stop":["END"],"stream":false,"temperature":0,"messages":[{"role":"user","content":"hi"}]}`)
}

func TestCostIsExactAndStopsTheRun(t *testing.T) {
	reply := llmtest.Call("any", "{}")
	reply.Usage = &llm.Usage{InputTokens: 1001, CachedInputTokens: 1000, OutputTokens: 3, Cost: new(decimal.New(7, 0))}
	s := llmtest.ServeFunc(t, func(*llmtest.Request) llmtest.Reply { return reply })

	spec := one("provider: openai, model: m, base_url: %q, price: {input: 0.1, cached_input: 0.01, output: 0.2}", s.URL)
	spec.yaml += "limits: {max_cost: 0.00003}"
	o := spec.run(t)
	o.failed(t, runner.CodeLimitExceeded, "max_cost")
	rig.Equal(t, fmt.Sprint(o.Usage.Requests, " ", o.Usage.Cost, " ", o.Usage.Currency), "3 0.0000321 USD")

	spec = one("provider: openai, model: m, base_url: %q", s.URL)
	spec.yaml += "limits: {max_total_tokens: 1500}"
	o = spec.run(t)
	o.failed(t, runner.CodeLimitExceeded, "max_total_tokens")
	rig.Equal(t, o.Usage.Cost.String(), "14")
}

func TestKnownModelsHaveAWindow(t *testing.T) {
	for config, want := range map[string]int{
		"provider: openai, model: gpt-4o-mini":                         128_000,
		"provider: openai, model: gpt-5.4-mini-2026":                   272_000,
		"provider: openrouter, model: anthropic/claude-opus-4.8":       1_000_000,
		"provider: openai, model: gpt-4o, context_window: 9":           9,
		"provider: openai, model: gpt-4, settings: {max_tokens: 9000}": 0,
		"provider: ollama, model: gpt-oss":                             0,
		"provider: openai, model: unheard-of":                          0,
	} {
		rig.Equal(t, llm.Describe(one("%s", config).plan(t).Layer("llm").Value.(llm.Model)).ContextWindow, want)
	}
}

func TestSwap(t *testing.T) {
	s := setup{child: one("provider: groq, model: small").yaml, yaml: `layers:
  - type: model
    deps: {fallback: local}
    config: {provider: openai, model: m, base_url: "http://own.example/v1", context_window: 77, settings: {max_tokens: 5}}
  - {type: model, name: local, config: {provider: ollama, model: q}}
  - {type: model, name: large, deps: {fallback: llm}, config: {provider: xai, model: x}}
  - {type: agent, config: {spec: child.yaml}}
`}
	for _, tt := range []struct {
		choice, host, child string
		want                llm.Info
		fallback            bool
	}{
		{"", "own.example", "small", llm.Info{Provider: "openai", Name: "m", ContextWindow: 77, MaxOutputTokens: 5}, true},
		{"openai/m", "own.example", "m", llm.Info{Provider: "openai", Name: "m", ContextWindow: 77, MaxOutputTokens: 5}, true},
		{"openai/other", "own.example", "other", llm.Info{Provider: "openai", Name: "other", MaxOutputTokens: 5}, true},
		{"openrouter/a/b", "openrouter.ai", "a/b", llm.Info{Provider: "openrouter", Name: "a/b", MaxOutputTokens: 5}, false},
		{"local", "127.0.0.1:11434", "q", llm.Info{Provider: "ollama", Name: "q"}, false},
		{"large", "api.x.ai", "x", llm.Info{Provider: "xai", Name: "x"}, false},
	} {
		s.swap = tt.choice
		plan := s.plan(t)
		rig.Equal(t, llm.Describe(plan.Layer("llm").Value.(llm.Model)), tt.want)
		mentions(t, explain(plan), tt.host)
		rig.Equal(t, plan.Layer("llm").Deps["fallback"] != nil, tt.fallback)
		rig.Equal(t, llm.Describe(plan.Children()[0].Layer("llm").Value.(llm.Model)).Name, tt.child)
	}
}
