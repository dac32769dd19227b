package guardrail

import (
	"cmp"
	"context"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// Enter implements [compositor.Enterer]. A rubric asks its model's instance, which
// remembers for the run that a fallback has taken over.
func (l *layer) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	model, bound := entry.Dep(modelSlot).(llm.Model)
	if l.rubric == nil || !bound {
		return l, nil
	}
	instance := *l
	instance.rubric = &rubric{model: model, system: l.rubric.system}
	instance.check = instance.rubric.check
	return &instance, nil
}

// Middleware implements [runner.Wrapper].
func (l *layer) Middleware() runner.Middleware {
	return runner.Middleware{Screen: l.screen, Screens: l.kinds}
}

func (l *layer) screen(ctx context.Context, text runner.Text) (string, error) {
	verdict, err := l.check(ctx, text)
	switch {
	case err != nil:
		return "", err
	case verdict.Pass:
		return text.Value, nil
	case l.action == actionRedact:
		return cmp.Or(verdict.Redacted, placeholder), nil
	}
	return "", &runner.Objection{Message: l.message, Retry: l.action == actionRetry, Advice: verdict.Reason}
}
