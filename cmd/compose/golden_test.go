//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
)

// goldenReleases name folders of testdata/golden, which scripts/golden-stores.sh makes.
var goldenReleases = []string{"97a4403", "version-2"}

func TestWorkThatAReleaseLeftInSQLiteIsFinished(t *testing.T) {
	t.Parallel()
	for _, release := range goldenReleases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			store := filepath.Join(t.TempDir(), "sessions.db")
			rig.Must(t, os.WriteFile(store, readGolden(t, release, "sqlite.db"), 0o600))
			rig.Equal(t, finishGoldenRuns(t, store), string(readGolden(t, release, "sqlite.ledger")))
		})
	}
}

func TestWorkThatAReleaseLeftInPostgreSQLIsFinished(t *testing.T) {
	t.Parallel()
	for _, release := range goldenReleases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			store := pgtest.Database(t)
			pgtest.Exec(t, store, string(readGolden(t, release, "postgres.sql")))
			rig.Equal(t, finishGoldenRuns(t, store), string(readGolden(t, release, "postgres.ledger")))
		})
	}
}

func readGolden(t *testing.T, release, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "golden", release, name))
	rig.Must(t, err)
	return data
}

// finishGoldenRuns serves a golden store and takes its sessions to their ends.
// It returns the ledger, in which each call that ran wrote its idempotency key.
func finishGoldenRuns(t *testing.T, store string) string {
	dir := t.TempDir()
	rig.Must(t, os.CopyFS(dir, os.DirFS("testdata/golden/specs")))
	node := startNode(t, dir, store)

	const outcome = "[status,output,deferred_tool_calls.#.[tool_call_id,kind,args]]"
	want := map[string]string{
		"approval": `["suspended",[["refund-1","approval",{"order":7}]]]`,
		"cut":      `["suspended",[["charge-1","uncertain",{"order":7}]]]`,
		"queued":   `["succeeded","Done.",[]]`,
	}
	got := map[string]string{}
	for session := range want {
		run := node.call("/v1/runs?session="+session, "").Get("runs.0.run_id").Str
		got[session] = node.call("/v1/runs/"+run+"?wait=1m", "").Get(outcome).Raw
	}
	rig.Equal(t, got, want)

	approve := func(session, call string) (gjson.Result, error) {
		const request = `{"spec": %[1]q, "session": %[1]q, "deferred_tool_results": {"approvals": {%q: true}}}`
		return node.try("/v1/runs?wait=1m", fmt.Sprintf(request, session, call))
	}
	for _, waiting := range []struct{ session, call string }{{"approval", "refund-1"}, {"cut", "charge-1"}} {
		result, err := approve(waiting.session, waiting.call)
		rig.Must(t, err)
		rig.Equal(t, result.Get(outcome).Raw, `["succeeded","Done.",[]]`)
		if _, err := approve(waiting.session, waiting.call); err == nil {
			t.Errorf("the call %s could be approved twice", waiting.call)
		}
	}

	const picture = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
	for session := range want {
		prompt := node.call("/v1/sessions/"+session+"/snapshot", "").Get("messages.0.[text,attachments.0.data]")
		rig.Equal(t, prompt.Raw, `["Order 7.","`+picture+`"]`)
	}

	ledger, err := os.ReadFile(filepath.Join(dir, "ledger"))
	rig.Must(t, err)
	return string(ledger)
}
