package catalog

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// userFacingFiles returns the text of each file whose models a user may copy.
func userFacingFiles(t *testing.T) map[string]string {
	root := os.DirFS("../..")
	texts := map[string]string{}
	read := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		isTest := strings.HasSuffix(name, "_test.go") && path.Base(name) != "example_test.go"
		if isTest || !slices.Contains([]string{".md", ".yaml", ".go"}, path.Ext(name)) {
			return nil
		}
		data, err := fs.ReadFile(root, name)
		texts[name] = string(data)
		return err
	}
	for _, place := range []string{"README.md", "CONTRIBUTING.md", "docs", "examples", "cmd/compose", "layers/model"} {
		if err := fs.WalkDir(root, place, read); err != nil {
			t.Fatal(err)
		}
	}
	return texts
}

// The test goes by the catalogue alone, so it fails when the catalogue is
// refreshed and not when a day passes.
func TestTheDocsStartersAndHelpNameCurrentModels(t *testing.T) {
	word := regexp.MustCompile(`[a-z][a-z0-9.-]*[a-z0-9]`)
	choice := regexp.MustCompile(`provider: ([a-z-]+),?\s+model: ([a-z0-9.-]+)|--model ([a-z-]+)/([a-z0-9.-]*[a-z0-9])`)

	retiring := map[string]Model{}
	for _, maker := range makers {
		for m := range Models(maker) {
			if m.Retires != "" {
				retiring[m.Name] = m
			}
		}
	}

	chosen := 0
	for file, text := range userFacingFiles(t) {
		for _, name := range word.FindAllString(text, -1) {
			m, retires := retiring[name]
			// That page says how old models are served too, and recommends none.
			if retires && file != "docs/fitting.md" {
				t.Errorf("%s names %s, which retires on %s (successor: %q)", file, name, m.Retires, m.Successor)
			}
		}
		// A model that is gone altogether is in no list.
		for _, match := range choice.FindAllStringSubmatch(text, -1) {
			provider := listOf(match[1] + match[3])
			name := match[2] + match[4]
			m, found := Lookup(provider, name)
			if !found || m.Provider != provider {
				continue
			}
			chosen++
			if !m.Exact {
				t.Errorf("%s names %s, which %s does not list", file, name, provider)
			}
		}
	}
	if chosen == 0 {
		t.Error("found no choice of a model to check")
	}
}

func TestTheDocsGiveTheCataloguesDate(t *testing.T) {
	if !strings.Contains(userFacingFiles(t)["docs/models.md"], Date()) {
		t.Errorf("docs/models.md lacks %s", Date())
	}
}
