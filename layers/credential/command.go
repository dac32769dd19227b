package credential

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/layers/internal/argv"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/spec"
)

// A command is a program that prints a secret.
type command struct {
	line *argv.Line
	env  map[string]spec.Template
	dir  string
}

func newCommand(b *compositor.Build, config *Config, values *runcontext.Values) *command {
	for i, word := range config.Command {
		values.Check(b, &config.Command[i], word.Refs())
	}
	for _, value := range config.Env {
		values.Check(b, &config.Env, value.Refs())
	}
	return &command{line: argv.New(b, &config.Command), env: config.Env, dir: b.Path(".")}
}

// fetch runs the program. Nothing that it prints goes into an error, since that may hold
// a secret which nobody knows to mask.
func (c *command) fetch(ctx context.Context, req Request) (fetched, error) {
	ctx, cancel := withoutValues(ctx)
	defer cancel()
	lookup := func(ref spec.Ref) any { return ref.In(req.Context) }
	args, err := c.line.Args(lookup)
	if err != nil {
		return fetched{}, fmt.Errorf("its command did not run: %w", err)
	}
	env := proc.NetworkEnv()
	for name, value := range c.env {
		env[name] = value.Expand(lookup)
	}
	env["COMPOSE_TENANT"] = req.Tenant

	stdout := &proc.Buffer{Head: 2 * maxSecret} // a longer one is refused anyway
	cmd := exec.CommandContext(ctx, c.line.Program, args...)
	cmd.Dir = c.dir
	cmd.Env = proc.Env(env)
	cmd.Stdout = stdout
	if err := proc.Start(ctx, cmd); err != nil {
		return fetched{}, fmt.Errorf("its command did not start: %w", err)
	}
	if err := proc.Wait(cmd); err != nil {
		return fetched{}, fmt.Errorf("its command failed (%w); run it yourself to see why", err)
	}
	return fetched{Token: Token{Secret: stdout.String()}}, nil
}

func (c *command) Explain() compositor.Explanation {
	return compositor.Explanation{Notes: []string{fmt.Sprintf("gets its secret from %q", c.line.Written)}}
}

// withoutValues returns a context that ends with ctx and has none of its values. A fetch
// serves many runs, so its process or request is not to count as that of one.
func withoutValues(ctx context.Context) (context.Context, context.CancelFunc) {
	bare, cancel := context.WithCancel(context.Background())
	stop := context.AfterFunc(ctx, cancel)
	return bare, func() {
		stop()
		cancel()
	}
}
