package session_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

// A numberingStore writes a run's number into its opening, and not its time, as a store that
// was written for the first release may.
type numberingStore struct{ session.Store }

func (s numberingStore) Begin(ctx context.Context, o *session.Opening) error {
	own := *o
	err := s.Store.Begin(ctx, &own)
	o.Run.Number = own.Run.Number
	return err
}

func TestAcceptReturnsTheRunAsItIsStored(t *testing.T) {
	file, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
	rig.Must(t, err)
	defer file.Close()
	plan := rig.Plan(t, `layers: [{type: model, config: {provider: script, script: [{text: Hi.}]}}]`)

	for name, store := range map[string]session.Store{"SQLite": file, "a store that gives only the number": numberingStore{file}} {
		t.Run(name, func(t *testing.T) {
			host := session.New(store)
			accepted, err := host.Accept(t.Context(), plan, session.Request{Request: runner.Request{Prompt: "Hi"}})
			rig.Must(t, err)
			stored, err := host.Find(t.Context(), accepted.ID)
			rig.Must(t, err)
			rig.Equal(t, accepted, stored)
		})
	}
}
