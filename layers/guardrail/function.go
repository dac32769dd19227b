package guardrail

import (
	"cmp"
	"context"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// A Function is a Go function that a spec can name as a guardrail's func.
type Function struct {
	name  string
	check check
}

// Func makes a check of f, for [Type]. It is called for each text, concurrently
// across runs and sub-agents, and must return once its context is done. That
// context has the values of the one given to the run.
//
// An error from f, or a panic, blocks the text. Its message is logged, so it must
// not quote the text.
func Func(name string, f func(context.Context, runner.Text) (Verdict, error)) Function {
	return Function{name: name, check: f}
}

func findFunction(b *compositor.Build, config *Config, functions []Function) Function {
	var names []string
	for _, f := range functions {
		if f.name == config.Func {
			return f
		}
		names = append(names, f.name)
	}
	hint := cmp.Or(text.Hint(config.Func, names), "; a Go program that embeds compose registers its functions with guardrail.Type")
	b.Errorf(&config.Func, "unknown function %q%s", config.Func, hint)
	return Function{}
}
