package dialect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/compose/compose/internal/schema"
)

// maxInlineDepth is how many schemas deep a definition is still written where it is used.
const maxInlineDepth = 12

// A writer writes one tool's schema. A definition that is used once stands in its place,
// where a model reads it most easily. The others go under $defs.
type writer struct {
	*tool
	out   []byte
	named []*definition // under $defs
	names map[*definition]string
	taken map[string]int // how often each name has been wanted
}

// A position says where a schema is written.
type position struct {
	depth    int
	isMerged bool // with other schemas of the same object
}

func (t *tool) write(properties []keyword, required []string) []byte {
	w := &writer{tool: t, names: map[*definition]string{}, taken: map[string]int{}}
	w.raw(`{"type":"object"`)
	w.key("properties")
	w.members(properties, position{})
	if required != nil {
		w.key("required")
		w.value(required)
	}
	w.raw(`,"additionalProperties":false`)
	if len(w.named) == 0 {
		return append(w.out, '}')
	}

	w.raw(`,"$defs":{`)
	for i := 0; i < len(w.named); i++ { // writing one may name more
		d := w.named[i]
		w.key(w.names[d])
		w.schema(d.root, "", position{isMerged: w.uses[d].isMerged})
	}
	return append(w.out, "}}"...)
}

// schema writes s. The description is that of the place which uses it, if any.
func (w *writer) schema(s *converted, description string, at position) {
	description = cmp.Or(description, s.description)
	isRef := s.ref != nil && !w.cut[s]
	if isRef && w.isInlined(s.ref, at) {
		at.isMerged = w.uses[s.ref].isMerged
		w.schema(s.ref.root, description, at)
		return
	}

	w.raw("{")
	if isRef {
		w.key("$ref")
		w.value("#/$defs/" + w.nameOf(s.ref))
	}
	if description = strings.TrimSpace(description + s.notes); description != "" {
		w.key("description")
		w.value(description)
	}
	at.depth++
	for _, k := range s.keywords {
		w.keyword(k, at)
	}
	if s.additional != nil && !at.isMerged {
		w.keyword(keyword{"additionalProperties", s.additional}, at)
	} else if s.isClosed && !at.isMerged {
		w.key("additionalProperties")
		w.raw("false")
	}
	w.raw("}")
}

// isInlined is also true for an argument's own schema, which has no name to refer to.
func (w *writer) isInlined(d *definition, at position) bool {
	return d.name == "" || w.uses[d].refs == 1 && at.depth < maxInlineDepth
}

func (w *writer) keyword(k keyword, at position) {
	at.isMerged = at.isMerged && (k.name == "allOf" || k.name == "anyOf")
	w.key(k.name)
	switch value := k.value.(type) {
	case json.RawMessage:
		w.raw(string(value))
	case *converted:
		w.schema(value, "", at)
	case []keyword:
		w.members(value, at)
	case []*converted:
		w.raw("[")
		for _, branch := range value {
			w.comma()
			w.schema(branch, "", at)
		}
		w.raw("]")
	}
}

func (w *writer) members(schemas []keyword, at position) {
	w.raw("{")
	for _, member := range schemas {
		w.key(member.name)
		w.schema(member.value.(*converted), "", at)
	}
	w.raw("}")
}

// nameOf returns a definition's key under $defs, which needs no escaping in a $ref.
func (w *writer) nameOf(d *definition) string {
	if name, isNamed := w.names[d]; isNamed {
		return name
	}
	name := strings.Map(safeInName, d.name)
	w.taken[name]++
	if count := w.taken[name]; count > 1 {
		name = fmt.Sprintf("%s-%d", name, count) // no other name has a hyphen
	}
	w.names[d] = name
	w.named = append(w.named, d)
	return name
}

func safeInName(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
		return r
	}
	return '_'
}

func (w *writer) raw(text string) { w.out = append(w.out, text...) }

func (w *writer) value(v any) {
	encoded, _ := schema.Encode(v) // text, or a list of texts
	w.out = append(w.out, encoded...)
}

func (w *writer) comma() {
	if last := w.out[len(w.out)-1]; last != '{' && last != '[' {
		w.raw(",")
	}
}

func (w *writer) key(name string) {
	w.comma()
	w.value(name)
	w.raw(":")
}
