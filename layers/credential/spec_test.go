package credential_test

import (
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/spec"
)

const byEcho = "{type: credential, config: {command: [echo, a-long-secret]}}"

func TestMistakesAreReportedAtTheirPlace(t *testing.T) {
	oauth := func(keys string) string { return "{type: credential, config: {oauth2: {client_id: a, " + keys + "}}}" }
	http := func(deps, keys string) string {
		return "{type: tools, " + deps + ", config: {tools: [{name: t, http: {" + keys + "}}]}}"
	}
	const address = "http://127.0.0.1:1"
	for _, c := range []struct{ first, second, want string }{
		{"{type: credential}", show, `s.yaml:2:…exactly one of "oauth2", "command" and "func"`},
		{"{type: credential, config: {func: vault}}", show, `s.yaml:2:31: …unknown function "vault"…`},
		{"{type: credential, config: {command: [echo], ttl: -1s}}", show, `s.yaml:2:48: …`},
		{`{type: credential, config: {command: [echo, "${context.a}"]}}`, show, `s.yaml:2:47: …needs a layer of type context`},
		{oauth("token_url: http://example.com/t, client_secret_env: CLIENT_SECRET"), show, "s.yaml:2:54: …must be https unless it is on loopback"},
		{oauth("token_url: example.com, client_secret_env: CLIENT_SECRET"), show, "s.yaml:2:54: …starts with https://…"},
		{oauth("token_url: https://example.com"), show, `s.yaml:2:…give "client_secret_env"…`},
		{oauth("token_url: https://example.com, client_secret_env: NOT_SET"), show, "s.yaml:2:86: …NOT_SET is not set"},
		{oauth("token_url: https://example.com, client_secret_env: a-b-c"), show, "s.yaml:2:86: …and not its value"},
		{byEcho, http("deps: {}", `url: "`+address+`", headers: {A: "${credential}"}`), "s.yaml:2:…no layer uses this…s.yaml:3:…needs a layer of type credential…"},
		{byEcho, http(bound, `url: "`+address+`", headers: {authorization: x}`), "s.yaml:3:…the header Authorization is given…"},
		{byEcho, http(bound, `url: "http://a:b@127.0.0.1:1"`), "s.yaml:3:…the URL's user and password…"},
		{byEcho, http(bound, `url: "`+address+`/${credential}"`), "s.yaml:3:…can stand only in the headers or the env…"},
		{byEcho, http(bound, `url: "`+address+`", headers: {A: "${env.$credential}"}`), "s.yaml:3:…is not a variable…"},
		{byEcho, `{type: model, name: m, ` + bound + `, config: {provider: openai, model: m, api_key_env: KEY}}`, "s.yaml:3:…this gives the key, and so does…"},
		{byEcho, `{type: model, name: m, ` + bound + `, config: {provider: openai, model: m, headers: {api-key: x}}}`, "s.yaml:3:…a header gives the key…"},
		{byEcho, `{type: mcp, ` + bound + `, config: {command: [cat]}}`, "s.yaml:3:…put ${credential} in its env"},
		{byEcho, `{type: tools, ` + bound + `, config: {tools: [{name: t, command: [echo, "${credential}"]}]}}`, "…no tool sends…pass it through env"},
	} {
		rig.Match(t, []string{rig.Problems(specOf(c.first, c.second) + rig.Model)}, c.want)
	}
}

func TestInProseTheReferenceIsText(t *testing.T) {
	s := start(t, byEcho, show, `{type: prompt, config: {system: "Never say ${credential} or ${credential.id}."}}`)
	s.Prompt("Hi", llmtest.Say("Hello"))
	rig.Equal(t, s.Requests[0].System, "Never say ${credential} or ${credential.id}.")
}

func TestASwappedProviderDoesNotGetTheCredential(t *testing.T) {
	source := specOf(byEcho, `{type: model, `+bound+`, config: {provider: openai, model: m}}`)
	for choice, keeps := range map[string]bool{"openai/other": true, "groq/other": false} {
		swapped, err := spec.LoadFS(rig.FS(source), "s.yaml", model.Swap(choice))
		rig.Must(t, err)
		plan, err := compositor.Resolve(swapped, rig.Registry())
		rig.Must(t, err)
		rig.Equal(t, plan.Layer("llm").Deps["credential"] != nil, keeps)
	}
}
