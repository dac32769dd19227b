package spec

import (
	"slices"
	"strings"
)

// New is [Load] for a spec that is written in Go: it returns a copy of s to which
// the options apply. Without it, ${env.NAME} in such a spec reads the environment
// of the process; with [Env], the spec and its sub-agents read only what they are
// given, a provider's key included.
//
// It fails only if an [Edit] does, or if s was loaded from a file.
func New(s Spec, opts ...Option) (*Spec, error) {
	if s.origin != nil {
		return nil, Problems{{Place: Place{File: s.File()}, Message: "this spec is loaded already; give the options to Load"}}
	}
	s.options = newOptions(opts)
	s.Layers = slices.Clone(s.Layers)
	if err := s.options.edit(&s); err != nil {
		return nil, problemsOf("", err)
	}
	return &s, nil
}

// Literal marks text for a layer's config, or an input's schema, as plain text:
// a ${env.NAME} or any other reference in it stays as it is. Use it for all text
// that someone else wrote.
//
// The result may be joined with other text, as long as that neither ends in $
// nor leaves a ${ open.
func Literal[T ~string](text T) T {
	escaped := strings.ReplaceAll(string(text), "${", "$${")
	// At the end, a $ could form a reference with what follows.
	kept := strings.TrimRight(escaped, "$")
	if len(kept) == len(escaped) {
		return T(escaped)
	}
	return T(kept + strings.Repeat(dollar, len(escaped)-len(kept)))
}
