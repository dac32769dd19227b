package credential_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/tracing"
)

// provider serves a model that takes the shop's tokens, and echoes them. If it has a tool,
// it calls that first.
func (s *shop) provider(t *testing.T) *llmtest.Server {
	return llmtest.ServeFunc(t, func(req *llmtest.Request) llmtest.Reply {
		switch {
		case !s.accepts(req.Header):
			return llmtest.Fail(http.StatusUnauthorized, "invalid_api_key", "bad key "+tokenIn(req.Header))
		case len(req.Tools) > 0 && req.Last().CallID == "":
			s.expire()
			return refund
		}
		return llmtest.Say("Your key is " + tokenIn(req.Header) + " indeed")
	})
}

func modelAt(provider, address, more string) string {
	return `{type: model, ` + bound + `, config: {provider: ` + provider + `, model: m, base_url: "` + address + `"` + more + `}}`
}

func TestAModelsKeyIsRenewedAfterA401(t *testing.T) {
	for name, layer := range map[string]func(*llmtest.Server) string{
		"openai":    func(s *llmtest.Server) string { return modelAt("openai", s.URL, "") },
		"responses": func(s *llmtest.Server) string { return modelAt("openai-responses", s.URL, "") },
		"anthropic": func(s *llmtest.Server) string { return modelAt("anthropic", s.Host, "") },
		"in a header": func(s *llmtest.Server) string {
			return modelAt("openai", s.URL, `, headers: {X-Api-Key: "${credential}"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			shop := newShop(t)
			plan := rig.Plan(t, specOf(shop.credential(""), layer(shop.provider(t))))
			hi := runner.Request{Prompt: "Hi"}
			rig.Run(t, plan, hi, runner.Succeeded)
			shop.expire()
			renewed := rig.Run(t, plan, hi, runner.Succeeded)
			rig.Equal(t, renewed.Text(), "Your key is [redacted] indeed")
			rig.Equal(t, shop.counts(), "2 tokens, 1 refusals, 0 refunds")

			shop.change(func() { shop.takesNone = true })
			refused := rig.Run(t, plan, hi, runner.Failed)
			rig.Match(t, []string{rig.Outcome(refused.Result)}, "auth: …HTTP 401: bad key [redacted]…")
			rig.Equal(t, shop.counts(), "3 tokens, 3 refusals, 0 refunds")
		})
	}
}

func TestAFallbackAnswersIfThereIsNoCredential(t *testing.T) {
	shop := newShop(t)
	shop.isDown = true
	main := strings.Replace(modelAt("openai", shop.provider(t).URL, ""), "deps: {", "deps: {fallback: spare, ", 1)
	plan := rig.Plan(t, specOf(shop.credential(""), main, "{type: model, name: spare, config: {provider: script, script: [{text: spare}]}}"))
	rig.Equal(t, rig.Run(t, plan, runner.Request{Prompt: "Hi"}, runner.Succeeded).Text(), "spare")
}

func TestARerankerSendsTheTenantsKey(t *testing.T) {
	keys := make(chan string, 1)
	reranker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys <- tokenIn(r.Header)
		fmt.Fprint(w, `{"results":[{"index":0,"relevance_score":1}]}`)
	}))
	defer reranker.Close()
	plan := rig.Files{"notes.md": "Refunds take a week.", "main.yaml": rig.Spec([]string{
		`{type: credential, config: {command: [sh, -c, 'echo "key-of-$COMPOSE_TENANT"']}}`,
		strings.Replace(modelAt("openai", reranker.URL, ""), "type: model", "type: model, name: ranker", 1),
		"{type: knowledge, deps: {reranker: ranker}, config: {paths: notes.md, mode: prompt}}",
	})}.Plan(t)
	rig.Run(t, plan, runner.Request{Prompt: "refunds", Durability: runner.Durability{Tenant: "acme"}}, runner.Succeeded)
	close(keys)
	rig.Equal(t, <-keys, "key-of-acme")
}

func TestNoTokenIsInTheStoreTheEventsOrTheTraces(t *testing.T) {
	shop := newShop(t)
	provider := shop.provider(t)
	plan := rig.Plan(t, specOf(shop.credential(byRefresh), shop.tools(""), "{type: history}", modelAt("openai", provider.URL, "")))
	dir := t.TempDir()
	host, err := newHost(t, dir).As(session.Principal{Name: "ann", Tenant: "acme", Local: true})
	rig.Must(t, err)
	spans := tracetest.NewInMemoryExporter()
	ctx := runner.WithObserver(t.Context(), tracing.Observer(sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)), tracing.Options{Content: true}))

	places := map[string]string{}
	req := session.Request{Session: "s", Request: runner.Request{Prompt: "Refund it", OnEvent: func(e runner.Event) {
		places["the events"] += schema.Text(e)
		if delta, ok := e.Data.(*runner.TextDelta); ok {
			places["the stream"] += delta.Text
		}
	}}}
	_, err = host.Run(ctx, plan, req)
	rig.Must(t, err)
	shop.change(func() { shop.takesNone = true })
	_, err = host.Run(ctx, plan, req)
	places["the error"] = fmt.Sprint(err)

	var tenants []string
	for _, span := range spans.GetSpans() {
		places["the traces"] += schema.Text([]any{span.Attributes, span.Events, span.Status})
		attributes := attribute.NewSet(span.Attributes...)
		if tenant, ok := attributes.Value("compose.tenant"); ok {
			tenants = append(tenants, tenant.AsString())
		}
	}
	rig.Equal(t, tenants, []string{"acme", "acme"})
	for _, sent := range provider.Requests() {
		places["the conversation"] += string(sent.Body)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		data, err := os.ReadFile(file)
		rig.Must(t, err)
		places["the store"] += string(bytes.ToValidUTF8(data, nil))
	}

	rig.Equal(t, shop.counts(), "3 tokens, 3 refusals, 1 refunds")
	rig.Equal(t, len(places), 6)
	for place, content := range places {
		if !strings.Contains(content, "[redacted]") {
			t.Errorf("no echo has reached %s", place)
		}
		for _, token := range append(shop.issued, clientSecret) {
			if strings.Contains(content, token) {
				t.Errorf("%s is in %s", token, place)
			}
		}
	}
}
