package spectest_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/compose/compose/cmd/compose/internal/spectest"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/need"
)

func TestEveryExamplePassesItsCases(t *testing.T) {
	t.Chdir(root + "examples/compositions")
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	err := fs.WalkDir(os.DirFS("."), ".", func(path string, _ fs.DirEntry, err error) error {
		if path == "apis" { // it has OpenAPI documents, and no specs
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".yaml") && !strings.HasSuffix(path, ".test.yaml") {
			t.Run(path, func(t *testing.T) { runCases(t, path) })
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func runCases(t *testing.T, path string) {
	found, err := spectest.Find(path)
	if err != nil {
		t.Fatal(err)
	}
	suite, err := spectest.Load(found[0], spectest.Offline)
	if err != nil {
		t.Fatal(err)
	}
	defer suite.Plan.Close()
	needPrograms(t, suite.Plan)
	for i, c := range suite.Cases {
		t.Run(c.Name, func(t *testing.T) {
			if outcome, err := suite.Run(t.Context(), i); err != nil {
				t.Error(err)
			} else if len(outcome.Failures) > 0 {
				t.Error(outcome.Details())
			}
		})
	}
}

func needPrograms(t *testing.T, plan *compositor.Plan) {
	for _, l := range plan.Layers {
		if l.Type.Name == "shell" {
			need.Program(t, "bwrap")
		}
	}
	for _, child := range plan.Children() {
		needPrograms(t, child)
	}
}
