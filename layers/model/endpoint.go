package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/provider"
)

// An endpoint is one model at one address.
type endpoint struct {
	model   llm.Model
	keyring *keyring // nil if the layer has no credential
	// unusable says what the environment lacks. It fails calls, not the spec,
	// which may be checked away from where it runs.
	unusable *llm.Error

	info           llm.Info
	host           string
	quota          string  // its name, its address and where its key comes from
	keyNote        string  // where the key comes from, for a person
	relative       string  // the model whose window it has, if the catalogue lacks its own name
	price          *tariff // nil if there is none
	noPrice        string  // why there is none
	priceAwaitsEnv bool    // the catalogue has one, which holds once a variable is set
	regionNote     string  // where the region comes from, for a person
	retries        int
	batchSize      int // 0 if the config sets none
	stripThink     bool
	secrets        secret.Set // of the plan; set when the plan is checked
}

func newEndpoint(b *compositor.Build, c *Config, known map[string]provider.Provider) *endpoint {
	e := &endpoint{
		unusable:   &llm.Error{Code: llm.CodeModelError, Message: "the layer's config is incomplete"},
		info:       llm.Info{Provider: c.Provider, Name: c.Model, ContextWindow: c.ContextWindow, MaxOutputTokens: c.Settings.MaxTokens},
		price:      statedTariff(c.Price),
		noPrice:    "the layer's config is incomplete",
		retries:    *c.Retries,
		batchSize:  c.BatchSize,
		stripThink: c.StripThink,
	}
	if c.Provider == scriptProvider {
		e.model = Script(c.Script...)
		e.unusable = nil
		e.noPrice = "the model is a script"
		e.info.Name = cmp.Or(c.Model, scriptProvider)
		return e
	}
	p, ok := known[c.Provider]
	if !ok {
		b.Errorf(&c.Provider, "unknown provider %q%s", c.Provider, text.Hint(c.Provider, append(slices.Sorted(maps.Keys(known)), scriptProvider)))
		return e
	}
	if c.Model == "" {
		b.Errorf(&c.Model, "the provider %s needs the name of a model in the key \"model\"", p.Name)
	}
	if c.Script != nil {
		b.Errorf(&c.Script, "only the provider script takes a script")
	}
	if c.APIKeyEnv != "" && !text.IsVariable(c.APIKeyEnv) {
		b.Errorf(&c.APIKeyEnv, "expected the name of a variable, such as OPENAI_API_KEY, and not the key itself")
	}
	warnOfIgnored(b, c, p)
	e.keyring = newKeyring(b, c)
	at := locate(b, c, p)
	if e.keyring.givesKey() {
		at.keyEnv = ""
	}
	// What a local server calls a model says nothing of the window that it was started with.
	if p.KeyOptional {
		e.noPrice = "the server is your own"
	} else {
		e.consultCatalog(b, c, at)
	}
	e.quota = fmt.Sprintf("%q %q %q", c.Model, at.address, at.keyEnv)
	e.connect(b, c, p, at)
	return e
}

func warnOfIgnored(b *compositor.Build, c *Config, p provider.Provider) {
	var set map[string]json.RawMessage
	written, _ := json.Marshal(c.Settings)
	_ = json.Unmarshal(written, &set)
	for _, key := range p.Ignores {
		if set[key] != nil {
			b.Warnf(&c.Settings, "the provider %s has no setting %s, so it is not sent", p.Name, key)
		}
	}
}

// A location is where a model is, and how that was found.
type location struct {
	address   string
	keyEnv    string   // the variable that holds the key
	setBy     string   // the key or the variable that replaced the usual address, if one did
	regionEnv []string // the variables from which the provider works out its address
}

func (l location) lacksRegion() bool { return l.address == "" && len(l.regionEnv) > 0 }

// locate finds the model's address and its key. The provider's usual key goes
// only to its usual address.
func locate(b *compositor.Build, c *Config, p provider.Provider) location {
	if c.BaseURL != "" {
		return location{address: c.BaseURL, keyEnv: c.APIKeyEnv, setBy: "base_url"}
	}
	at := location{address: p.BaseURL, keyEnv: cmp.Or(c.APIKeyEnv, p.KeyEnv)}
	if address := b.Getenv(p.BaseURLEnv); address != "" {
		at.address = address
		at.setBy = p.BaseURLEnv
	}
	if at.address == "" && p.BaseURLFromEnv != nil {
		at.address = p.BaseURLFromEnv(func(name string) string {
			at.regionEnv = append(at.regionEnv, name)
			return b.Getenv(name)
		})
	}
	return at
}

// connect checks the address, reads the key and makes the model.
func (e *endpoint) connect(b *compositor.Build, c *Config, p provider.Provider, at location) {
	address := at.address
	keyEnv := at.keyEnv
	key := strings.TrimSpace(b.Secret(keyEnv))

	if at.lacksRegion() {
		e.unusable.Message = "there is no address; set " + strings.Join(at.regionEnv, " or ") + " to a region, or base_url in the spec"
		return
	}
	for _, name := range at.regionEnv {
		if e.regionNote == "" && b.Getenv(name) != "" {
			e.regionNote = "the region is from " + name
		}
	}

	base, err := url.Parse(strings.TrimSpace(address))
	switch {
	case err == nil && base.Host != "" && (base.Scheme == "http" || base.Scheme == "https"):
		e.host = base.Host
	case c.BaseURL != "":
		b.Errorf(&c.BaseURL, "expected an address that starts with http:// or https://, such as http://127.0.0.1:8080/v1")
		return
	case p.BaseURLEnv != "":
		e.unusable.Message = "set " + p.BaseURLEnv + ", or base_url in the spec, to an address that starts with http:// or https://"
		return
	}

	config := provider.Config{
		Model:         c.Model,
		BaseURL:       address,
		APIKey:        key,
		Headers:       c.Headers,
		NoStream:      !*c.Stream,
		StallTimeout:  time.Duration(c.StallTimeout),
		ContextWindow: e.info.ContextWindow,
		Accepts:       c.Accepts,
		Settings:      c.Settings,
		ExtraBody:     c.ExtraBody,
	}
	if read := b.DocumentReader(); read != nil {
		config.PDFText = func(pdf []byte) (string, error) { return read(context.Background(), "attachment.pdf", pdf) }
	}
	if e.keyring != nil {
		e.keyring.config = config
		e.keyring.newModel = p.New
	}
	model, err := p.New(config)
	if err != nil {
		b.Errorf(nil, "%v", err)
		return
	}
	own := llm.Describe(model)
	e.model = model
	e.unusable = nil
	e.info.ContextWindow = cmp.Or(c.ContextWindow, own.ContextWindow, e.info.ContextWindow)
	e.info.MaxOutputTokens = cmp.Or(own.MaxOutputTokens, e.info.MaxOutputTokens)

	atVendor := !p.KeyOptional && (address == p.BaseURL || p.BaseURL == "")
	switch {
	case e.keyring.givesKey():
		e.keyNote = "the key is the layer's credential"
	case key != "":
		e.keyNote = "the key is from " + keyEnv
	case c.APIKeyEnv == "" && hasCredentials(c.Headers):
		e.keyNote = "the key is in the headers"
	case keyEnv == "":
		e.keyNote = "no key is sent, because api_key_env names none"
	case c.APIKeyEnv != "" || atVendor:
		e.unusable = &llm.Error{Code: llm.CodeAuth, Reason: "missing_key", Message: "there is no key; set the variable " + keyEnv}
	default:
		e.keyNote = "no key is sent, because " + keyEnv + " is not set"
	}
}

func hasCredentials(headers map[string]string) bool {
	for name := range headers {
		name = strings.ToLower(name)
		if name == "authorization" || strings.HasSuffix(name, "api-key") {
			return true
		}
	}
	return false
}

func (e *endpoint) String() string {
	return strings.TrimSuffix(e.info.Provider+"/"+e.info.Name, "/"+scriptProvider)
}

// Explain names the host, the model and what is known of it.
func (e *endpoint) Explain() compositor.Explanation {
	explanation := compositor.Explanation{Notes: []string{e.String()}}
	if e.host != "" {
		explanation.Hosts = []string{e.host}
	}
	if e.info.ContextWindow > 0 {
		note := fmt.Sprintf("a context window of %d tokens", e.info.ContextWindow)
		if e.relative != "" {
			note += ", like " + e.relative
		}
		explanation.Notes = append(explanation.Notes, note)
	}
	if e.price != nil && e.price.estimate {
		explanation.Notes = append(explanation.Notes, e.price.describeEstimate())
	}
	if e.price == nil && e.info.Provider != scriptProvider {
		explanation.Notes = append(explanation.Notes, "there is no price, because "+e.noPrice)
	}
	if e.regionNote != "" {
		explanation.Notes = append(explanation.Notes, e.regionNote)
	}
	if e.unusable != nil {
		explanation.Notes = append(explanation.Notes, e.unusable.Message)
	} else if e.keyNote != "" {
		explanation.Notes = append(explanation.Notes, e.keyNote)
	}
	return explanation
}
