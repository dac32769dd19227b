package sqlite_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session/sqlite"
)

// Otherwise storetest would skip its tests of memories.
var _ runner.MemoryStore = (*sqlite.Store)(nil)

// The memories take turns, so that those to be removed share pages with those that stay.
func TestForgottenTextIsInNoFileOfTheStore(t *testing.T) {
	ctx := t.Context()
	store := must(sqlite.Open(ctx, filepath.Join(t.TempDir(), "sessions.db")))
	defer store.Close()
	random := rand.New(rand.NewPCG(1, 2))
	var toForget []string
	for i := range 150 {
		word := []string{"public", "forgotten", "cleared"}[random.IntN(3)]
		m := runner.Memory{ID: fmt.Sprint("m", i), Text: strings.Repeat(word+" ", 1+random.IntN(1<<random.IntN(9)))}
		key := "ann"
		switch word {
		case "cleared":
			key = "cleared@example.com"
		case "forgotten":
			toForget = append(toForget, m.ID)
		}
		check(store.SaveMemory(ctx, key, m, 1000))
	}

	for _, id := range toForget {
		must(store.ForgetMemory(ctx, "ann", id))
	}
	if left := timesInFiles(store, "forgotten"); left > 0 {
		t.Errorf("the forgotten text is still there %d times", left)
	}
	must(store.ClearMemories(ctx, "cleared@example.com"))
	if left := timesInFiles(store, "cleared"); left > 0 {
		t.Errorf("the cleared text or its key is still there %d times", left)
	}
	if timesInFiles(store, "public") == 0 {
		t.Error("the other memories' text is gone too")
	}
}
