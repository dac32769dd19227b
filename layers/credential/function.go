package credential

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
)

// A Request says whose secret is wanted.
type Request struct {
	// Tenant is whose session it is, or "" if it is nobody's.
	Tenant string
	// Context has the values of the context layer, if there is one.
	Context map[string]any
}

// A Token is a secret with its expiry.
type Token struct {
	Secret  string
	Expires time.Time // zero if it is not known
}

// A Function is a Go function that a spec can name as a credential's func.
type Function struct {
	name string
	get  func(context.Context, Request) (Token, error)
}

// Func makes a source of secrets of f, for [Type]. It is called when a call needs a secret
// and there is none that is fresh, or when a server has refused the last one. Calls for
// different requests may be concurrent.
//
// Its context has the values of the run that asked first, and ends after 30 seconds; f must
// then return. Its result serves all runs with an equal request, so only the request may
// decide whose secret it is. Its error is logged, and must not quote a secret.
func Func(name string, f func(context.Context, Request) (Token, error)) Function {
	return Function{name: name, get: f}
}

func findFunction(b *compositor.Build, config *Config, functions []Function) fetcher {
	var names []string
	for _, f := range functions {
		if f.name == config.Func {
			return function(f)
		}
		names = append(names, f.name)
	}
	hint := cmp.Or(text.Hint(config.Func, names), "; a Go program that embeds compose registers its functions with credential.Type")
	b.Errorf(&config.Func, "unknown function %q%s", config.Func, hint)
	return function{}
}

// A function is a [Function] as a fetcher.
type function Function

func (f function) fetch(ctx context.Context, req Request) (fetched, error) {
	req.Context = maps.Clone(req.Context)
	token, err := f.get(ctx, req)
	return fetched{Token: token}, err
}

func (f function) Explain() compositor.Explanation {
	return compositor.Explanation{Notes: []string{"gets its secret from the function " + f.name}}
}
