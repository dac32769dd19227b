package spec

import (
	"path/filepath"
	"slices"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/yamltree"
)

// A usedVariable is one ${env.NAME} in a config.
type usedVariable struct {
	name, value string
	credential  bool // its name, or where it stands, says that it is one
}

// nearby is how many bytes on each side of a variable tell where it stands.
const nearby = 200

var (
	beforeUserinfo = lazy.Regexp(`://[^/?@\s]*$`)
	afterUserinfo  = lazy.Regexp(`^[^/?\s]*@`)
	// The name that a text gives a value to, as in ?token=…, --token=… or Authorization: Bearer ….
	givenTo   = lazy.Regexp(`([\w.-]+)["']?(?:=|: )["']?(?:Bearer |Basic )?$`)
	urlOrigin = lazy.Regexp(`^[a-z][a-z0-9+]*://[^/?#\s]*`)
)

// noteVariable records a variable in a scalar, between the given texts. The key
// is that of the mapping's entry which holds the scalar, or "".
func (d *decoder) noteVariable(p place, key, before, after string, used usedVariable) {
	before = before[max(0, len(before)-nearby):]
	after = after[:min(len(after), nearby)]
	inUserinfo := beforeUserinfo().MatchString(before) && afterUserinfo().MatchString(after)
	used.credential = inUserinfo || secret.NamesCredential(used.name) || secret.NamesCredential(key)
	if match := givenTo().FindStringSubmatch(before); match != nil && secret.NamesCredential(match[1]) {
		used.credential = true
	}

	if d.variables == nil {
		d.variables = map[*yamltree.Node][]usedVariable{}
	}
	d.variables[p.node] = append(d.variables[p.node], used)
}

// Variables lists the variables of the environment that stand in a field, as
// NAME=value and in alphabetical order. Together with [Source.Digest] they tell
// whether the field has changed. For the whole config it also lists those that
// were read with [Source.Secret]. The values may be ones that are masked.
//
// What is plainly a credential is left out of a value, unless not_secret names
// the variable. That includes a variable that any layer reads with
// [Source.Secret], so the list is final only when all layers are built. An
// absolute path below the spec's folder is made [Source.PortablePath].
func (s *Source) Variables(field any) []string {
	var uses []usedVariable
	if len(s.decoder.variables) > 0 {
		uses = s.appendUses(uses, s.place(field).node)
	}
	if field == nil {
		uses = append(uses, s.secrets...)
	}

	var found []string
	for _, used := range uses {
		found = append(found, used.name+"="+s.comparedValue(used))
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (s *Source) appendUses(uses []usedVariable, node *yamltree.Node) []usedVariable {
	if node == nil {
		return uses
	}
	uses = append(uses, s.decoder.variables[node]...)
	for _, item := range node.Items {
		uses = s.appendUses(uses, item)
	}
	for _, entry := range node.Fields {
		uses = s.appendUses(uses, entry.Value)
	}
	return uses
}

// comparedValue returns the part of a variable's value whose change matters.
func (s *Source) comparedValue(used usedVariable) string {
	value := used.value
	if !s.isNotSecret(used.name) {
		value = secret.StripCredentials(value)
		if used.credential || s.checker.keys[used.name] {
			// Even a URL that is a credential as a whole keeps its host when it is rotated.
			value = urlOrigin().FindString(value)
		}
	}
	if filepath.IsAbs(value) {
		if path := s.PortablePath(value); !filepath.IsAbs(path) {
			return "./" + path
		}
	}
	return value
}

// isNotSecret reports whether this spec, or one that led to it, lists a
// variable under not_secret.
func (s *Source) isNotSecret(name string) bool {
	current := &s.checker.Spec
	for current != nil {
		if slices.Contains(current.NotSecret, name) {
			return true
		}
		if current.origin == nil {
			break
		}
		current = current.origin.options.parent
	}
	return false
}

// PortablePath is [Source.Path] in a form that stays the same when the spec is moved
// with its files: relative to the folder of the outermost spec, with slashes.
// Only a name that is absolute and lies outside that folder stays absolute.
func (s *Source) PortablePath(name string) string {
	path := s.Path(name)
	relative, err := filepath.Rel(s.outermostFolder(), path)
	if err != nil || filepath.IsAbs(name) && !filepath.IsLocal(relative) {
		return filepath.ToSlash(path)
	}
	return filepath.ToSlash(relative)
}

// outermostFolder returns the folder of the spec that no other spec names. For
// one that is not a file on disk it is the working directory.
func (s *Source) outermostFolder() string {
	options := s.decoder.options
	file := s.checker.Spec.File()
	if len(options.parents) > 0 {
		file = options.parents[0]
	}
	if options.fsys != nil {
		file = ""
	}
	folder, _ := filepath.Abs(filepath.Dir(file)) // it fails only if the working directory is gone
	return folder
}
