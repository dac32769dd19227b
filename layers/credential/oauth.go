package credential

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/transport"
	"github.com/compose/compose/layers/internal/endpoint"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/spec"
)

// OAuth2 says how to get access tokens from an OAuth 2 server.
type OAuth2 struct {
	TokenURL        string          `json:"token_url" required:"true" secret:"url" doc:"The server's token endpoint. It is https, unless it is on loopback."`
	ClientID        string          `json:"client_id" required:"true" doc:"The client's id at the server."`
	ClientSecretEnv string          `json:"client_secret_env,omitempty" secret:"true" doc:"The name of the variable that holds the client's secret. It may be left out with refresh_token_env."`
	RefreshTokenEnv string          `json:"refresh_token_env,omitempty" secret:"true" doc:"The name of the variable that holds a refresh token. Without it the grant is client credentials."`
	Scopes          []spec.Template `json:"scopes,omitempty" oneOrMany:"true" refs:"context" doc:"The scopes to ask for."`
	Resource        *string         `json:"resource,omitempty" doc:"The address of the service that the token is for; an empty text sends none. Default: the URL of the mcp layer that uses the credential."`
}

// An oauth gets access tokens, by client credentials or by a refresh token.
type oauth struct {
	config       *OAuth2
	host         string
	clientSecret string
	refreshToken string // as the environment has it
	resource     string // or empty for none
	client       *http.Client
	inForm       atomic.Bool // the client names itself in the form, and not by a Basic header
}

func newOAuth(b *compositor.Build, config *OAuth2, values *runcontext.Values) *oauth {
	o := &oauth{config: config, host: checkTokenURL(b, &config.TokenURL)}
	o.clientSecret = readSecret(b, &config.ClientSecretEnv)
	o.refreshToken = readSecret(b, &config.RefreshTokenEnv)
	if config.ClientSecretEnv == "" && config.RefreshTokenEnv == "" {
		b.Errorf(&config.ClientSecretEnv, `give "client_secret_env" for client credentials, or "refresh_token_env"`)
	}
	for i, scope := range config.Scopes {
		values.Check(b, &config.Scopes[i], scope.Refs())
	}
	if config.Resource != nil {
		o.resource = strings.TrimSpace(*config.Resource)
	}
	o.inForm.Store(o.clientSecret == "")
	o.client = endpoint.Client(transport.New())
	return o
}

// checkTokenURL returns the address's host.
func checkTokenURL(b *compositor.Build, address *string) string {
	*address = strings.TrimSpace(*address)
	parsed, err := url.Parse(*address)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		b.Errorf(address, "expected an address that starts with https://, such as https://login.example.com/oauth/token")
		return ""
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // a name gives the zero address
	if parsed.Scheme == "http" && !ip.IsLoopback() && parsed.Hostname() != "localhost" {
		b.Errorf(address, "secrets are sent to this address, so it must be https unless it is on loopback")
	}
	return parsed.Host
}

// readSecret returns the value of the variable that a field names, if it names one.
func readSecret(b *compositor.Build, name *string) string {
	if *name == "" {
		return ""
	}
	if !text.IsVariable(*name) {
		b.Errorf(name, "expected the name of a variable, such as CLIENT_SECRET, and not its value")
		return ""
	}
	value := strings.TrimSpace(b.Secret(*name))
	if value == "" {
		b.Missingf(name, "the variable %s is not set", *name)
	}
	return value
}

func (o *oauth) fetch(ctx context.Context, req Request) (fetched, error) {
	ctx, cancel := withoutValues(ctx)
	defer cancel()
	ctx = context.WithValue(ctx, oauth2.HTTPClient, o.client)
	grant := &clientcredentials.Config{TokenURL: o.config.TokenURL, ClientID: o.config.ClientID, ClientSecret: o.clientSecret}
	grant.EndpointParams = url.Values{}
	if o.resource != "" {
		grant.EndpointParams.Set("resource", o.resource)
	}
	for _, template := range o.config.Scopes {
		scope := template.Expand(func(ref spec.Ref) any { return ref.In(req.Context) })
		if len(template.Refs()) > 0 && len(strings.Fields(scope)) != 1 {
			return fetched{}, fmt.Errorf("the context makes %q of one scope", text.Line(scope, 100))
		}
		grant.Scopes = append(grant.Scopes, scope)
	}
	if o.config.RefreshTokenEnv != "" {
		return o.refresh(ctx, grant)
	}
	return o.request(ctx, grant)
}

// request asks the server for a token. The one other secret that may come is a refresh token.
func (o *oauth) request(ctx context.Context, grant *clientcredentials.Config) (fetched, error) {
	token, err := o.post(ctx, grant)
	if err != nil {
		return fetched{}, o.explain(err, grant.EndpointParams.Get("refresh_token"))
	}
	got := fetched{Token: Token{Secret: token.AccessToken, Expires: token.Expiry}}
	if token.RefreshToken != "" {
		got.others = []string{token.RefreshToken}
	}
	return got, nil
}

// post names the client in the way that the server wants. The library would try the other way
// after any failure, and so send a refresh token twice and report the wrong error.
func (o *oauth) post(ctx context.Context, grant *clientcredentials.Config) (*oauth2.Token, error) {
	if o.inForm.Load() {
		grant.AuthStyle = oauth2.AuthStyleInParams
		return grant.Token(ctx)
	}
	grant.AuthStyle = oauth2.AuthStyleInHeader
	token, err := grant.Token(ctx)
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	if !refused || refusal.ErrorCode == "invalid_grant" || refusal.Response.StatusCode >= http.StatusTooManyRequests {
		return token, err
	}
	grant.AuthStyle = oauth2.AuthStyleInParams
	token, formErr := grant.Token(ctx)
	if formErr == nil {
		o.inForm.Store(true)
		return token, nil
	}
	if refusal.ErrorCode == "invalid_scope" { // then the server knew the client
		return nil, err
	}
	return nil, formErr
}

// explain words a failure. Of a reply it quotes only the standard fields of an error,
// since the rest may hold a token.
func (o *oauth) explain(err error, refreshToken string) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("%s gave no token: %w", o.host, endpoint.Cause(err))
	}
	message := fmt.Sprintf("%s answered HTTP %d", o.host, refusal.Response.StatusCode)
	secrets := secret.Set{}.With(o.clientSecret, refreshToken)
	for _, said := range []string{refusal.ErrorCode, refusal.ErrorDescription} {
		if said != "" {
			message += ": " + text.Line(secrets.Redact(said), 200)
		}
	}
	if refusal.ErrorCode == "invalid_grant" && refreshToken != "" {
		message += "; the refresh token in " + o.config.RefreshTokenEnv + " may have expired, or have been replaced in another process"
	}
	if refusal.ErrorCode == "invalid_target" {
		message += fmt.Sprintf("; the resource was %q, and oauth2.resource sets another", o.resource)
	}
	return errors.New(message)
}

func (o *oauth) Explain() compositor.Explanation {
	note := "gets tokens by client credentials"
	if o.config.RefreshTokenEnv != "" {
		note = "gets tokens by the refresh token in " + o.config.RefreshTokenEnv
	}
	explanation := compositor.Explanation{Notes: []string{note}}
	if o.host != "" {
		explanation.Hosts = []string{o.host}
	}
	return explanation
}

func (o *oauth) Close() error {
	o.client.CloseIdleConnections()
	return nil
}
