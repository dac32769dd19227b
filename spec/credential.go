package spec

import (
	"slices"

	"github.com/compose/compose/internal/secret"
)

const (
	credentialScope   = "credential"
	writtenCredential = "${credential}"
)

// IsCredential reports whether r is ${credential}.
func (r Ref) IsCredential() bool { return r == Ref{Scope: "env", Name: "$credential"} }

func (r rules) takesCredential() bool { return slices.Contains(r.refs, credentialScope) }

// scopes lists those of the references that have a name, as in ${SCOPE.NAME}.
func (r rules) scopes() []string {
	all := append([]string{"env"}, r.refs...)
	return slices.DeleteFunc(all, func(scope string) bool { return scope == credentialScope })
}

// keepCredential is the lookup for a field that is a string.
func keepCredential(ref Ref) any {
	if ref.IsCredential() {
		return secret.CredentialMark
	}
	return nil
}
