package spec

import (
	"encoding/json"
	"strings"
)

// IsWritten reports whether a field's key is written, even if its value is null.
func (s *Source) IsWritten(field any) bool {
	at, known := s.decoder.places[field]
	return known && !at.absent
}

// Written returns a field as it stands in the spec, in JSON and before any
// substitution. It is nil if the key is left out, and null if that is its value.
func (s *Source) Written(field any) json.RawMessage {
	if !s.IsWritten(field) {
		return nil
	}
	return s.place(field).node.JSON()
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

// LookupEnv returns a variable that is named in a field which is read verbatim.
// The variable is then among the field's [Source.Variables]. Under
// [AllowUnsetEnv] one that is not set counts as empty.
func (s *Source) LookupEnv(field any, name string) (value string, isSet bool) {
	d := s.decoder
	value, isSet = d.options.lookupEnv(name)
	d.variablesRead = append(d.variablesRead, name)
	if at := s.place(field); at.node != nil {
		d.noteMentions(at, "", usedVariable{name: name, value: value})
	}
	return value, isSet || d.options.allowUnset
}

// noteMentions records a variable for each text at or below a place that has its
// name. The key is that of the innermost mapping's entry which holds the place.
func (d *decoder) noteMentions(p place, key string, used usedVariable) {
	if before, after, found := strings.Cut(p.node.Text, "${env."+used.name+"}"); found {
		d.noteVariable(p, key, before, after, used)
	} else if strings.Contains(p.node.Text, used.name) {
		d.noteVariable(p, key, "", "", used)
	}
	for _, item := range p.node.Items {
		d.noteMentions(place{node: item}, key, used)
	}
	for _, entry := range p.node.Fields {
		d.noteMentions(place{node: entry.Value}, entry.Key, used)
	}
}
