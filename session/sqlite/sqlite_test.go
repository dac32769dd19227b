package sqlite_test

import (
	"bytes"
	"context"
	"database/sql"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/spec"
)

var update = flag.Bool("update", false, "write "+golden+" anew, which is right only while its version is unreleased")

const golden = "testdata/version-1.db"

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func copyOfGolden(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "sessions.db")
	check(os.WriteFile(path, must(os.ReadFile(golden)), 0o600))
	return path
}

const deploy = `
layers:
  - type: history
  - {type: context, config: {values: {tenant: acme}}}
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{id: c1, name: ship}]}, {text: Shipped.}, {text: Bye.}]}}
`

func deployPlan(work func()) *compositor.Plan {
	ship := tools.Func("ship", "Ship it.", func(context.Context, struct{}) (string, error) {
		work()
		return "done", nil
	})
	file := must(spec.LoadFS(fstest.MapFS{"deploy.yaml": {Data: []byte(deploy)}}, "deploy.yaml"))
	return must(compositor.Resolve(file, layers.Builtin(ship)))
}

func approval(name string) session.Request {
	req := session.Request{Session: name}
	req.Answers.Approvals = map[string]runner.Approval{"c1": {Approved: true, By: "ops"}}
	return req
}

// writeGolden stores a session in each state that one can be in.
func writeGolden(ctx context.Context) {
	_ = os.Remove(golden) // there may be none
	store := must(sqlite.Open(ctx, golden))
	defer store.Close()
	host, plan := session.New(store), deployPlan(func() {})
	for _, name := range []string{"pruned", "done", "waits", "interrupted", "queued"} {
		must(host.Run(ctx, plan, session.Request{Session: name, Request: runner.Request{Prompt: "Ship it."}}))
		if name == "pruned" {
			must(host.Prune(ctx, session.PruneFilter{Waiting: true}, nil))
		}
	}
	must(host.Run(ctx, plan, approval("done")))
	must(host.Accept(ctx, plan, approval("queued")))
	pause, req := make(chan struct{}), approval("interrupted")
	req.Pause = pause
	paused, _ := host.Run(ctx, deployPlan(func() { close(pause) }), req)
	run := must(host.Find(ctx, paused.RunID))
	must(store.Write(ctx, session.Commit{Run: run.ID, Fence: run.Fence, Owner: "{}"})) // no process of the machine that wrote it

}

func TestEverySessionOfVersion1GoesOn(t *testing.T) {
	ctx := t.Context()
	if *update {
		writeGolden(ctx)
	}
	store := must(sqlite.Open(ctx, copyOfGolden(t)))
	defer store.Close()
	shipped := 0
	host, plan := session.New(store), deployPlan(func() { shipped++ })
	waiting := must(host.Pending(ctx, session.PendingFilter{Context: map[string]string{"tenant": "acme"}}))
	got := []any{len(waiting), must(host.Run(ctx, plan, approval(waiting[0].Session))).Text()}
	for _, run := range must(host.Runs(ctx, session.RunFilter{Open: true})) {
		got = append(got, run.Session, must(host.Execute(ctx, plan, run.ID, runner.Request{})).Text())
	}
	last := must(host.Run(ctx, plan, session.Request{Session: "done", Request: runner.Request{Prompt: "Thanks."}}))
	_, err := host.Snapshot(ctx, "pruned")
	got = append(got, len(last.Snapshot.Messages), shipped, strings.Contains(err.Error(), "has been pruned"))
	if diff := cmp.Diff([]any{1, "Shipped.", "interrupted", "Shipped.", "queued", "Shipped.", 6, 2, true}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAMigratedStoreHasTheTablesOfANewOne(t *testing.T) {
	var tables [2]string
	for i, path := range []string{copyOfGolden(t), filepath.Join(t.TempDir(), "new.db")} {
		check(must(sqlite.Open(t.Context(), path)).Close())
		db := must(sql.Open("sqlite", path))
		check(db.QueryRow("SELECT group_concat(sql, char(10) ORDER BY name) FROM sqlite_schema").Scan(&tables[i]))
		check(db.Close())
	}
	if diff := cmp.Diff(tables[0], tables[1]); diff != "" {
		t.Errorf("a change of the tables needs a migration:\n%s", diff)
	}
}

func TestAFileThatIsNotOursIsLeftAlone(t *testing.T) {
	alter := func(statement string) func(string) {
		return func(path string) {
			db := must(sql.Open("sqlite", path))
			must(db.Exec(statement))
			check(db.Close())
		}
	}
	overwrite := func(from int) func(string) {
		return func(path string) {
			data := must(os.ReadFile(path))
			copy(data[from:], bytes.Repeat([]byte("garbage "), len(data)))
			check(os.WriteFile(path, data, 0o600))
		}
	}
	for name, test := range map[string]struct {
		spoil func(path string)
		want  string
	}{
		"newer":             {alter("PRAGMA user_version = 99"), "upgrade"},
		"another program's": {alter("PRAGMA journal_mode = DELETE; PRAGMA application_id = 0; PRAGMA user_version = 0"), "not a store"},
		"no database":       {overwrite(0), "damaged"},
		"damaged pages":     {overwrite(8192), "damaged"},
		"cut short":         {func(path string) { check(os.Truncate(path, 20000)) }, "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			path := copyOfGolden(t)
			test.spoil(path)
			before := must(os.ReadFile(path))
			store, err := sqlite.Open(t.Context(), path)
			if err == nil {
				_, err = session.New(store).Run(t.Context(), deployPlan(t.Fail), approval("waits"))
				check(store.Close())
			}
			if err == nil || runner.AsError(err).Code != runner.CodeStoreError || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), path) {
				t.Errorf("got the error %v, want one with the path and %q", err, test.want)
			}
			if !bytes.Equal(must(os.ReadFile(path)), before) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestManyCanMakeOneStoreAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "a?b#c.db")
	var all sync.WaitGroup
	for range 12 {
		all.Go(func() {
			store, err := sqlite.Open(t.Context(), path)
			if err != nil {
				t.Error(err)
				return
			}
			defer store.Close()
			must(session.New(store).Run(t.Context(), deployPlan(t.Fail), session.Request{Request: runner.Request{Prompt: "Ship it."}}))
			for _, file := range store.Files() {
				if mode := must(os.Stat(file)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
					t.Errorf("%s has the mode %o", file, mode)
				}
			}
		})
	}
	all.Wait()
}
