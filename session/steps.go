package session

import (
	"bytes"
	"errors"
	"slices"

	"github.com/compose/compose/internal/blobs"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/snapshot"
)

// The steps of a session's flow are stored like its messages, in parts, so that a run
// writes only the entries that it has appended. Their parts come after those of the
// messages, and are told from them by being an object.

// A stepsPart is the content of a [Part] that holds entries of a flow.
type stepsPart struct {
	Steps []*snapshot.Step `json:"steps"`
}

func holdsSteps(part Part) bool { return bytes.HasPrefix(part.Messages, []byte("{")) }

// keptSteps returns how many entries next has taken over from base, as they were. That
// is all of them, or none if the run began another flow or compacted this one.
func keptSteps(base, next *snapshot.Snapshot) int {
	if base == nil || base.Flow == nil || next.Flow == nil {
		return 0
	}
	n := len(base.Flow.Steps)
	if n == 0 || n > len(next.Flow.Steps) || base.Flow.Steps[n-1] != next.Flow.Steps[n-1] {
		return 0
	}
	return n
}

// encodeSteps returns the part with a flow's entries after the first few.
func encodeSteps(s *snapshot.Snapshot, kept int) (Part, error) {
	data, err := schema.Encode(stepsPart{Steps: s.Flow.Steps[kept:]})
	return Part{From: len(s.Messages) + 1 + kept, Messages: data}, err
}

// withoutSteps returns a copy of a flow that has no entries.
func withoutSteps(flow *snapshot.Flow) *snapshot.Flow {
	return &snapshot.Flow{Start: flow.Start, Outline: flow.Outline, Steps: []*snapshot.Step{}}
}

// joinSteps gives a snapshot's flow the entries of its parts.
func joinSteps(s *snapshot.Snapshot, parts []Part) error {
	for _, part := range parts {
		if part.From != len(s.Messages)+1+len(s.Flow.Steps) {
			return errMissingSteps
		}
		stretch, err := blobs.Decode(part.Messages, parseSteps)
		if err != nil {
			return err
		}
		s.Flow.Steps = append(s.Flow.Steps, stretch.Steps...)
	}
	if slices.Contains(s.Flow.Steps, nil) {
		return errMissingSteps
	}
	s.Deferred = s.Waiting()
	return nil
}

var errMissingSteps = errors.New("some steps of its flow are missing")

func parseSteps(data []byte) (stepsPart, error) {
	var part stepsPart
	err := decode(data, &part)
	return part, err
}

// withAllWaiting returns a snapshot whose Deferred is not brief.
func withAllWaiting(s *snapshot.Snapshot) *snapshot.Snapshot {
	if s.Flow == nil {
		return s
	}
	full := *s
	full.Deferred = s.Waiting()
	return &full
}
