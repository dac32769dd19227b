package session_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

func ExampleHost_ImportHistory() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "sessions")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "store.db"))
	if err != nil {
		panic(err)
	}
	defer store.Close()
	plan := deployPlan()
	defer plan.Close()

	host := session.New(store)
	err = host.ImportHistory(ctx, plan, "release-17", []*llm.Message{
		{Role: llm.RoleUser, Text: "Did the tests pass?"},
		{Role: llm.RoleAssistant, Text: "They did."},
	})
	if err != nil {
		panic(err) // session.ErrConflict, if the session exists
	}
	res, err := host.Run(ctx, plan, session.Request{Session: "release-17", Request: runner.Request{Prompt: "Then ship."}})
	if err != nil {
		panic(err)
	}
	fmt.Println(res.Snapshot.Messages[0].Text)
	// Output: Did the tests pass?
}
