package model

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/provider"
)

// maxKeyedModels is how many models a keyring holds before it starts afresh.
const maxKeyedModels = 1000

// A keyring makes an endpoint's model anew for each secret of its credential. So every
// provider works with a credential, and none has to know of it.
type keyring struct {
	source auth.Source
	isKey  bool // else the secret stands in the headers

	config   provider.Config
	newModel func(provider.Config) (llm.Model, error)

	mu     sync.Mutex
	models map[string]keyedModel // by the credential's key
}

type keyedModel struct {
	secret string
	model  llm.Model
}

// newKeyring returns nil if the layer has no credential.
func newKeyring(b *compositor.Build, c *Config) *keyring {
	inHeaders := auth.Placed(b, &c.Headers)
	source := auth.Of(b)
	if source == nil {
		return nil
	}
	const advice = "and so does the layer's credential; remove one of them, or put ${credential} in a header of its own"
	switch {
	case !inHeaders && c.APIKeyEnv != "":
		b.Errorf(&c.APIKeyEnv, "this gives the key, %s", advice)
	case !inHeaders && hasCredentials(c.Headers):
		b.Errorf(&c.Headers, "a header gives the key, %s", advice)
	}
	return &keyring{source: source, isKey: !inHeaders, models: map[string]keyedModel{}}
}

// givesKey reports whether the provider's key is a credential. The keyring may be nil.
func (k *keyring) givesKey() bool { return k != nil && k.isKey }

// modelWith returns the model that sends a secret.
func (k *keyring) modelWith(credential auth.Credential, value string) (llm.Model, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if known := k.models[credential.Key()]; known.secret == value {
		return known.model, nil
	}
	config := k.config
	if k.isKey {
		config.APIKey = value
	}
	config.Headers = maps.Clone(config.Headers)
	for name, header := range config.Headers {
		config.Headers[name] = strings.ReplaceAll(header, secret.CredentialMark, value)
	}
	model, err := k.newModel(config)
	if err != nil {
		return nil, err
	}
	if len(k.models) >= maxKeyedModels {
		clear(k.models)
	}
	k.models[credential.Key()] = keyedModel{secret: value, model: model}
	return model, nil
}

// withKey calls send with the endpoint's model. If that has a credential, and send fails with
// a 401 and no part of an answer, it renews the secret and calls send once more.
func withKey[T any](ctx context.Context, e *endpoint, send func(llm.Model) (result T, hasAnswer bool, err error)) (T, error) {
	var result T
	k := e.keyring
	if k == nil {
		result, _, err := send(e.model)
		return result, err
	}
	credential, err := k.source.CredentialFor(ctx)
	if err != nil {
		return result, noKey(err)
	}

	value := ""
	for range 2 {
		value, err = credential.Secret(ctx, value)
		if err != nil {
			return result, noKey(err)
		}
		var model llm.Model
		model, err = k.modelWith(credential, value)
		if err != nil {
			return result, err
		}
		var hasAnswer bool
		result, hasAnswer, err = send(model)
		failure, failed := errors.AsType[*llm.Error](err)
		if !failed {
			break
		}
		maskFailure(failure, secret.Set{}.With(credential.Known()...))
		if hasAnswer || failure.Status != http.StatusUnauthorized {
			break
		}
	}
	return result, err
}

func noKey(err error) error {
	return &llm.Error{Code: llm.CodeAuth, Reason: "missing_key", Message: err.Error(), NotAboutMessages: true}
}

// maskFailure masks a provider's words before anything cuts them short.
func maskFailure(failure *llm.Error, secrets secret.Set) {
	texts := []*string{&failure.Message, &failure.Detail, &failure.Reason}
	if failure.Remedies != nil {
		texts = append(texts, &failure.Remedies.RefusalKey)
	}
	for _, text := range texts {
		if masked := secrets.Redact(*text); masked != *text {
			*text = masked
		}
	}
}

// keyed returns the model to ask, which sends the run's credential if there is one.
func (e *endpoint) keyed() llm.Model {
	if e.keyring == nil {
		return e.model
	}
	return llm.ModelFunc(func(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
		return withKey(ctx, e, func(model llm.Model) (*llm.Response, bool, error) {
			resp, err := model.Generate(ctx, req, stream)
			return resp, resp != nil, err
		})
	})
}

// keyedCall is [endpoint.keyed] for a call of another of the model's services.
func keyedCall[M, T any](e *endpoint, call func(context.Context, M) (T, error)) func(context.Context, M) (T, error) {
	return func(ctx context.Context, _ M) (T, error) {
		return withKey(ctx, e, func(model llm.Model) (T, bool, error) {
			result, err := call(ctx, model.(M)) // its provider makes models of one type
			return result, false, err
		})
	}
}
