package credential_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/testkit/rig"
)

const clientSecret = "the-client-secret"

// The test binary is also an MCP server, which tells the token that it was started with.
func TestMain(m *testing.M) {
	if token := os.Getenv("MCP_TOKEN"); token != "" {
		server := mcpServer(func(*sdk.CallToolRequest) string { return fmt.Sprintf("%.4s %s %d", token, token, os.Getpid()) })
		_ = server.Run(context.Background(), &sdk.StdioTransport{})
		return
	}
	self, _ := os.Executable()
	os.Setenv("SELF", self)
	os.Setenv("CLIENT_SECRET", clientSecret)
	rig.Main(m)
}

func mcpServer(refund func(*sdk.CallToolRequest) string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "shop", Version: "1"}, nil)
	tool := &sdk.Tool{Name: "refund", InputSchema: json.RawMessage(`{"type":"object"}`)}
	server.AddTool(tool, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: refund(req)}}}, nil
	})
	return server
}

// A shop is an OAuth server at /token, and an API and an MCP server that take its tokens.
type shop struct {
	URL string

	mu        sync.Mutex
	lifetime  int    // of a token, in seconds
	refresh   string // the one refresh token that holds
	wantsForm bool   // it takes no Basic header
	isDown    bool   // it gives no token
	takesNone bool   // the API refuses even a fresh token

	issued   []string // all access and refresh tokens
	valid    map[string]bool
	grants   []string
	attempts int // at /token
	refusals int
	refunds  int
}

func newShop(t *testing.T) *shop {
	s := &shop{lifetime: 3600, valid: map[string]bool{}, refresh: "refresh-" + rand.Text()}
	t.Setenv("REFRESH_TOKEN", s.refresh)
	tools := mcpServer(func(req *sdk.CallToolRequest) string { return s.refund(req.Extra.Header) })
	mux := http.NewServeMux()
	mux.HandleFunc("/token", s.token)
	mux.Handle("/mcp", s.guard(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tools }, nil)))
	mux.Handle("/refund", s.guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, s.refund(r.Header)) })))
	mux.Handle("/refund-and-expire", s.guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.refund(r.Header)
		s.expire()
		http.Redirect(w, r, "/refund", http.StatusSeeOther)
	})))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *shop) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *shop) expire() { s.change(func() { clear(s.valid) }) }

func (s *shop) counts() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("%d tokens, %d refusals, %d refunds", len(s.grants), s.refusals, s.refunds)
}

func (s *shop) token(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempts++
	w.Header().Set("Content-Type", "application/json")
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":%q,"error_description":"got %s%s"}`, code, r.FormValue("refresh_token"), r.FormValue("client_secret"))
	}
	_, password, _ := r.BasicAuth()
	if s.wantsForm {
		password = r.FormValue("client_secret")
	}
	grant := r.FormValue("grant_type")
	switch {
	case s.isDown:
		refuse(http.StatusServiceUnavailable, "temporarily_unavailable")
		return
	case password != clientSecret:
		refuse(http.StatusUnauthorized, "invalid_client")
		return
	case grant == "refresh_token" && r.FormValue("refresh_token") != s.refresh:
		refuse(http.StatusBadRequest, "invalid_grant")
		return
	}
	access := "access-" + rand.Text()
	reply := map[string]any{"access_token": access, "token_type": "Bearer", "expires_in": s.lifetime}
	if grant == "refresh_token" {
		s.refresh = "refresh-" + rand.Text()
		reply["refresh_token"] = s.refresh
	}
	s.valid[access] = true
	s.issued = append(s.issued, access, s.refresh)
	s.grants = append(s.grants, strings.TrimSpace(grant+" "+r.FormValue("scope")))
	_ = json.NewEncoder(w).Encode(reply)
}

func tokenIn(header http.Header) string {
	return header.Get("X-Api-Key") + strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
}

func (s *shop) accepts(header http.Header) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	accepted := s.valid[tokenIn(header)] && !s.takesNone
	if !accepted {
		s.refusals++
	}
	return accepted
}

func (s *shop) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && r.URL.Path == "/mcp" { // an MCP client's own stream, whose refusals would blur the count
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		if !s.accepts(r.Header) {
			http.Error(w, "bad token "+tokenIn(r.Header), http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// refund echoes the token, as a careless server might.
func (s *shop) refund(header http.Header) string {
	s.change(func() { s.refunds++ })
	return "refunded with " + tokenIn(header)
}

// credential returns the layer, with further keys for oauth2.
func (s *shop) credential(more string) string {
	return `{type: credential, config: {oauth2: {token_url: "` + s.URL + `/token", client_id: app, client_secret_env: CLIENT_SECRET` + more + `}}}`
}

const bound = "deps: {credential: credential}"

// tools returns a layer with the tool refund, with further keys for that.
func (s *shop) tools(more string) string {
	return `{type: tools, ` + bound + `, config: {tools: [{name: refund, http: {url: "` + s.URL + `/refund"}` + more + `}]}}`
}

func (s *shop) mcp() string { return `{type: mcp, ` + bound + `, config: {url: "` + s.URL + `/mcp"}}` }

func specOf(layers ...string) string { return "layers:\n- " + strings.Join(layers, "\n- ") + "\n" }

// start returns a session whose model the test plays.
func start(t *testing.T, layers ...string) *rig.Session {
	t.Helper()
	return rig.Start(t, specOf(layers...)+rig.Model)
}
