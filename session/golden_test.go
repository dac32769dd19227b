package session_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/snapshot"
)

var update = flag.Bool("update", false, "write the golden files of version 2 anew; only until that version is released")

const (
	goldenSQLite     = "sqlite/testdata/version-2.db"
	goldenPostgreSQL = "postgres/testdata/version-2.sql"
	goldenSnapshot   = "../snapshot/testdata/version2-waits.json"
)

// A fullStore has all that a store of version 2 keeps.
type fullStore interface {
	session.ScheduleStore
	session.Store
	runner.MemoryStore
}

func newDeskOn(t *testing.T, store fullStore) *desk {
	d := newDesk(t, "")
	d.host = session.New(store)
	d.sender = d.host
	return d
}

// fillGolden leaves a session with each kind of wait, and with a message of each kind in
// its mailbox. It returns the session's snapshot.
func fillGolden(t *testing.T, store fullStore) []byte {
	d := newDeskOn(t, store)
	result := d.run(runner.Suspended, say("1 ship refund lookup listen ticket"))
	d.check(d.post(session.Message{Key: "k", Prompt: "2 remind"}))
	d.check(d.post(session.Message{Signal: "paid", Value: json.RawMessage("9007199254740993")}))
	d.check(d.post(session.Message{Answers: decide("ship-1", true, "kim")}))
	d.check(store.SaveMemory(t.Context(), "kim", runner.Memory{ID: "m1", Text: "Likes tea."}, 10))
	d.check(store.SaveSchedule(t.Context(), session.ScheduleState{Spec: "desk", Layer: "daily", Version: 1, Cron: "0 9 * * *"}))
	return must(result.Snapshot.Marshal())
}

func TestGoldenSQLiteStoreOfVersion2GoesOnWithItsMessages(t *testing.T) {
	if *update {
		rig.Must(t, os.RemoveAll(goldenSQLite))
		store := must(sqlite.Open(t.Context(), goldenSQLite))
		rig.Must(t, os.WriteFile(goldenSnapshot, fillGolden(t, store), 0o600))
		rig.Must(t, store.Close())
	}
	path := filepath.Join(t.TempDir(), "golden.db")
	rig.Must(t, os.WriteFile(path, must(os.ReadFile(goldenSQLite)), 0o600))
	store := must(sqlite.Open(t.Context(), path))
	defer store.Close()
	finishGolden(t, store)
}

func TestGoldenPostgreSQLStoreOfVersion2GoesOnWithItsMessages(t *testing.T) {
	server := pgtest.Start(t)
	if *update {
		url := server.Database(t)
		store := must(postgres.Open(t.Context(), url))
		fillGolden(t, store)
		rig.Must(t, store.Close())
		rig.Must(t, os.WriteFile(goldenPostgreSQL, []byte(server.Dump(t, url)), 0o600))
	}
	url := server.Database(t)
	pgtest.Exec(t, url, string(must(os.ReadFile(goldenPostgreSQL))))
	store := must(postgres.Open(t.Context(), url))
	defer store.Close()
	finishGolden(t, store)
}

// finishGolden takes the session of fillGolden to its end.
func finishGolden(t *testing.T, store fullStore) {
	d := newDeskOn(t, store)
	d.equal("the listed calls", d.pending(true), []string{"listen-1", "lookup-1", "refund-1", "ticket-1"})
	d.wantRefusal(d.post(session.Message{Answers: decide("ship-1", false, "")}), runner.CodeConflict, session.ReasonAnswered, `approved by "kim"`)
	d.check(d.post(session.Message{Key: "k", Prompt: "2 remind"}))
	d.run(runner.Succeeded, runner.Request{Answers: runner.Answers{Calls: map[string]any{"ticket-1": "closed"}}})
	d.equal("what was said", d.said()[:2], []string{"1 ship refund lookup listen ticket", "2 remind"})
	d.equal("the signal", string(d.resumed["listen-1"].Value), "9007199254740993")
	d.equal("how often the approved call ran", d.times("s", "ship-1"), 1)

	d.equal("the memory", must(store.Memories(t.Context(), "kim"))[0].Text, "Likes tea.")
	schedules, _, err := store.Schedules(t.Context())
	d.check(err)
	d.equal("the schedule", schedules[0].Cron, "0 9 * * *")
}

func TestGoldenSnapshotOfVersion2GoesOnWithItsWaits(t *testing.T) {
	d := newDesk(t, "")
	answers := decide("refund-1", true, "")
	answers.Calls = map[string]any{"ticket-1": "closed"}
	req := runner.Request{Snapshot: must(snapshot.ReadFile(goldenSnapshot)), Answers: answers}
	result := must(runner.Run(t.Context(), d.plan, req))
	d.equal("what still waits", []string{result.Deferred[0].ID, result.Deferred[1].Signal, result.BackgroundCalls[0].ID}, []string{"ship-1", "paid", "lookup-1"})
	d.equal("the tool's state", string(d.resumed["ticket-1"].State), `"ticket-1"`)
	d.equal("how often the approved call ran", d.times("s", "refund-1"), 1)
}
