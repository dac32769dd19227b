// Package prompt is the layer type "prompt": a part of the system prompt, and
// the user's message for a run that is given none.
//
// The system prompt is never stored, so an edited one applies on the next run.
package prompt

import (
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Config is a prompt layer's config.
type Config struct {
	System       spec.Template   `json:"system,omitempty" refs:"inputs" prose:"true" doc:"Text for the system prompt. Every layer's is joined, in order."`
	SystemFile   string          `json:"system_file,omitempty" doc:"A file of text that follows system."`
	Instructions []string        `json:"instructions,omitempty" oneOrMany:"true" doc:"Files such as AGENTS.md, whose text follows system_file as it is. One that does not exist is left out."`
	Suffix       spec.Template   `json:"suffix,omitempty" refs:"inputs" prose:"true" doc:"Text for the end of the system prompt. Every layer's is joined, in reverse."`
	User         []spec.Template `json:"user,omitempty" refs:"inputs" prose:"true" oneOrMany:"true" doc:"The user's message, when a run is given no prompt: text or a list."`
	Date         bool            `json:"date,omitempty" doc:"Tell the model today's date."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{Name: "prompt", Doc: "Instructions for the model."}, build)
}

type layer struct {
	system, user []spec.Template
	suffix       spec.Template
	date         bool
	files        string // the text of the instructions, which is no template
}

var _ optional.PromptLayer = (*layer)(nil)

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{system: []spec.Template{config.System}, user: config.User, suffix: config.Suffix, date: config.Date}
	if config.SystemFile != "" {
		l.system = append(l.system, b.ReadTemplate(&config.SystemFile, "inputs"))
	}
	for i := range config.Instructions {
		l.files += readInstructions(b, &config.Instructions[i])
	}
	return l, nil
}

// HasUserMessage reports whether the layer can stand in for a run's prompt.
func (l *layer) HasUserMessage() bool {
	return slices.ContainsFunc(l.user, func(t spec.Template) bool { return strings.TrimSpace(string(t)) != "" })
}

func (l *layer) Instructions(inputs map[string]any) runner.Instructions {
	join := func(templates ...spec.Template) string {
		var parts []string
		for _, t := range templates {
			if part := strings.TrimSpace(t.Expand(func(ref spec.Ref) any { return ref.In(inputs) })); part != "" {
				parts = append(parts, part)
			}
		}
		return strings.Join(parts, "\n\n")
	}
	instructions := runner.Instructions{System: join(l.system...) + l.files, Suffix: join(l.suffix), User: join(l.user...)}
	if l.date { // only the day, which leaves providers' prompt caches useful
		instructions.System += time.Now().Format("\n\nToday is Monday, 2006-01-02.")
	}
	return instructions
}
