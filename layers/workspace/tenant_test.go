package workspace_test

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/snapshot"
)

func startFor(t *testing.T, dir, tenant, layer string) *rig.Session {
	s := rig.StartIn(t, dir, layer, files)
	s.Request.Tenant = tenant
	return s
}

func TestEachTenantHasItsOwnKeys(t *testing.T) {
	const keyed = "- {type: workspace, config: {key: team}}"
	dir := rig.Folder(t, nil)
	tenants := []string{"", "acme", "bolt"}
	for _, tenant := range tenants {
		startFor(t, dir, tenant, keyed).Use(write("of " + tenant))
	}
	for _, tenant := range tenants {
		expect(t, startFor(t, dir, tenant, keyed).Use(read("note")), "1\tof "+tenant)
	}
	rig.Equal(t, len(stored("shared/*")), 1)
}

func TestASnapshotReachesNoFileOfAnotherTenant(t *testing.T) {
	dir := rig.Folder(t, nil)
	for _, from := range []string{"", "acme"} {
		first := startFor(t, dir, from, private)
		first.Use(write("mine"), call("file_export", "path", "note"))
		export := first.Files[0].Path

		for _, brought := range []*snapshot.Snapshot{first.Snapshot, first.Snapshot.Fork("fork")} {
			other := startFor(t, dir, "bolt", private)
			other.Snapshot = brought
			expect(t, other.Use(read("note"), read(export)), "error: cannot read note…", "error: …outside the workspace")
			expect(t, other.Warnings(), "the session comes from another tenant…")
			rig.Must(t, workspace.Prune(t.Context(), other.Result.Snapshot))
		}
		expect(t, append(first.Use(read("note")), rig.Read(export)), "1\tmine", "mine")
	}
}

func TestAStateThatHidesItsTenantFindsNoFiles(t *testing.T) {
	dir := rig.Folder(t, nil)
	first := startFor(t, dir, "acme", private)
	first.Use(write("mine"))
	edited, err := snapshot.Parse(regexp.MustCompile(`,\s*"area":\s*"\w+"`).ReplaceAll([]byte(first.JSON()), nil))
	rig.Must(t, err)

	other := startFor(t, dir, "", private)
	other.Snapshot = edited
	refusal(t, other, "…the session's files are gone…")
}

func TestPruningAStoreRemovesATenantsFolders(t *testing.T) {
	plan := rig.Files{"main.yaml": rig.Spec([]string{"type: workspace", "type: files"},
		rig.Calls("file_write {path: note, content: x}"), rig.Calls("file_export {path: note}"))}.Plan(t)
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	rig.Must(t, err)
	defer store.Close()
	host := session.New(store)
	acme, err := host.As(session.Principal{Name: "ann", Tenant: "acme", Local: true})
	rig.Must(t, err)

	for _, pruner := range []*session.Host{acme, host} {
		_, err = acme.Run(t.Context(), plan, session.Request{Request: runner.Request{Prompt: "Go"}})
		rig.Must(t, err)
		rig.Equal(t, len(stored("tenants/*/*/*")), 2)
		_, err = pruner.Prune(t.Context(), session.PruneFilter{}, workspace.Prune)
		rig.Must(t, err)
		rig.Equal(t, stored("tenants/*/*/*"), nil)
	}
}
