package snapshot

import (
	"errors"
	"strings"
	"testing"

	"github.com/compose/compose/llm"
)

func TestMarshalRefusesFromOneBytePastTheLimit(t *testing.T) {
	s := Start("s")
	// Escapes make the JSON several times as long as the text.
	s.Messages = []*llm.Message{{Role: llm.RoleUser, Text: strings.Repeat("\x01", 1000)}}
	data, err := s.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.marshal(len(data)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := s.marshal(len(data) - 1); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestAStateWithBrokenTextCanBeReadBack(t *testing.T) {
	s := Start("s")
	s.Layers = []Layer{{Name: "notes", Lifecycle: LayerSuspended, State: []byte("\"caf\xe9\"")}}
	data, err := s.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Parse(data); err != nil {
		t.Error(err)
	}
}
