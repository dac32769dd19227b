package tools

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/layers/internal/argv"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/callscope"
	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// What is kept of a command's output for a model, at each end. The runner cuts it further.
const (
	keptOutput = 512 << 10
	keptErrors = 4 << 10
)

type command struct {
	layer *layer
	line  *argv.Line
	env   map[string]spec.Template
	dir   string
	// needsCredential says that ${credential} stands in env.
	needsCredential bool
	// portableDir is dir as a target names it.
	portableDir string
	// files are the line's, if it runs in a workspace and so cannot find them by their names.
	files map[int]string
}

// workspaceSlot does not bind by itself, since a command is written either for
// its spec's folder or for a workspace.
func workspaceSlot() compositor.Slot {
	slot := workspace.Slot()
	slot.Auto = false
	slot.Doc = "The workspace that commands run in, sandboxed. Without one they run in the spec's folder, unconfined."
	return slot
}

func (l *layer) command(b *compositor.Build, config *Tool) *command {
	c := &command{layer: l, env: config.Env, dir: b.Path("."), portableDir: b.PortablePath("."), line: argv.New(b, &config.Command)}
	if bound := workspace.Of(b); bound != nil {
		c.files = c.line.Files
		if err := bound.CheckSandbox(); err != nil {
			b.Missingf(&config.Command, "%v", err)
		}
	}
	for i, word := range config.Command {
		l.checkRefs(b, config, &config.Command[i], word.Refs())
	}
	for _, value := range config.Env {
		l.checkRefs(b, config, &config.Env, value.Refs())
	}
	c.needsCredential = auth.Placed(b, &config.Env)
	l.sendsCredential = l.sendsCredential || c.needsCredential
	auth.WarnIfInCommand(b, &config.Command)
	l.explained.Notes = append(l.explained.Notes, fmt.Sprintf("%s runs %q", config.Name, c.line.Written))
	return c
}

func (c *command) run(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
	lookup := c.layer.Lookup(call)
	args, err := c.line.Args(lookup)
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the command did not run: %w", err)
	}
	for i, path := range c.files {
		args[i] = path
	}
	if c.needsCredential { // nothing tells of a refusal, so the command never runs twice
		secret, err := auth.Get(ctx, auth.In(call))
		if err != nil {
			return runner.ToolResult{}, err
		}
		lookup = auth.Fill(secret, lookup)
	}
	env := map[string]string{"COMPOSE_IDEMPOTENCY_KEY": call.Key()}
	for name, value := range c.env {
		env[name] = value.Expand(lookup)
	}
	cmd := exec.CommandContext(ctx, c.line.Program, args...)
	cmd.Dir = c.dir
	cmd.Env = proc.Env(env)
	cmd.Stdin = bytes.NewReader(append(slices.Clip(call.Args), '\n'))
	if call.Step != "" {
		return c.runForStep(ctx, call, cmd)
	}
	return c.runForModel(ctx, call, cmd)
}

func (c *command) runForStep(ctx context.Context, call *runner.Call, cmd *exec.Cmd) (runner.ToolResult, error) {
	stdout := step.NewOutput(callscope.Secrets(call))
	stderr := step.NewErrors(callscope.Secrets(call))
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	wait, err := c.start(ctx, call, cmd)
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the command did not run: %w", err)
	}
	err = wait()
	return stdout.Result("the command", err, stderr)
}

func (c *command) runForModel(ctx context.Context, call *runner.Call, cmd *exec.Cmd) (runner.ToolResult, error) {
	stdout := &proc.Buffer{Head: keptOutput, Tail: keptOutput, Secrets: callscope.Secrets(call)}
	stderr := &proc.Buffer{Tail: keptErrors, Secrets: callscope.Secrets(call)}
	cmd.Stdout = stdout
	cmd.Stderr = stderr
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
