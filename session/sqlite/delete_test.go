package sqlite_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"path/filepath"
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
	store := must(sqlite.Open(ctx, filepath.Join(t.TempDir(), "sessions.db")))
	defer store.Close()
	host := session.New(store)
	must(host.Run(ctx, deployPlan(t.Fail), session.Request{Session: "s", Request: runner.Request{Prompt: "private"}}))
	other := must(sql.Open("sqlite", store.Files()[0]))
	defer other.Close()
	reading := must(other.Begin())
	check(reading.QueryRow("SELECT count(*) FROM events").Scan(new(int)))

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
