package credential_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing/fstest"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/credential"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
)

const supportSpec = `
layers:
  - {type: credential, name: model-key, config: {func: model-key}}
  - {type: credential, name: shop-key, config: {func: shop-key}}
  - type: model
    deps: {credential: model-key}
    config: {provider: openai, model: small, base_url: %s}
  - type: tools
    deps: {credential: shop-key}
    config:
      tools: [{name: orders, http: {method: GET, url: %s}}]
`

// vaultKey is the key of a context's value, which stands for a client of your store of secrets.
type vaultKey struct{}

func fromVault(name string) credential.Function {
	return credential.Func(name, func(ctx context.Context, req credential.Request) (credential.Token, error) {
		vault := ctx.Value(vaultKey{}).(map[string]string)
		secret, ok := vault[req.Tenant+"/"+name]
		if !ok {
			return credential.Token{}, fmt.Errorf("the tenant %q has no %s", req.Tenant, name)
		}
		return credential.Token{Secret: secret, Expires: time.Now().Add(time.Hour)}, nil
	})
}

// One plan serves all tenants, each with its own keys for the model and the tools.
func ExampleFunc() {
	provider := llmtest.NewServer(func(req *llmtest.Request) llmtest.Reply {
		if req.Turn > 0 {
			return llmtest.Say("You have no orders.")
		}
		fmt.Println("the model got", req.Header.Get("Authorization"))
		return llmtest.Call("orders", "{}")
	})
	defer provider.Close()
	shop := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println("the shop got", r.Header.Get("Authorization"))
	}))
	defer shop.Close()

	files := fstest.MapFS{"support.yaml": {Data: fmt.Appendf(nil, supportSpec, provider.URL, shop.URL)}}
	file, err := spec.LoadFS(files, "support.yaml")
	check(err)
	plan, err := compositor.Resolve(file, layers.Builtin().With(credential.Type(fromVault("model-key"), fromVault("shop-key"))))
	check(err)
	defer plan.Close()

	ctx := context.Background()
	dir, err := os.MkdirTemp("", "")
	check(err)
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "store.db"))
	check(err)
	defer store.Close()

	vault := map[string]string{
		"acme/model-key": "sk-of-acme", "acme/shop-key": "shop-of-acme",
		"bolt/model-key": "sk-of-bolt", "bolt/shop-key": "shop-of-bolt",
	}
	prepare := func(ctx context.Context, _ session.Run) (worker.Setup, error) {
		return worker.Setup{Plan: plan, Context: context.WithValue(ctx, vaultKey{}, vault)}, nil
	}
	w, err := worker.New(ctx, worker.Config{Store: store, Prepare: prepare, Log: slog.New(slog.DiscardHandler)})
	check(err)
	defer w.Close()

	for _, tenant := range []string{"acme", "bolt"} {
		own, err := w.As(session.Principal{Name: "web", Tenant: tenant, Can: []session.Right{session.CanRun}})
		check(err)
		_, err = own.Submit(ctx, "support", session.Request{Request: runner.Request{Prompt: "Where is my order?"}})
		check(err)
		check(w.RunOnce(ctx))
	}
	// Output:
	// the model got Bearer sk-of-acme
	// the shop got Bearer shop-of-acme
	// the model got Bearer sk-of-bolt
	// the shop got Bearer shop-of-bolt
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
