package spec

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose/compose/internal/yamltree"
)

// A usedVariable is one ${env.NAME} in a config.
type usedVariable struct {
	name, value string
	// public is the value without the parts that stand where secrets go.
	public string
}

var urlUserinfo = regexp.MustCompile(`//[^/?]*@`)

// noteVariable records a variable in a scalar, between the given texts.
func (d *decoder) noteVariable(p place, rule, before, after string, used usedVariable) {
	used.public = publicPart(rule, before, after, used.value)
	if d.variables == nil {
		d.variables = map[*yamltree.Node][]usedVariable{}
	}
	d.variables[p.node] = append(d.variables[p.node], used)
}

func publicPart(rule, before, after, value string) string {
	switch rule {
	case "true":
		return ""
	case "url":
		if inQuery, inCredentials := placeInURL(before, after); inQuery || inCredentials {
			return ""
		}
		value = urlUserinfo.ReplaceAllString(value, "//") // it may hold a whole URL
		return queryValue.ReplaceAllStringFunc(value, func(pair string) string {
			return pair[:strings.IndexByte(pair, '=')+1]
		})
	}
	return value
}

// Variables lists the variables of the environment that stand in a field, as
// NAME=value and in alphabetical order. Together with [Source.Digest] they tell
// whether the field has changed.
//
// Whatever stands where secrets go is left out of a value, however short it is,
// unless not_secret names the variable. An absolute path below the spec's folder
// is made [Source.Portable].
func (s *Source) Variables(field any) []string {
	if len(s.decoder.variables) == 0 {
		return nil
	}
	found := s.appendVariables(nil, s.place(field).node)
	slices.Sort(found)
	return slices.Compact(found)
}

func (s *Source) appendVariables(found []string, node *yamltree.Node) []string {
	if node == nil {
		return found
	}
	for _, used := range s.decoder.variables[node] {
		value := used.public
		if s.isNotSecret(used.name) {
			value = used.value
		}
		if filepath.IsAbs(value) {
			if path := s.Portable(value); !filepath.IsAbs(path) {
				value = "./" + path
			}
		}
		found = append(found, used.name+"="+value)
	}
	for _, item := range node.Items {
		found = s.appendVariables(found, item)
	}
	for _, entry := range node.Fields {
		found = s.appendVariables(found, entry.Value)
	}
	return found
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

// Portable is [Source.Path] in a form that stays the same when the spec is moved
// with its files: relative to the folder of the outermost spec, with slashes.
// Only a name that is absolute and lies outside that folder stays absolute.
func (s *Source) Portable(name string) string {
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
