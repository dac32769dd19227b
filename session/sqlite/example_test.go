package sqlite_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	store, err := sqlite.Open(context.Background(), filepath.Join(dir, "sessions.db"))
	if err != nil {
		panic(err)
	}
	defer store.Close()
	runs, err := session.New(store).Runs(context.Background(), session.RunFilter{Open: true})
	fmt.Println(len(runs), err)
	// Output: 0 <nil>
}
