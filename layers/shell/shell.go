// Package shell is the layer type "shell": tools with which a model runs scripts
// in a workspace, and follows those that take long as jobs.
package shell

import (
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Config is a shell layer's config.
type Config struct {
	Env     map[string]string `json:"env,omitempty" secret:"true" doc:"Variables for scripts. Beside them and the secrets, scripts get only PATH, HOME, LANG and TMPDIR."`
	Secrets []string          `json:"secrets,omitempty" oneOrMany:"true" doc:"The names of variables that are passed on to scripts, and whose values are masked in output."`
	Redact  []string          `json:"redact,omitempty" oneOrMany:"true" prose:"true" doc:"Regular expressions (RE2) whose matches are masked in output. Each applies within a line."`
}

// Type returns the layer type.
func Type() compositor.Type {
	slot := workspace.Slot()
	slot.Required = true
	return compositor.Define(compositor.Type{
		Name: "shell", Doc: "Tools that run scripts in a workspace.", Slots: []compositor.Slot{slot}, StateVersion: 1,
	}, build)
}

type layer struct {
	name      string
	program   string
	env       map[string]string
	secrets   []string // their names
	patterns  []*regexp.Regexp
	tools     []*runner.Tool
	envDetail func() string // for the tools' target
	source    *spec.Source
}

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{name: b.Name, env: map[string]string{}, secrets: config.Secrets}
	if err := workspace.Of(b).CheckSandbox(); err != nil {
		b.Missingf(nil, "%v", err)
	}
	l.program = findShell()
	if l.program == "" {
		b.Missingf(nil, "scripts need bash or sh on PATH")
	}
	for name := range config.Env {
		if !text.IsVariable(name) {
			b.Errorf(&config.Env, "%q is not the name of a variable", name)
		}
	}
	maps.Copy(l.env, config.Env)
	for i, name := range config.Secrets {
		l.env[name] = b.Secret(name)
		switch {
		case !text.IsVariable(name): // it may be the secret itself, so it is not shown
			b.Errorf(&config.Secrets[i], "expected the name of a variable, such as GITHUB_TOKEN, and not its value")
		case l.env[name] == "":
			b.Missingf(&config.Secrets[i], "the variable %s is not set", name)
		case len(secret.Set{}.With(l.env[name])) == 0:
			b.Warnf(&config.Secrets[i], "the value of %s is too short to be masked in output", name)
		}
	}
	for i, source := range config.Redact {
		pattern, err := regexp.Compile(source)
		switch {
		case err != nil:
			b.Errorf(&config.Redact[i], "invalid pattern: %s", text.PatternCause(err))
		case pattern.MatchString(""):
			b.Errorf(&config.Redact[i], "the pattern matches empty text, and so everywhere")
		default:
			l.patterns = append(l.patterns, pattern)
		}
	}
	l.tools = tools(workspace.Of(b).Describe())
	l.envDetail = target.Fields(b, &config.Env)
	l.source = b.Source
	for _, tool := range l.tools {
		tool.Target = l.target
	}
	return l, nil
}

// target covers the workspace, and the variables that scripts get.
func (l *layer) target(call *runner.Call) runner.Target {
	to := call.Layer.Value.(*instance).workspace.Target()
	variables := strings.Join(l.source.Variables(nil), "\x00") // those under secrets too
	to.Details = append(to.Details, l.envDetail(), target.Exact(variables))
	return to
}

// findShell prefers the system's own, which the sandbox is sure to show.
func findShell() string {
	for _, name := range []string{"/bin/bash", "bash", "/bin/sh", "sh"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func (l *layer) Tools() []*runner.Tool { return l.tools }

func (l *layer) Explain() compositor.Explanation {
	notes := []string{"runs the model's scripts with " + l.program}
	for _, name := range l.secrets {
		notes = append(notes, fmt.Sprintf("scripts get the secret %s", name))
	}
	return compositor.Explanation{Notes: notes}
}
