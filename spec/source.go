package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

// A Source knows where each value of one decoded config was written. Its
// methods take a pointer to a field of that config, or to an item of one of its
// slices; nil stands for the config as a whole.
type Source struct {
	checker *Checker
	decoder *decoder
	root    place
	read    []byte         // the contents of the files that the config names
	secrets []usedVariable // those that were read with Secret
}

func (s *Source) place(field any) place {
	if at, ok := s.decoder.places[field]; ok {
		return at
	}
	return s.root
}

// At returns the place of a field, or of the value under the given keys in it.
func (s *Source) At(field any, keys ...string) Place {
	at := s.place(field).at(keys...).public()
	at.unset = s.decoder.unset[at.Path]
	return at
}

// Errorf reports a mistake in a field.
func (s *Source) Errorf(field any, format string, args ...any) {
	s.decoder.errorf(s.place(field), format, args...)
}

// Warnf reports something in a field that is allowed but probably not meant.
func (s *Source) Warnf(field any, format string, args ...any) {
	s.decoder.warnf(s.place(field), format, args...)
}

// Missingf reports that this machine lacks what a field needs. That is a mistake,
// or only a warning under [AllowUnsetEnv], when the spec may run elsewhere.
func (s *Source) Missingf(field any, format string, args ...any) {
	if s.decoder.options.allowUnset {
		s.Warnf(field, format, args...)
	} else {
		s.Errorf(field, format, args...)
	}
}

// Getenv returns a variable of the environment that the spec was loaded with.
func (s *Source) Getenv(name string) string {
	value, _ := s.decoder.options.lookupEnv(name)
	s.checker.variablesRead = append(s.checker.variablesRead, name)
	return value
}

// Secret is [Source.Getenv] for a value that must appear in no output. It is
// masked even if the spec lists the variable under not_secret.
func (s *Source) Secret(name string) string {
	value := s.Getenv(name)
	s.checker.secrets = append(s.checker.secrets, secretValue{variable: name, value: value, always: true})
	if name != "" {
		s.checker.keys[name] = true
		s.secrets = append(s.secrets, usedVariable{name: name, value: value})
	}
	return value
}

// Path makes a path in the config absolute. A relative one starts at the folder
// of the file that the layer is written in, which is Path(".").
func (s *Source) Path(name string) string {
	if !filepath.IsAbs(name) && s.decoder.options.fsys == nil {
		name = filepath.Join(filepath.Dir(s.root.pos.File), name)
	}
	if absolute, err := filepath.Abs(name); err == nil {
		return absolute
	}
	return name
}

// Protect marks a file that the layer runs, so that no tool may change it.
func (s *Source) Protect(path string) { s.checker.files = append(s.checker.files, path) }

// Cover makes the layer's digest cover something that it has read by itself.
func (s *Source) Cover(content string) { s.read = append(s.read, content...) }

// ReadTemplate reads the text file that a field names as a prompt, in which
// the given scopes may stand.
func (s *Source) ReadTemplate(name *string, scopes ...string) Template {
	path := s.pathOf(name)
	s.Protect(path)
	data, err := s.decoder.options.readText(path)
	if err != nil {
		s.Errorf(name, "%v", err)
		return ""
	}
	content, err := text.Decode(data)
	if err != nil {
		s.Errorf(name, "%s %v", path, err)
	}
	s.Cover(content)
	return s.decoder.substitute(s.place(name), content, rules{refs: scopes, prose: true})
}

// ReadSchema reads the JSON Schema, in JSON or YAML, that a field names.
func (s *Source) ReadSchema(name *string) Schema {
	path := s.pathOf(name)
	s.Protect(path)
	node, err := s.decoder.options.readTree(path)
	if err != nil {
		s.reportUnreadable(name, problemsOf(path, err))
		return nil
	}
	s.read = append(s.read, node.JSON()...)
	var read Schema
	s.decoder.decode(place{pos: node.Pos, node: node}, reflect.ValueOf(&read).Elem(), rules{})
	return read
}

// ReadFile reads the file that a field names, of at most limit bytes, which is a whole
// number of MiB. Otherwise it reports why not. The layer says with [Source.Cover] what
// its digest takes from the file.
func (s *Source) ReadFile(name *string, limit int) (data []byte, isRead bool) {
	path := s.pathOf(name)
	s.Protect(path)
	data, err := s.decoder.options.readUpTo(path, limit)
	if err != nil {
		s.Errorf(name, "%v", err)
	}
	return data, err == nil
}

// pathOf returns the path of the file that a field names.
func (s *Source) pathOf(name *string) string { return s.decoder.options.join(s.root.pos.File, *name) }

// reportUnreadable reports a mistake inside a file at its own line, and any
// other failure at the field that names the file.
func (s *Source) reportUnreadable(name *string, problems Problems) {
	if problems[0].Line > 0 {
		s.checker.problems = append(s.checker.problems, problems...)
	} else {
		s.Errorf(name, "%s", problems[0].Message)
	}
}

const maxSpecDepth = 5 // specs that name specs

// ReadSpec loads the spec that a field names, or reports why not and returns nil.
func (s *Source) ReadSpec(name *string) *Spec {
	o := *s.decoder.options
	if o.tally.exceeded != nil { // it was reported where it happened
		return nil
	}
	if err := o.tally.addSpec(); err != nil {
		s.Errorf(name, "%v", err)
		return nil
	}
	o.parents = append(slices.Clip(o.parents), s.checker.Spec.File())
	o.parent = &s.checker.Spec
	path := s.pathOf(name)
	chain := strings.Join(append(slices.Clip(o.parents), path), " -> ")
	switch {
	case o.among(o.parents, path):
		s.Errorf(name, "the specs form a cycle: %s", chain)
		return nil
	case len(o.parents) > maxSpecDepth:
		s.Errorf(name, "specs are nested more than %d deep: %s", maxSpecDepth, chain)
		return nil
	}
	child, err := load(path, &o)
	if problems, failed := errors.AsType[Problems](err); failed {
		s.reportUnreadable(name, problems)
	}
	return child
}

// Digest fingerprints a field as it was written, before substitution and
// whatever its layout. For the whole config it also covers the files read.
func (s *Source) Digest(field any) string {
	value, _ := schema.Decode(s.place(field).node.JSON())
	if object, ok := value.(map[string]any); ok && len(object) == 0 {
		value = nil
	}
	canonical, _ := schema.Encode(value)
	if field == nil {
		canonical = fmt.Append(canonical, string(s.read))
	}
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:12])
}
