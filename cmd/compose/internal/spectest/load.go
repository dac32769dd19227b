package spectest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/bounded"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/spec"
)

const maxFileSize = 16 << 20

// Mode is where a model's answers come from.
type Mode int

// The modes.
const (
	Offline Mode = iota // scripts and recordings
	Record              // the real model, for the cases with no script; its turns are kept
	Live                // the real model, for every case
)

// A Suite is a test file with its spec, both checked.
type Suite struct {
	File
	Path string
	Plan *compositor.Plan

	mode       Mode
	specPath   string
	tree       *yamltree.Node
	recordings map[string]*recording // by case
}

// stem returns a path without ".test.yaml" or the like, and whether it had that.
func stem(path string) (string, bool) {
	ext := filepath.Ext(path)
	name, isTest := strings.CutSuffix(strings.TrimSuffix(path, ext), ".test")
	return name, isTest && (ext == ".yaml" || ext == ".yml")
}

// existing returns the first file that has one of the endings, or "".
func existing(name string, endings ...string) string {
	for _, ending := range endings {
		if _, err := os.Stat(name + ending); err == nil {
			return name + ending
		}
	}
	return ""
}

// Find returns the test files that a path stands for: a test file, a spec that
// has one, or a folder.
func Find(path string) (found []string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	name, isTest := stem(path)
	if isTest {
		return []string{path}, nil
	}
	if !info.IsDir() {
		if beside := existing(name, ".test.yaml", ".test.yml"); beside != "" {
			return []string{beside}, nil
		}
		return nil, fmt.Errorf("%s has no tests; write them in %s.test.yaml", path, name)
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		_, isTest := stem(name)
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name()[0] == '.' || entry.Name() == "node_modules"):
			return fs.SkipDir
		case isTest && !entry.IsDir() && entry.Name()[0] != '.':
			found = append(found, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && found == nil {
		err = fmt.Errorf("there is no NAME.test.yaml under %s", path)
	}
	return found, err
}

// Load reads a test file and its spec. The options apply to the spec. The caller
// closes the suite's plan.
func Load(path string, mode Mode, opts ...spec.Option) (*Suite, error) {
	s := &Suite{Path: path, mode: mode}
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if err := spec.Unmarshal(path, data, &s.File); err != nil {
		return nil, err
	}
	s.tree, _ = yamltree.Parse(path, data) // it was just read
	if err := s.readRecordings(); err != nil {
		return nil, err
	}
	s.Plan, err = s.resolve(opts)
	if err != nil {
		return nil, err
	}
	if err := s.check(); err != nil {
		_ = s.Plan.Close() // nothing was opened yet
		return nil, err
	}
	return s, nil
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return bounded.ReadAll(f, path, maxFileSize)
}

func (s *Suite) resolve(opts []spec.Option) (*compositor.Plan, error) {
	name, _ := stem(s.Path)
	path := existing(name, ".yaml", ".yml", ".json")
	if path == "" {
		return nil, fmt.Errorf("%s has no spec %s.yaml beside it", s.Path, filepath.Base(name))
	}
	s.specPath = path
	load := func(more ...spec.Option) (*compositor.Plan, error) {
		file, err := spec.Load(path, slices.Concat(opts, more, []spec.Option{spec.Env(s.lookupEnv)})...)
		if err != nil {
			return nil, err
		}
		registry := layers.Builtin().With(s.standInType())
		if s.mode == Offline {
			registry = registry.With(offlineCredentialType())
		}
		return compositor.Resolve(file, registry)
	}
	if s.mode != Offline {
		return load()
	}
	// The spec is checked as it is written, before parts of it are taken out.
	written, err := load(spec.AllowUnsetEnv())
	if err != nil {
		return nil, err
	}
	checkErr := s.checkStubLayers(written)
	closeErr := written.Close()
	if err := errors.Join(checkErr, closeErr); err != nil {
		return nil, err
	}
	plan, err := load(spec.AllowUnsetEnv(), spec.Edit(s.disconnect))
	if err == nil && slices.ContainsFunc(everyLayer(plan), func(l *compositor.Layer) bool { return l.Value == nil }) {
		return load(spec.Edit(s.disconnect)) // names the variable that the layer cannot do without
	}
	return plan, err
}

func (s *Suite) lookupEnv(name string) (string, bool) {
	value, isSet := os.LookupEnv(name)
	if given, ok := s.Env[name]; ok && (s.mode == Offline || !isSet) {
		return given, true
	}
	return value, isSet
}

func everyLayer(plan *compositor.Plan) []*compositor.Layer {
	all := slices.Clone(plan.Layers)
	for _, child := range plan.Children() {
		all = append(all, everyLayer(child)...)
	}
	return all
}
