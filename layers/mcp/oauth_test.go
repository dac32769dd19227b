package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

// A guardedShop takes only tokens of its own issuer that are for its own address, and have the scope "orders".
type guardedShop struct {
	*shop
	url string

	mu        sync.Mutex
	tokens    map[string]*auth.TokenInfo
	resources []string // of the requests for tokens
}

func serveGuarded(t *testing.T, stateless bool) *guardedShop {
	g := &guardedShop{shop: newShop(), tokens: map[string]*auth.TokenInfo{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/token", g.issue)
	mux.Handle("/mcp", auth.RequireBearerToken(g.verify, &auth.RequireBearerTokenOptions{Scopes: []string{"orders"}})(g.handler(stateless)))
	g.url = serve(t, mux.ServeHTTP).URL + "/mcp"
	return g
}

func (g *guardedShop) issue(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.resources = append(g.resources, r.FormValue("resource"))
	token := fmt.Sprint("access-token-", len(g.resources))
	if r.FormValue("resource") == "http://"+r.Host+"/mcp" {
		g.tokens[token] = &auth.TokenInfo{Scopes: []string{r.FormValue("scope")}, Expiration: time.Now().Add(time.Hour)}
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token)
}

func (g *guardedShop) verify(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if info := g.tokens[token]; info != nil {
		return info, nil
	}
	return nil, auth.ErrInvalidToken
}

// expire ends every token before the time that it was issued for.
func (g *guardedShop) expire() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for token, info := range g.tokens {
		g.tokens[token] = &auth.TokenInfo{Scopes: info.Scopes, Expiration: time.Now().Add(-time.Hour)}
	}
}

const withCredential = `{type: mcp, deps: {credential: login}, config: {url: "${env.MCP_URL}/mcp?tenant=1"}}`

func login(keys string) string {
	return `{name: login, type: credential, config: {oauth2: {token_url: "${env.MCP_URL}/token", client_id: a, client_secret_env: TOKEN, ` + keys + "}}}"
}

func TestTokenIsForTheServerAndIsRenewedWhileAQuestionWaits(t *testing.T) {
	for name, c := range map[string]struct {
		stateless          bool
		keys, call, answer string
	}{
		"between rounds":     {true, "scopes: orders", "order", `{"values":{"name":"Ada","count":1}}`},
		"by a refresh token": {true, "scopes: orders, refresh_token_env: TOKEN", "order", `{"values":{"name":"Ada","count":1}}`},
		"inside a request":   {false, "scopes: orders", "inside", `"Ada"`},
	} {
		t.Run(name, func(t *testing.T) {
			g := serveGuarded(t, c.stateless)
			plan := rig.Files{"main.yaml": rig.Spec([]string{login(c.keys), withCredential}, calls(c.call), calls("version"))}.Plan(t)
			o := runStaying(t, plan, start, runner.Suspended)
			g.expire()
			req := answering(o, c.answer)
			req.OnEvent = func(e runner.Event) {
				if done, ok := e.Data.(*runner.ToolFinished); ok && done.Name == c.call {
					g.expire()
				}
			}
			rig.Match(t, runStaying(t, plan, req, runner.Succeeded).Results(), `…"accept"…"Ada"…`, "202…")
			rig.Equal(t, g.orders.Load(), 1)
			rig.Equal(t, g.resources, []string{g.url, g.url, g.url})
		})
	}
}

func TestRefusalsSayWhatToAdd(t *testing.T) {
	g := serveGuarded(t, true)
	for want, layers := range map[string][]string{
		`401…; add a layer of type credential and bind it with deps: {credential: NAME}…scopes "orders"`: {`{type: mcp, config: {url: "${env.MCP_URL}/mcp"}}`},
		"401…the header Authorization was refused…":                                                      {remote},
		`403…the server asks for the scopes "orders"`:                                                    {login("scopes: other"), withCredential},
		"the credential was refused…":                                                                    {login(`scopes: orders, resource: ""`), withCredential},
	} {
		o := rig.Run(t, rig.Files{"main.yaml": rig.Spec(layers)}.Plan(t), start, runner.Failed)
		rig.Match(t, []string{o.Error.Message}, "…"+want)
	}
	rig.Equal(t, g.orders.Load(), 0)
}

func TestOneTokenIsNotSentToTwoServersUnlessTheSpecNamesItsResource(t *testing.T) {
	serveGuarded(t, true)
	other := `{name: other, type: mcp, deps: {credential: login}, config: {url: "${env.MCP_URL}/other"}}`
	contains(t, rig.Files{"main.yaml": rig.Spec([]string{login(""), withCredential, other})}.Problems(t), "main.yaml:2:", "set oauth2.resource")
	rig.Files{"main.yaml": rig.Spec([]string{login(`resource: "${env.MCP_URL}"`), withCredential, other})}.Plan(t)
}
