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
}

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{skills: map[string]*skill{}}
	if len(config.Paths) == 0 {
		b.Errorf(&config.Paths, "name at least one folder")
	}
	skipped := make([][]error, len(config.Paths))
	for i := range config.Paths {
		skipped[i] = l.load(b, &config.Paths[i])
		l.paths = append(l.paths, b.Portable(config.Paths[i]))
	}
	for i, causes := range skipped {
		for _, cause := range causes {
			if len(l.skills) == 0 { // the layer would be of no use
				b.Errorf(&config.Paths[i], "%v", cause)
			} else {
				b.Warnf(&config.Paths[i], "skipped: %v", cause)
			}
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

// load adds the skills under one of the config's paths, and returns why it has skipped others.
func (l *layer) load(b *compositor.Build, path *string) []error {
	if *path == "" {
		b.Errorf(path, "the path is empty")
		return nil
	}
	found, err := find(b.Path(*path))
	if err != nil {
		b.Errorf(path, "%v", err)
		return nil
	}
	skipped := found.skipped
	for _, file := range found.files {
		b.Protect(file) // also one that is skipped, which a run could otherwise turn into a skill
		s, err := read(file)
		if err != nil {
			skipped = append(skipped, err)
			continue
		}
		if twin := l.skills[s.name]; twin != nil && twin.dir != s.dir {
			skipped = append(skipped, fmt.Errorf("%s has the name %q, which the skill in %s has taken", file, s.name, twin.dir))
			continue
		}
		if s.flaw != "" {
			b.Warnf(path, "%s: %s", file, s.flaw)
		}
		l.skills[s.name] = s
		b.Cover(s.name + s.description + s.body)
	}
	return skipped
}

// target covers where the skills come from, and all that they say.
func (l *layer) target(call *runner.Call) runner.Target {
	paths := strings.Join(l.paths, ", ")
	return runner.Target{Shown: "the skills in " + paths, Details: []string{target.Exact(paths), call.Layer.Layer.Digest}}
}

func (l *layer) Tools() []*runner.Tool { return l.tools }

func (l *layer) Instructions(map[string]any) runner.Instructions {
	return runner.Instructions{System: l.catalog}
}
