package sqlite_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

// The names are in no order and the sessions take turns, so that rows have moved between pages.
func TestDeletedNamesAndTextAreInNoFileOfTheStore(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	store := must(sqlite.Open(ctx, filepath.Join(t.TempDir(), "sessions.db")))
	defer store.Close()
	host := session.New(store)
	plan := deployPlan(func() {})
	random := rand.New(rand.NewPCG(1, 2))
	var private []string
	for range 150 {
		word := []string{"public ", "private "}[random.IntN(2)]
		name := fmt.Sprint(random.Uint32(), " ", word, strings.Repeat("x", random.IntN(40)))
		prompt := strings.Repeat(word, 1+random.IntN(1<<random.IntN(10)))
		must(host.Run(ctx, plan, session.Request{Session: name, Request: runner.Request{Prompt: prompt}}))
		if random.IntN(2) == 0 {
			must(host.Run(ctx, plan, approval(name)))
		}
		if word == "private " {
			private = append(private, name)
		}
	}

	must(host.Delete(ctx, private, nil))
	if left := timesInFiles(store, "private"); left > 0 {
		t.Errorf("what was deleted is still there %d times", left)
	}
	if timesInFiles(store, "public") == 0 {
		t.Error("the other sessions' text is gone too")
	}
}

func TestDeleteSaysWhenAReaderKeepsTextInTheLog(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	store, reading := storeWithReader(t)
	host := session.New(store)

	deleted, err := host.Delete(ctx, []string{"s"}, nil)
	if len(deleted.Sessions) != 1 || err == nil || !strings.Contains(err.Error(), "write-ahead log") {
		t.Errorf("got %+v and the error %v", deleted, err)
	}
	check(reading.Rollback())
	_, _ = host.Delete(ctx, []string{"s"}, nil) // it is not found
	if left := timesInFiles(store, "private"); left > 0 {
		t.Errorf("the deleted text is still there %d times", left)
	}
}

func TestAReleasedStoreIsDeletedFromByContextAndKeepsItsUsage(t *testing.T) {
	ctx := t.Context()
	store := must(sqlite.Open(ctx, copyOfGolden(t)))
	defer store.Close()
	host := session.New(store)
	usage := func() string {
		return string(must(json.Marshal(must(host.Usage(ctx, session.UsageQuery{By: []string{"spec", "day"}})))))
	}
	before := usage()

	deleted, err := host.DeleteByContext(ctx, "tenant", "acme", nil)
	if want := []string{"done", "interrupted", "queued", "waits"}; err != nil || !slices.Equal(deleted.Sessions, want) {
		t.Errorf("got %+v and the error %v, want %q", deleted, err, want)
	}
	if after := usage(); after != before || !strings.Contains(before, `"runs":6,"requests":5`) {
		t.Errorf("the usage was %s, and is %s", before, after)
	}
}

func TestATombstoneOfAReleaseIsDeletedUnderItsName(t *testing.T) {
	ctx := t.Context()
	current := must(sqlite.Open(ctx, copyOfGolden(t)))
	defer current.Close()
	late := approval("")
	late.Snapshot = must(session.New(current).Snapshot(ctx, "waits"))

	path := copyOfGolden(t)
	released := must(sql.Open("sqlite", path))
	must(released.Exec(`UPDATE sessions SET state = NULL WHERE name = 'waits'`))
	check(released.Close())
	store := must(sqlite.Open(ctx, path))
	defer store.Close()
	host := session.New(store)
	must(host.Delete(ctx, []string{"waits"}, nil))

	plan := deployPlan(t.Fail)
	if _, err := host.Run(ctx, plan, late); err == nil || runner.AsError(err).Reason != session.ReasonDeleted {
		t.Errorf("the old snapshot got the error %v", err)
	}

	// A new session has the name, and its own snapshots go on.
	next := approval("")
	next.Snapshot = must(host.Run(ctx, plan, session.Request{Session: "waits", Request: runner.Request{Prompt: "Ship."}})).Snapshot
	must(host.Run(ctx, deployPlan(func() {}), next))
}
