// Package target helps layers to say where their tools' calls go, which is what
// an approval covers beside the arguments.
//
// What is compared of a target is the same for every call of a tool in one session:
// it leaves ${args.…} and ${call.…} as they are written, since the runner compares the
// arguments by itself. The line that a person sees has their values.
package target

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/spec"
)

// Fields returns a function that gives one detail for some fields of a config.
// It covers how each is written, and the values of its variables that are not
// credentials. Call it only in a run: a later layer may yet use one as its key.
func Fields(b *compositor.Build, fields ...any) func() string {
	source := b.Source
	return sync.OnceValue(func() string {
		var parts []any
		for _, field := range fields {
			parts = append(parts, source.Digest(field), source.Variables(field))
		}
		return Exact(fmt.Sprintf("%q", parts))
	})
}

// Values holds what references stand for throughout a session, and its secrets.
type Values struct {
	Inputs  map[string]any
	Context map[string]any
	Secrets secret.Set
	// Call gives the values of ${args.…} and ${call.…}. It is nil if the target is that of no one call.
	Call func(spec.Ref) any
}

// Lookup returns the value of a reference to an input or to the context. Any
// other reference stands for itself.
func (v Values) Lookup(ref spec.Ref) any {
	switch ref.Scope {
	case "inputs":
		return ref.In(v.Inputs)
	case "context":
		return ref.In(v.Context)
	}
	return ref.String()
}

var noValues = Exact("{}")

// Details returns one detail for the values of some references, with their types.
// The credentials of a URL in a text are left out.
func (v Values) Details(refs []spec.Ref) string {
	if len(refs) == 0 {
		return noValues
	}
	values := map[string]any{}
	for _, ref := range refs {
		value := v.Lookup(ref)
		if text, isText := value.(string); isText && secret.NamesCredential(ref.Name) {
			value = v.Secrets.Redact(text)
		} else if isText {
			value = secret.StripCredentials(text)
		}
		values[ref.String()] = value
	}
	return Exact(schema.Text(values))
}

// Exact returns a detail that changes whenever text does. The runner masks known
// secrets before it compares targets, which would make two addresses look alike
// if the spec also passes their variable where secrets go.
func Exact(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// Folder names a folder for a person, given its [spec.Source.PortablePath] path.
func Folder(path string) string {
	if path == "." {
		return "the spec's folder"
	}
	return path
}

// A Mounter is a layer's instance that makes files readable in a workspace while
// a run goes on.
type Mounter interface {
	// Mounts returns the portable paths under which it may do so in the given
	// workspace. They are the same however far the run has come.
	Mounts(workspace any) []string
}
