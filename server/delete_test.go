package server

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/shopspring/decimal"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/worker"
)

// everythingSpec uses every feature that stores something. The word "private" is in the name of
// its session and in all that is said there, but not in the memory, which stays.
const everythingSpec = `
inputs: {user: {type: string}}
layers:
  - type: history
  - {type: context, config: {values: {user: "${inputs.user}"}}}
  - {type: memory, config: {key: everyone}}
  - type: workspace
  - type: files
  - type: timer
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - type: model
    config:
      provider: script
      script:
        - tool_calls:
            - {name: file_write, arguments: {path: private.txt, content: private contents}}
            - {name: memory_save, arguments: {text: Likes tea.}}
            - {name: timer_set, arguments: {after: 3d, note: private note}}
        - tool_calls: [{name: file_export, arguments: {path: private.txt}}]
        - tool_calls: [{id: c1, name: ship, arguments: {to: private street}}]
        - tool_calls: [{id: c2, name: ship, arguments: {to: private road}}]
`

// A table's fate says what a session has in it, before and after it is deleted.
type fate string

const (
	emptied   fate = "has rows of the session, and then none"
	kept      fate = "has rows before and after"
	filled    fate = "gets a row"
	unrelated fate = "has nothing of any session but the ids of runs"
)

// tableFates has every table. Whoever adds one has to say here what deleting does to it.
var tableFates = map[string]fate{
	"sessions": emptied, "parts": emptied, "runs": emptied, "events": emptied, "files": emptied, "pending": emptied,
	"labels": emptied, "mail": emptied, "mail_keys": emptied, "decisions": emptied,
	"memories": kept, "schedules": kept,
	"deleted": filled, "spent": filled,
	"store_version": unrelated, "river_job": unrelated, "river_leader": unrelated, "river_migration": unrelated,
	"river_queue": unrelated, "river_notification": unrelated,
}

// dump returns the rows of every table, as text.
func dump(t *testing.T, store session.Store) map[string][]string {
	var db *sql.DB
	var list, prefix string
	switch store := store.(type) {
	case *sqlite.Store:
		db = must(sql.Open("sqlite", store.Files()[0]))
		list = `SELECT name FROM sqlite_schema WHERE type = 'table'`
	case *postgres.Store:
		db = stdlib.OpenDBFromPool(store.Pool())
		list = `SELECT tablename FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')`
		prefix = postgres.Schema + "."
	}
	defer db.Close()
	tables := map[string][]string{}
	for _, name := range rowsOf(t, db, list) {
		tables[name] = rowsOf(t, db, `SELECT * FROM `+prefix+name)
	}
	return tables
}

func rowsOf(t *testing.T, db *sql.DB, query string) []string {
	rows := must(db.Query(query))
	defer rows.Close()
	cells := make([]any, len(must(rows.Columns())))
	for i := range cells {
		cells[i] = new(sql.NullString)
	}
	var lines []string
	for rows.Next() {
		rig.Must(t, rows.Scan(cells...))
		var texts []string
		for _, cell := range cells {
			texts = append(texts, cell.(*sql.NullString).String)
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	rig.Must(t, rows.Err())
	return lines
}

// filesWith returns the files in a folder whose path or contents have a word.
func filesWith(t *testing.T, dir, word string) []string {
	var found []string
	rig.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(entry.Name()+string(must(os.ReadFile(filepath.Join(dir, path)))), word) {
			found = append(found, path)
		}
		return err
	}))
	return found
}

func TestADeletedSessionIsInNoTableAndNoFile(t *testing.T) {
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	t.Run("sqlite", func(t *testing.T) { deleteEverything(newSite(t, ""), state) })
	t.Run("postgres", func(t *testing.T) { deleteEverything(newSite(t, pgtest.Database(t)), state) })
}

func deleteEverything(s *site, state string) {
	const path = "/v1/sessions/private-chat"
	s.write(map[string]string{"all.yaml": everythingSpec})
	c := s.start(func(c *settings) {
		c.Worker.CleanUp = workspace.Prune
		c.Worker.Announce = func(context.Context, runner.Event) error { return errors.New("so it stays owed") }
	})
	c.post("/v1/runs?wait=50s", `{"spec": "all", "session": "private-chat", "inputs": {"user": "private-ann"}, "prompt": "private words"}`,
		"Idempotency-Key", "private-key").want(200, "status", "suspended")
	last := c.run(`{"session": "private-chat", "deferred_tool_results": {"approvals": {"c1": true}}}`).want(200, "status", "suspended")
	c.stop()

	// With no worker the messages stay, and so does the run that is queued for them.
	c = s.start(noWorkers, func(c *settings) { c.Worker.CleanUp = workspace.Prune })
	c.post(path+"/messages", `{"prompt": "private letter"}`, "Idempotency-Key", "private-mail-key").want(202)
	c.post(path+"/messages", `{"deferred_tool_results": {"approvals": {"c2": {"approved": false, "message": "private reason"}}}}`).want(202)
	store := s.open()
	rig.Must(s.T, store.(session.ScheduleStore).SaveSchedule(s.Context(), session.ScheduleState{
		Spec: "all", Layer: "daily", Version: 1, LastRun: last.at("run_id"), LastSession: "private-chat", SkipReason: `the session "private-chat" is busy`,
	}))
	usage := c.get("/v1/usage?by=day&by=spec").want(200, "usage.0.spec", "all").body
	before := dump(s.T, store)
	if len(filesWith(s.T, state, "private contents")) < 2 {
		s.Fatal("there is no workspace, or no exported file")
	}

	c.do("DELETE", path, "").want(204)
	after := dump(s.T, store)
	for _, name := range slices.Sorted(maps.Keys(after)) {
		had, has := len(before[name]) > 0, len(after[name]) > 0
		holds := map[fate]bool{emptied: had && !has, kept: had && has, filled: !had && has, unrelated: true}
		if !holds[tableFates[name]] {
			s.Errorf("the table %s had %d rows and has %d, and what is known of it is %q", name, len(before[name]), len(after[name]), tableFates[name])
		}
		if all := strings.Join(after[name], "\n"); strings.Contains(all, "private") || strings.Contains(all, hex.EncodeToString([]byte("private"))) {
			s.Errorf("the table %s still has\n%s", name, all)
		}
	}
	rig.Equal(s.T, filesWith(s.T, state, "private"), []string(nil))
	rig.Equal(s.T, c.get("/v1/usage?by=day&by=spec").body, usage)
	if log := c.log.String(); !strings.Contains(log, `msg="session deleted" by=`) || strings.Contains(log, "private ") {
		s.Errorf("the log is\n%s", log)
	}
	c.do("DELETE", path, "").want(404)
	c.get("/v1/runs/" + last.at("run_id")).want(404)

	// This comes last, since closing a file drops the locks that this process has on it.
	if files, ok := store.(*sqlite.Store); ok {
		rig.Equal(s.T, filesWith(s.T, filepath.Dir(files.Files()[0]), "private"), []string(nil))
	}
}

const holdSpec = `
layers:
  - {type: tools, config: {tools: [{func: hold}]}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: hold}]}, {text: Done.}]}}
`

func TestDeletingASessionWithAnOpenRun(t *testing.T) {
	onEachStore(t, map[string]func(*site){
		"is refused while it runs": func(s *site) {
			s.write(map[string]string{"slow.yaml": holdSpec})
			c := s.pair()
			run := c.begin(`{"spec": "slow", "session": "s", "prompt": "Go"}`)
			<-s.holding
			c.do("DELETE", "/v1/sessions/s", "").want(409, "error.reason", "held")
			close(s.gate)
			c.get(run+"?wait=50s").want(200, "status", "succeeded")
			c.do("DELETE", "/v1/sessions/s?tenant=acme", "").want(404)
			c.do("DELETE", "/v1/sessions/s?force=true", "").want(400)
			c.do("DELETE", "/v1/sessions/s", "").want(204)
		},
		"takes a queued run, and ends its streams": func(s *site) {
			s.write(map[string]string{"slow.yaml": holdSpec})
			c := s.start(noWorkers)
			run := c.begin(`{"spec": "slow", "session": "s", "prompt": "Go"}`)
			next := c.follow(run)
			c.do("DELETE", "/v1/sessions/s", "").want(204)
			if e, ok := next(); ok {
				s.Errorf("the stream has the event %s", e.Type)
			}
			c.get(run).want(http.StatusNotFound)
		},
	})
}

func TestUsageIsServedAndCountedByTenant(t *testing.T) {
	s := newSite(t, "")
	s.write(map[string]string{"hello.yaml": "layers: [{type: model, config: {provider: script, script: [{text: Hello.}]}}]"})
	c := s.start()
	for _, tenant := range []string{"&tenant=acme", "&tenant=acme", "&tenant=beta", ""} {
		c.post("/v1/runs?wait=50s"+tenant, `{"spec": "hello", "prompt": "Hi"}`).want(200)
	}
	c.get("/v1/usage").want(200, "usage.#.runs", "[4]")
	c.get("/v1/usage?by=tenant&since=1d").want(200, "usage.#.runs", "[1,2,1]", "usage.#.tenant", `["acme","beta"]`)
	c.get("/v1/usage?by=tenant&tenant=beta").want(200, "usage.#.tenant", `["beta"]`)
	c.get("/v1/usage?tenant=nobody").want(200, "usage", "[]")
	c.get("/v1/usage?by=week").want(400)
	c.get("/v1/usage?since=soon").want(400)

	const series = `compose_tenant_tokens_total{kind="input",spec="hello",tenant=%q}`
	eventually(t, "the tenant has a series", func() bool { return strings.Contains(c.get("/metrics").body, fmt.Sprintf(series, "beta")) })
	if own := c.get("/metrics?tenant=acme").body; !strings.Contains(own, fmt.Sprintf(series, "acme")) || strings.Contains(own, "beta") {
		t.Errorf("a tenant's metrics are\n%s", own)
	}
}

func TestTenantsPastTheLimitShareOneSeries(t *testing.T) {
	s := newSite(t, "")
	c := s.start()
	for i := range 3 * maxLabelledTenants {
		result := &runner.Result{Tenant: fmt.Sprint("t", i), Usage: llm.Usage{InputTokens: 1, Cost: new(decimal.New(5, -1)), Currency: "USD"}}
		c.server.metrics.tenants.countRun(worker.RunEnd{Spec: "a", Result: result})
	}
	body := c.get("/metrics").body
	rig.Equal(t, strings.Count(body, "compose_tenant_cost_total{"), maxLabelledTenants+1)
	if want := fmt.Sprintf(`compose_tenant_cost_total{currency="USD",spec="a",tenant=""} %d`, maxLabelledTenants); !strings.Contains(body, want) {
		t.Errorf("there is no %s in\n%s", want, body)
	}
}
