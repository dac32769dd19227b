package skills

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
)

type state struct {
	Active []string `json:"active"`
}

func (*layer) CheckState(saved compositor.State) error { return saved.Decode(new(state)) }

// An instance is the layer in one run.
type instance struct {
	*layer
	workspace *workspace.Workspace // may be nil

	mu     sync.Mutex
	active map[string]string // each one's part of the prompt
}

var _ target.Mounter = (*instance)(nil)

func (l *layer) Enter(ctx context.Context, entry *compositor.Entry) (any, error) {
	var was state
	if err := entry.State.Decode(&was); err != nil {
		return nil, err
	}
	i := &instance{layer: l, active: map[string]string{}}
	i.workspace, _ = entry.Dep("workspace").(*workspace.Workspace)
	for _, name := range was.Active {
		if _, err := i.activate(ctx, activation{name}); err != nil {
			runner.Warnf(ctx, "the skill %q was active, and is gone", text.Line(name, maxName))
		}
	}
	return i, nil
}

type activation struct {
	Name string `json:"name" jsonschema:"The skill's name."`
}

func (i *instance) activate(_ context.Context, in activation) (runner.ToolResult, error) {
	s := i.skills[in.Name]
	if s == nil {
		return runner.ToolResult{}, fmt.Errorf("there is no skill %q%s", in.Name, text.Hint(in.Name, i.names))
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.active[s.name] == "" {
		i.active[s.name] = fmt.Sprintf("<skill name=%q>\n%s\n</skill>", s.name, s.body+i.expose(s))
	}
	return runner.ToolResult{Content: "The skill " + s.name + " is active. Its instructions are now in the system prompt; follow them."}, nil
}

// activateStep gives a flow the skill's instructions, since it has no system prompt to hold them.
func (i *instance) activateStep(ctx context.Context, in activation) (runner.ToolResult, error) {
	if _, err := i.activate(ctx, in); err != nil {
		return runner.ToolResult{}, err
	}
	return runner.ToolResult{Content: i.skills[in.Name].body}, nil
}

// expose makes a skill's files readable, and returns what the model is told of them.
func (i *instance) expose(s *skill) string {
	if i.workspace == nil {
		return ""
	}
	i.workspace.Expose(s.dir)
	files := s.files()
	if len(files) == 0 {
		return ""
	}
	return fmt.Sprintf("\n\nThis skill's own paths start at the read-only folder %s, which holds:\n%s", s.dir, strings.Join(files, "\n"))
}

// Mounts puts the skills' folders in the target of the workspace's tools, which
// can read and run the files of an active skill.
func (i *instance) Mounts(in any) []string {
	if in != any(i.workspace) {
		return nil
	}
	return i.paths
}

func (i *instance) Instructions(map[string]any) runner.Instructions {
	i.mu.Lock()
	defer i.mu.Unlock()
	parts := []string{i.catalog}
	for _, name := range slices.Sorted(maps.Keys(i.active)) {
		parts = append(parts, i.active[name])
	}
	return runner.Instructions{System: strings.Join(parts, "\n\n")}
}

func (i *instance) State() any {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.active) == 0 {
		return nil
	}
	return state{slices.Sorted(maps.Keys(i.active))}
}
