// Package specdir loads the specs that a node serves, from folders and files.
package specdir

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
)

// A Spec is a resolved spec and its file.
type Spec struct {
	Path string
	Plan *compositor.Plan
}

// A Set holds specs by their names.
type Set map[string]Spec

// Load resolves the spec at each path, and reports the mistakes of all at once.
// A file that is named twice is loaded once. The caller closes the set.
func Load(paths []string, resolve func(path string) (*compositor.Plan, error)) (Set, error) {
	set := Set{}
	var problems spec.Problems
	for i, path := range paths {
		if containsFile(paths[:i], path) {
			continue
		}
		err := set.add(path, resolve)
		if located, ok := errors.AsType[spec.Problems](err); ok {
			problems = append(problems, located...)
		} else if err != nil {
			problems = append(problems, spec.Problem{Place: spec.Place{File: path}, Message: err.Error()})
		}
	}
	if len(problems) > 0 {
		set.Close()
		return nil, problems
	}
	return set, nil
}

func (s Set) add(path string, resolve func(path string) (*compositor.Plan, error)) error {
	plan, err := resolve(path)
	if err != nil {
		return err
	}
	name := plan.Spec.Name
	if other, taken := s[name]; taken {
		_ = plan.Close() // it was never used
		return fmt.Errorf("its name %q is also that of %s", name, other.Path)
	}
	s[name] = Spec{Path: path, Plan: plan}
	return nil
}

// Names returns the specs' names, in order.
func (s Set) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Prepare is a [worker.Config.Prepare] for the set. A run that the command line
// began is left alone unless its spec is the very same file: two projects that
// share a store may each have a spec of one name.
func (s Set) Prepare(_ context.Context, run session.Run) (worker.Setup, error) {
	served, ok := s[run.Spec]
	if !ok || run.SpecPath != "" && !sameFile(run.SpecPath, served.Path) {
		return worker.Setup{}, worker.ErrUnknownSpec
	}
	return worker.Setup{Plan: served.Plan}, nil
}

// Close closes the plans.
func (s Set) Close() {
	for _, served := range s {
		_ = served.Plan.Close() // nothing depends on it any more
	}
}

func invalid(format string, args ...any) error {
	return runner.Errorf(runner.CodeInvalidRequest, format, args...)
}

func containsFile(paths []string, path string) bool {
	return slices.ContainsFunc(paths, func(other string) bool { return sameFile(other, path) })
}

// sameFile is false if either file is missing.
func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
