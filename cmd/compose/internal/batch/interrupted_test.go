package batch

import (
	"context"
	"errors"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/guardrail"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func TestARowGoesOnAfterAnInterruptionOfItsPromptsCheck(t *testing.T) {
	o := options(t, "prompt\nHello\n", echo)
	synctest.Test(t, func(t *testing.T) {
		firstCommand, interrupt := context.WithCancel(t.Context())
		slowAtFirst := guardrail.Func("check", func(ctx context.Context, _ runner.Text) (guardrail.Verdict, error) {
			if firstCommand.Err() != nil {
				return guardrail.Verdict{Pass: true}, nil
			}
			interrupt()
			<-ctx.Done()
			return guardrail.Verdict{}, ctx.Err()
		})
		file, err := spec.LoadFS(fstest.MapFS{"echo.yaml": {Data: []byte(`
layers:
  - {type: guardrail, config: {applies_to: [input], func: check}}
  - {type: flow, config: {steps: [{value: "${prompt}"}]}}
`)}}, "echo.yaml")
		check(t, err)
		o.Plan, err = compositor.Resolve(file, layers.Builtin().With(guardrail.Type(slowAtFirst)))
		check(t, err)
		o = stored(t, o)

		if _, err := run(firstCommand, o); !errors.Is(err, context.Canceled) {
			t.Fatalf("the first command ended with %v", err)
		}
		_, err = run(t.Context(), o)
		check(t, err)
		if diff := cmp.Diff([]string{"1: Hello"}, results(t, o)); diff != "" {
			t.Error(diff)
		}
	})
}
