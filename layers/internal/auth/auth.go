// Package auth is what the layers that send a credential know of the layer that
// fetches it. It links none of the code that fetches.
package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// SlotName is the name of the [Slot].
const SlotName = "credential"

// A Source is the value of a credential layer. Its instance is a [Credential].
type Source interface {
	// CredentialFor returns the credential of the run that ctx comes from. Outside a run
	// it is that of no tenant and no inputs.
	CredentialFor(ctx context.Context) (Credential, error)
}

// A Credential is the secret of one tenant and one context. Its methods are safe for
// concurrent use, also after its run has ended.
type Credential interface {
	// Secret returns a secret that has not expired, and fetches one if need be. If refused
	// is the current secret, it fetches another. The run masks the result.
	Secret(ctx context.Context, refused string) (string, error)
	// Latest returns the secret that was fetched last, or "". It fetches nothing.
	Latest() string
	// Known returns the latest secrets, for masking.
	Known() []string
	// Key is the same for the same tenant and context. It holds no fetched secret.
	Key() string
}

// A Resource is the value of a layer whose server wants tokens that were issued for it
// alone, as RFC 8707 describes.
type Resource interface {
	// Resource returns the server's address, or "" if it has none.
	Resource() string
}

// Slot returns the slot "credential". It never binds by itself, so that a secret goes
// only where a spec sends it.
func Slot(doc string) compositor.Slot {
	return compositor.Slot{Name: SlotName, Doc: doc, Accepts: reflect.TypeFor[Source]()}
}

// Of returns the source that is bound to a layer's [Slot], or nil.
func Of(b *compositor.Build) Source {
	source, _ := b.Dep(SlotName).(Source)
	return source
}

// In returns the credential of the layer that offers a call's tool, or nil.
func In(call *runner.Call) Credential {
	credential, _ := call.Layer.Dep(SlotName).(Credential)
	return credential
}

// Placed reports whether ${credential} stands in a field's values. Each such value is a
// mistake if no layer is bound.
func Placed[T ~string](b *compositor.Build, field *map[string]T) bool {
	placed := false
	for _, value := range *field {
		placed = placed || strings.Contains(string(value), secret.CredentialMark)
	}
	if placed && Of(b) == nil {
		b.Errorf(field, "${credential} needs a layer of type credential, bound with deps: {credential: NAME}")
	}
	return placed
}

// WarnIfInCommand warns of a ${credential} among the words of a command, where it is only text.
func WarnIfInCommand(b *compositor.Build, command *[]spec.Template) {
	isMeant := func(word spec.Template) bool {
		return strings.Contains(strings.ReplaceAll(string(word), "$${", ""), "${credential}")
	}
	if i := slices.IndexFunc(*command, isMeant); i >= 0 && Of(b) != nil {
		b.Warnf(&(*command)[i], "${credential} stays as it is, since other users of a machine can read a command line; pass it through env")
	}
}

// Fill returns a lookup that gives secret for ${credential}, and asks others for the rest.
func Fill(secret string, others func(spec.Ref) any) func(spec.Ref) any {
	return func(ref spec.Ref) any {
		if ref.IsCredential() {
			return secret
		}
		return others(ref)
	}
}

// IsRefusal reports whether a reply says that the server did not act on a request for
// want of a credential. A 401 for the page that a finished write redirects to does not.
func IsRefusal(sent *http.Request, reply *http.Response) bool {
	return reply.StatusCode == http.StatusUnauthorized && reply.Request.Method == sent.Method
}

// A Refusal is the error of a request that a server turned away with a 401.
type Refusal struct{ Err error }

func (r *Refusal) Error() string { return r.Err.Error() }

// Unwrap returns the error that describes the reply.
func (r *Refusal) Unwrap() error { return r.Err }

// NoEffect returns an error with the message of err that is also [runner.ErrNoEffect].
func NoEffect(err error) error { return noEffect{err} }

type noEffect struct{ error }

func (e noEffect) Unwrap() []error { return []error{e.error, runner.ErrNoEffect} }

// Get returns a credential's secret. Its error is [runner.ErrNoEffect].
func Get(ctx context.Context, credential Credential) (string, error) {
	secret, err := credential.Secret(ctx, "")
	if err != nil {
		return "", NoEffect(err)
	}
	return secret, nil
}

// Try calls send with a credential's secret, or with "" if the credential is nil. After a
// [*Refusal] it renews the secret and calls send once more. The error is
// [runner.ErrNoEffect] if no secret can be had, or if the renewed one is refused too.
func Try[T any](ctx context.Context, credential Credential, send func(secret string) (T, error)) (T, error) {
	if credential == nil {
		return send("")
	}
	var none T
	secret, err := Get(ctx, credential)
	if err != nil {
		return none, err
	}
	result, err := send(secret)
	if !isRefused(err) {
		return result, err
	}

	secret, err = credential.Secret(ctx, secret)
	if err != nil {
		return none, NoEffect(fmt.Errorf("after HTTP 401, %w", err))
	}
	result, err = send(secret)
	if isRefused(err) {
		return none, NoEffect(fmt.Errorf("the credential was refused, also once it was renewed: %w", err))
	}
	return result, err
}

func isRefused(err error) bool {
	_, refused := errors.AsType[*Refusal](err)
	return refused
}
