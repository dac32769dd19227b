package sqlite_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

func timesInFiles(store *sqlite.Store, word string) int {
	count := 0
	for _, file := range store.Files() {
		count += strings.Count(string(must(os.ReadFile(file))), word)
	}
	return count
}

// The sessions take turns, so that those to be pruned share pages with those that stay.
func TestPrunedTextIsInNoFileOfTheStore(t *testing.T) {
	ctx := t.Context()
	store := must(sqlite.Open(ctx, filepath.Join(t.TempDir(), "sessions.db")))
	defer store.Close()
	host := session.New(store)
	plan := deployPlan(func() {})
	random := rand.New(rand.NewPCG(1, 2))
	var private []string
	for i := range 120 {
		word := []string{"public ", "private "}[random.IntN(2)]
		name := fmt.Sprint(random.Uint32(), "-", i)
		prompt := strings.Repeat(word, 1+random.IntN(1<<random.IntN(10)))
		must(host.Run(ctx, plan, session.Request{Session: name, Request: runner.Request{Prompt: prompt}}))
		if word == "private " {
			private = append(private, name)
		}
		if len(private) > 0 && random.IntN(3) == 0 {
			must(host.Run(ctx, plan, approval(private[0]))) // only what does not wait is pruned
			private = private[1:]
		}
	}
	for _, name := range private {
		must(host.Run(ctx, plan, approval(name)))
	}

	must(host.Prune(ctx, session.PruneFilter{}, nil))
	if left := timesInFiles(store, "private"); left > 0 {
		t.Errorf("the pruned text is still there %d times", left)
	}
	if timesInFiles(store, "public") == 0 {
		t.Error("the other sessions' text is gone too")
	}
}

// storeWithReader returns a store whose one session has private text, and another connection's open read of it.
func storeWithReader(t *testing.T) (*sqlite.Store, *sql.Tx) {
	store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db")))
	t.Cleanup(func() { store.Close() })
	must(session.New(store).Run(t.Context(), deployPlan(t.Fail), session.Request{Session: "s", Request: runner.Request{Prompt: "private"}}))
	other := must(sql.Open("sqlite", store.Files()[0]))
	t.Cleanup(func() { other.Close() })
	reading := must(other.Begin())
	check(reading.QueryRow("SELECT count(*) FROM events").Scan(new(int)))
	return store, reading
}

func TestTheNextPruneErasesWhatAReaderHeld(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	store, reading := storeWithReader(t)
	host := session.New(store)

	if pruned := must(host.Prune(ctx, session.PruneFilter{Waiting: true}, nil)); pruned != 1 {
		t.Errorf("%d sessions were pruned", pruned)
	}
	check(reading.Rollback())
	must(host.Prune(ctx, session.PruneFilter{}, nil))
	if left := timesInFiles(store, "private"); left > 0 {
		t.Errorf("the pruned text is still there %d times", left)
	}
}
