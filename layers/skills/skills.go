// Package skills is the layer type "skills": folders of instructions in the
// Agent Skills format, which the model loads when it needs them.
//
// An active skill is a part of the system prompt and not of the transcript, so
// no compaction can lose it. The session's state holds only its name.
package skills

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/layers/internal/typedtool"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
)

const toolName = "skill_activate"

// Config is a skills layer's config.
type Config struct {
	Paths []string `json:"paths" required:"true" oneOrMany:"true" doc:"Skills, each a folder with a SKILL.md, or folders that hold skills."`
}

// Type returns the layer type.
func Type() compositor.Type {
	slot := workspace.Slot()
	slot.Doc = "The workspace from which an active skill's files can be read."
	return compositor.Define(compositor.Type{
		Name: "skills", Doc: "Instructions that the model loads when it needs them.",
		Slots: []compositor.Slot{slot}, StateVersion: 1,
	}, build)
}

type layer struct {
	skills  map[string]*skill
	names   []string // in order
	paths   []string // of the config, as targets name them
	catalog string
	tools   []*runner.Tool

	hasWorkspace bool
}

var _ optional.SkillsLayer = (*layer)(nil)

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{skills: map[string]*skill{}, hasWorkspace: workspace.Of(b) != nil}
	if len(config.Paths) == 0 {
		b.Errorf(&config.Paths, "name at least one folder")
	}
	for _, path := range config.Paths {
		l.paths = append(l.paths, b.PortablePath(path))
	}
	candidates, skipped := findCandidates(b, config.Paths)
	for _, c := range candidates {
		if err := l.load(b, c); err != nil {
			skipped = append(skipped, omission{c.path, err})
		}
	}
	for _, o := range skipped {
		if len(l.skills) == 0 { // the layer would be of no use
			b.Errorf(o.path, "%v", o.cause)
		} else {
			b.Warnf(o.path, "skipped: %v", o.cause)
		}
	}
	l.names = slices.Sorted(maps.Keys(l.skills))
	var catalog strings.Builder
	catalog.WriteString("These skills hold instructions for particular tasks. Before you work on such a task, call " + toolName + " with the skill's name.")
	for _, name := range l.names {
		fmt.Fprintf(&catalog, "\n- %s: %s", name, l.skills[name].description)
	}
	l.catalog = catalog.String()
	l.tools = []*runner.Tool{typedtool.WithSteps(&runner.Tool{
		Name: toolName, Description: "Load the instructions of one of the skills that the system prompt lists.",
		Idempotent: true, ReadOnly: true, Target: l.target,
	}, (*instance).activate, (*instance).activateStep)}
	return l, nil
}

// A candidate is a SKILL.md, with the entry of the config under which it was found.
type candidate struct {
	path *string
	file string
}

// An omission is why something under an entry of the config is not used.
type omission struct {
	path  *string
	cause error
}

// findCandidates searches the config's paths. The first skill with a name keeps it, so
// those in hidden collections come after all the others.
func findCandidates(b *compositor.Build, paths []string) ([]candidate, []omission) {
	var visible, hidden []candidate
	var skipped []omission
	for i := range paths {
		path := &paths[i]
		if *path == "" {
			b.Errorf(path, "the path is empty")
			continue
		}
		root := b.Path(*path)
		found, err := find(root)
		if err != nil {
			b.Errorf(path, "%v", err)
			continue
		}
		for _, cause := range found.skipped {
			skipped = append(skipped, omission{path, cause})
		}
		for _, file := range found.files {
			if isInCollection(root, file) {
				hidden = append(hidden, candidate{path, file})
			} else {
				visible = append(visible, candidate{path, file})
			}
		}
	}
	return append(visible, hidden...), skipped
}

// load adds a skill, or returns why it is skipped.
func (l *layer) load(b *compositor.Build, c candidate) error {
	b.Protect(c.file) // also one that is skipped, which a run could otherwise turn into a skill
	s, err := read(c.file)
	if err != nil {
		return err
	}
	if twin := l.skills[s.name]; twin != nil && twin.dir != s.dir {
		return fmt.Errorf("%s has the name %q, which the skill in %s has taken", c.file, s.name, twin.dir)
	}
	if s.flaw != "" {
		b.Warnf(c.path, "%s: %s", c.file, s.flaw)
	}
	l.skills[s.name] = s
	b.Cover(s.name + s.description + s.body)
	return nil
}

// target covers where the skills come from, and all that they say.
func (l *layer) target(call *runner.Call) runner.Target {
	paths := strings.Join(l.paths, ", ")
	return runner.Target{Shown: "the skills in " + paths, Details: []string{target.Exact(paths), call.Layer.Layer.Digest}}
}

// ReadableFolders implements [optional.SkillsLayer].
func (l *layer) ReadableFolders() []string {
	if !l.hasWorkspace {
		return nil
	}
	var folders []string
	for _, name := range l.names {
		folders = append(folders, l.skills[name].dir)
	}
	return folders
}

func (l *layer) Tools() []*runner.Tool { return l.tools }

func (l *layer) Instructions(map[string]any) runner.Instructions {
	return runner.Instructions{System: l.catalog}
}
