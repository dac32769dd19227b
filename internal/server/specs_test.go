package server

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const modelLayer = "layers: [{type: model, config: {provider: script, script: [{text: Hi}]}}]\n"

func TestWhichFilesAreSpecs(t *testing.T) {
	s := newSite(t, "")
	s.write(map[string]string{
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
	specs, err := LoadSpecs(s.dir, s.resolve)
	if diff := cmp.Diff([]string{"a", "b", "c"}, slices.Sorted(maps.Keys(specs))); diff != "" {
		t.Error(err, diff)
	}
}

func TestAllWrongSpecsAreReportedAtOnce(t *testing.T) {
	s := newSite(t, "")
	if _, err := LoadSpecs(t.TempDir(), s.resolve); err == nil || !strings.Contains(err.Error(), "holds no spec") {
		t.Errorf("an empty folder: %v", err)
	}
	s.write(map[string]string{
		"a.yaml": modelLayer, "b.yaml": "name: a\n" + modelLayer, "c.yaml": "layers: [{type: mdl}]", "d.yaml": "layers: [\n",
		"e.yaml": "include: f.yaml\n" + modelLayer, "f.yaml": "include: e.yaml\nlayers: []",
	})
	_, err := LoadSpecs(s.dir, s.resolve)
	for _, want := range []string{`b.yaml: its name "a" is also that of`, "c.yaml:1:11", "d.yaml:", "form a cycle"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in:\n%v", want, err)
		}
	}
}
