// Package credential is the layer type "credential": a secret that is fetched when a
// call needs it, from an OAuth 2 server, a command or a Go function.
//
// Each tenant and each distinct context has a secret of its own. It is kept in the
// plan's memory until it expires or is refused, and is never stored.
package credential

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/spec"
)

// Config is a credential layer's config. It has exactly one of OAuth2, Command and Func.
type Config struct {
	OAuth2  *OAuth2                  `json:"oauth2,omitempty" doc:"An OAuth 2 server that gives access tokens."`
	Command []spec.Template          `json:"command,omitempty" refs:"context" prose:"true" doc:"A program and its arguments, run with no shell in the spec's folder. It prints the secret on one line."`
	Env     map[string]spec.Template `json:"env,omitempty" refs:"context" secret:"true" doc:"Variables for the command. Beside them it gets only PATH, HOME, LANG, TMPDIR, COMPOSE_TENANT and those that name a proxy or certificates."`
	Func    string                   `json:"func,omitempty" doc:"The name of a Go function that the embedding program has registered."`

	TTL *spec.Duration `json:"ttl,omitempty" doc:"The longest that a secret is used before another is fetched; 0 fetches one for each call. Default: until shortly before the expiry that comes with it, or else 5m."`
}

// A fetcher gets a new secret. It is called concurrently, for different requests.
type fetcher interface {
	fetch(ctx context.Context, req Request) (fetched, error)
	compositor.Explainer
}

// fetched is a token with any other secrets that came with it.
type fetched struct {
	Token
	others []string
}

// Type returns the layer type. Specs can name the given functions.
func Type(functions ...Function) compositor.Type {
	return compositor.Define(compositor.Type{
		Name:  "credential",
		Doc:   "A secret that is fetched when a call needs it, and never stored.",
		Slots: []compositor.Slot{runcontext.Slot()},
		Check: func(plan *compositor.Plan, c *spec.Checker) {
			warnOfUnbound(plan, c)
			chooseResources(plan, c)
		},
	}, func(b *compositor.Build, config *Config) (*layer, error) {
		if len(functions) == 1 && functions[0].name == secret.StandInFunction {
			return buildWithStandIn(b, config, functions[0])
		}
		return build(b, config, functions)
	})
}

// buildWithStandIn is for a test of a spec. It checks the config as usual, but every
// secret then comes from standIn.
func buildWithStandIn(b *compositor.Build, config *Config, standIn Function) (*layer, error) {
	l, err := build(b, config, nil)
	if err == nil {
		l.cache.source = function(standIn)
	}
	return l, err
}

type layer struct {
	context *runcontext.Values
	cache   *cache
}

var _ auth.Source = (*layer)(nil)

func build(b *compositor.Build, config *Config, functions []Function) (*layer, error) {
	values := runcontext.Of(b)
	var sources []fetcher
	if config.OAuth2 != nil {
		sources = append(sources, newOAuth(b, config.OAuth2, values))
	}
	if config.Command != nil {
		sources = append(sources, newCommand(b, config, values))
	}
	if config.Func != "" {
		sources = append(sources, findFunction(b, config, functions))
	}
	if len(sources) != 1 {
		return nil, errors.New(`a credential has exactly one of "oauth2", "command" and "func"`)
	}
	if config.Env != nil && config.Command == nil {
		b.Errorf(&config.Env, "only a command has variables")
	}
	return &layer{context: values, cache: newCache(b.Name, sources[0], (*time.Duration)(config.TTL))}, nil
}

func warnOfUnbound(plan *compositor.Plan, c *spec.Checker) {
	isBound := map[*compositor.Layer]bool{}
	for _, l := range plan.Layers {
		if l.Value == nil { // its mistake may be why
			return
		}
		for _, dep := range l.Deps {
			isBound[dep] = true
		}
	}
	for _, l := range plan.Layers {
		if _, isCredential := l.Value.(*layer); isCredential && !isBound[l] {
			c.Warnf(l.At(), "no layer uses this credential; give one deps: {credential: %s}", l.Name)
		}
	}
}

func (l *layer) Explain() compositor.Explanation { return l.cache.source.Explain() }

// Close ends the fetches that are under way.
func (l *layer) Close() error {
	l.cache.close()
	if closer, ok := l.cache.source.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
