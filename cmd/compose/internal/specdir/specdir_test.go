package specdir

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/spec"
)

const modelLayer = "layers: [{type: model, config: {provider: script, script: [{text: Hi}]}}]\n"

func loadDir(dir string) (Set, error) {
	paths, err := Find(dir)
	if err != nil {
		return nil, err
	}
	return Load(paths, func(path string) (*compositor.Plan, error) {
		file, err := spec.Load(path)
		if err != nil {
			return nil, err
		}
		return compositor.Resolve(file, rig.Registry())
	})
}

func TestWhichFilesAreSpecs(t *testing.T) {
	dir := rig.Folder(t, rig.Files{
		"a.yaml":        "include: ./common.yaml\nlayers: [{type: history}]",
		"common.yaml":   modelLayer,
		"B.YML":         "\ufeffname: b\r\n" + modelLayer,
		"c.json":        `{"layers": [{"type": "model", "config": {"provider": "script", "script": [{"text": "Hi"}]}}]}`,
		"a.test.yaml":   "layers: 3",
		".#a.yaml":      "layers: 3",
		"snapshot.json": `{"lineage": [], "layers": []}`,
		"rows.json":     "[1]\n[2]",
		"tsconfig.json": `{"include": ["src"]}`,
		"empty.yaml":    "",
	})
	specs, err := loadDir(dir)
	if diff := cmp.Diff([]string{"a", "b", "c"}, specs.Names()); diff != "" {
		t.Error(err, diff)
	}
}

func TestAllWrongSpecsAreReportedAtOnce(t *testing.T) {
	if _, err := loadDir(t.TempDir()); err == nil || !strings.Contains(err.Error(), "holds no spec") {
		t.Errorf("an empty folder: %v", err)
	}
	dir := rig.Folder(t, rig.Files{
		"a.yaml": modelLayer, "b.yaml": "name: a\n" + modelLayer, "c.yaml": "layers: [{type: mdl}]", "d.yaml": "layers: [\n",
		"e.yaml": "include: f.yaml\n" + modelLayer, "f.yaml": "include: e.yaml\nlayers: []",
	})
	_, err := loadDir(dir)
	for _, want := range []string{`b.yaml: its name "a" is also that of`, "c.yaml:1:11", "d.yaml:", "form a cycle"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in:\n%v", want, err)
		}
	}
}
