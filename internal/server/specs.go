package server

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A Spec is one that a node serves.
type Spec struct {
	Path string
	Plan *compositor.Plan
}

// LoadSpecs resolves the specs in dir: its top-level files that have layers,
// but for tests and those that another includes. It reports the mistakes of all
// at once.
func LoadSpecs(dir string, resolve func(path string) (*compositor.Plan, error)) (map[string]Spec, error) {
	paths, err := findSpecs(dir)
	if err != nil {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "%w", err)
	} else if len(paths) == 0 {
		return nil, runner.Errorf(runner.CodeInvalidRequest, `%s holds no spec: no .yaml, .yml or .json file in it has "layers"`, dir)
	}
	specs := map[string]Spec{}
	var problems spec.Problems
	for _, path := range paths {
		plan, err := resolve(path)
		if located, ok := errors.AsType[spec.Problems](err); ok {
			problems = append(problems, located...)
			continue
		}
		if err == nil && specs[plan.Spec.Name].Plan != nil {
			err = errors.Join(fmt.Errorf("its name %q is also that of %s", plan.Spec.Name, specs[plan.Spec.Name].Path), plan.Close())
		}
		if err != nil {
			problems = append(problems, spec.Problem{Place: spec.Place{File: path}, Message: err.Error()})
		} else {
			specs[plan.Spec.Name] = Spec{path, plan}
		}
	}
	if len(problems) > 0 {
		CloseSpecs(specs)
		return nil, problems
	}
	return specs, nil
}

// CloseSpecs closes the plans that [LoadSpecs] made.
func CloseSpecs(specs map[string]Spec) {
	for s := range maps.Values(specs) {
		_ = s.Plan.Close() // nothing depends on it any more
	}
}

func findSpecs(dir string) (paths []string, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	included := map[string][]string{}
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		path, ext := filepath.Join(dir, entry.Name()), filepath.Ext(name)
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() || name[0] == '.' ||
			!slices.Contains([]string{".yaml", ".yml", ".json"}, ext) || strings.HasSuffix(name, ".test"+ext) {
			continue
		}
		var isSpec bool
		if isSpec, included[path] = glance(path); isSpec {
			paths = append(paths, path)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		includes := func(from, to string) bool {
			return slices.ContainsFunc(included[from], func(other string) bool { return sameFile(other, to) })
		}
		for from := range included {
			if includes(from, path) && !includes(path, from) { // a cycle is kept, to be reported
				return true
			}
		}
		return false
	}), nil
}

// glance tells whether a file is meant as a spec, and which files it includes.
// One that cannot be read might be, and resolving it says what is wrong.
func glance(path string) (isSpec bool, includes []string) {
	data, err := os.ReadFile(path)
	if err != nil {
		return true, nil
	}
	root, err := yamltree.Parse(path, data)
	if err != nil {
		return strings.Contains(strings.ReplaceAll(string(data), "\x00", ""), "layers"), nil
	}
	if include := root.Field("include").Value; include != nil {
		for _, item := range append([]*yamltree.Node{include}, include.Items...) {
			if filepath.IsAbs(item.Text) {
				includes = append(includes, item.Text)
			} else if item.Text != "" {
				includes = append(includes, filepath.Join(filepath.Dir(path), item.Text))
			}
		}
	}
	isSnapshot := root.Field("lineage").Value != nil // it has layers too
	return !isSnapshot && root.Field("layers").Value != nil, includes
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
