package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// What is kept of a command's output, at each end. The runner cuts it further.
const (
	keptOutput = 512 << 10
	keptErrors = 4 << 10
)

type command struct {
	layer   *layer
	program string
	args    []spec.Template
	env     map[string]spec.Template
	dir     string
	// In a workspace, the files that it names, by their place among its arguments.
	files map[int]string
}

// workspaceSlot does not bind by itself, since a command is written either for
// its spec's folder or for a workspace.
func workspaceSlot() compositor.Slot {
	slot := workspace.Slot()
	slot.Auto, slot.Doc = false, "The workspace that commands run in, sandboxed. Without one they run in the spec's folder, unconfined."
	return slot
}

func (l *layer) command(b *compositor.Build, config *Tool) *command {
	c := &command{layer: l, env: config.Env, dir: b.Path("."), files: map[int]string{}}
	bound := workspace.Of(b)
	if bound != nil {
		if err := bound.CheckSandbox(); err != nil {
			b.Errorf(&config.Command, "%v", err)
		}
	}
	if len(config.Command) == 0 {
		b.Errorf(&config.Command, "a command needs a program")
		return c
	}
	words := make([]string, len(config.Command))
	for i, word := range config.Command {
		words[i] = word.Expand(func(ref spec.Ref) any { return ref.String() })
		l.checkRefs(b, config, &config.Command[i], word.Refs())
		switch {
		case len(word.Refs()) == 0:
			if info, err := os.Stat(b.Path(words[i])); err == nil && info.Mode().IsRegular() {
				if b.Protect(b.Path(words[i])); bound != nil && i > 0 {
					c.files[i-1] = b.Path(words[i])
				}
			}
		case i == 0:
			b.Errorf(&config.Command[i], "only ${env.…} may choose the program")
		case isScript(words[:i]):
			b.Errorf(&config.Command[i], `a value inserted in a script would run as code; pass it as a further argument and read it as "$1", or through env`)
		}
	}
	for _, value := range config.Env {
		l.checkRefs(b, config, &config.Env, value.Refs())
	}
	if c.program, c.args = words[0], config.Command[1:]; strings.ContainsAny(c.program, `/\`) {
		c.program = b.Path(c.program)
	}
	if _, err := exec.LookPath(c.program); err != nil { // it may be there where the spec runs
		b.Warnf(&config.Command[0], "the program %s cannot be run here: %v", words[0], errors.Unwrap(err))
	}
	l.explained.Notes = append(l.explained.Notes, fmt.Sprintf("%s runs %q", config.Name, words))
	return c
}

var (
	interpreter = regexp.MustCompile(`(?i)^((ba|z|da|k|fi|a|c|tc)?sh|python[0-9.]*|node|perl|ruby|php|cmd|powershell|pwsh)(\.exe)?$`)
	scriptFlag  = regexp.MustCompile(`(?i)^(-[a-z]*c[a-z]*|-[pr]|-[a-z]{0,3}e|--eval|--command|/[ck])$`)
)

// isScript reports whether the word after the given ones is an interpreter's
// script: the first that is no option after a flag such as -c.
func isScript(before []string) bool {
	for i, word := range slices.Backward(before) {
		if scriptFlag.MatchString(word) {
			named := slices.IndexFunc(before[:i], func(w string) bool { return interpreter.MatchString(filepath.Base(w)) })
			return named >= 0 && !slices.ContainsFunc(before[named+1:i], func(w string) bool { return strings.ContainsAny(w, "./ ") })
		}
		if !strings.HasPrefix(word, "-") {
			break
		}
	}
	return false
}

func (c *command) run(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
	lookup := c.layer.lookup(call)
	args := make([]string, len(c.args))
	for i, template := range c.args {
		args[i] = cmp.Or(c.files[i], template.Expand(lookup))
		if strings.HasPrefix(args[i], "-") && len(template.Refs()) > 0 && template[0] != '-' && !slices.Contains(c.args[:i], "--") {
			return runner.ToolResult{}, fmt.Errorf("the command did not run: the value %q would be read as an option", args[i])
		}
	}
	env := map[string]string{"COMPOSE_IDEMPOTENCY_KEY": call.Key()}
	for name, value := range c.env {
		env[name] = value.Expand(lookup)
	}
	stdout, stderr := &proc.Buffer{Head: keptOutput, Tail: keptOutput}, &proc.Buffer{Tail: keptErrors}
	cmd := exec.CommandContext(ctx, c.program, args...)
	cmd.Dir, cmd.Env = c.dir, proc.Env(env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(slices.Clip(call.Args), '\n')), stdout, stderr
	wait, err := c.start(ctx, call, cmd)
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the command did not run: %w", err)
	}
	if err := wait(); err != nil {
		return runner.ToolResult{}, fmt.Errorf("the command failed: %w\n%s", err, strings.TrimSpace(stdout.String()+"\n"+stderr.String()))
	}
	return runner.ToolResult{Content: strings.TrimSuffix(stdout.String(), "\n")}, nil
}

func (c *command) start(ctx context.Context, call *runner.Call, cmd *exec.Cmd) (wait func() error, err error) {
	bound, ok := call.Layer.Dep("workspace").(*workspace.Workspace)
	if !ok {
		return func() error { return proc.Wait(cmd) }, proc.Start(ctx, cmd)
	}
	process, err := bound.Start(ctx, cmd, append(slices.Collect(maps.Values(c.files)), cmd.Path)...)
	return func() error { return process.Wait() }, err
}
