package spec

import (
	"encoding/json"
	"strings"
)

// Written returns a field as it stands in the spec, in JSON and before any
// substitution. It is nil if the key is left out, and null if that is its value.
func (s *Source) Written(field any) json.RawMessage {
	at, known := s.decoder.places[field]
	if !known || at.absent {
		return nil
	}
	return at.node.JSON()
}

// AtOffset is [Source.At] for one byte of a text that is read verbatim. The
// place has the line and column at which that byte is written.
func (s *Source) AtOffset(field any, offset int, keys ...string) Place {
	at := s.place(field).at(keys...)
	if at.node != nil && at.node.Pos.Line > 0 {
		at.pos = at.node.PosOf(offset)
	}
	return at.public()
}

// ErrorfAt is [Source.Errorf] for a place in the config.
func (s *Source) ErrorfAt(at Place, format string, args ...any) {
	s.checker.Errorf(at, format, args...)
}

// Variable returns what ${env.REFERENCE} stands for in a text that is read
// verbatim, under the given keys of a field. The reference is NAME or
// NAME:-default. As in any other text, an unset variable is a mistake and a set
// one is among [Source.Variables].
//
// Under [AllowUnsetEnv] the value may be unknown. It is then empty.
func (s *Source) Variable(field any, reference string, keys ...string) (value string, known bool) {
	written := "${env." + reference + "}"
	if written == dollar {
		return "$", true
	}
	at := s.place(field).at(keys...)
	before, after := "", ""
	if at.node != nil {
		before, after, _ = strings.Cut(at.node.Text, written)
	}
	key := ""
	if len(keys) > 0 {
		key = keys[len(keys)-1]
	}
	value = s.decoder.variable(at, reference)
	name, _, _ := strings.Cut(reference, ":-")
	s.decoder.noteVariable(at, key, before, after, usedVariable{name: name, value: value})
	return value, !s.decoder.unset[at.path]
}
