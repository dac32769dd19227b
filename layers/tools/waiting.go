package tools

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
)

// WaitingFunc is [Func] for a tool that may give up its worker, and go on when a result,
// an approval, a signal or a time has come.
//
// A call starts with begin. To wait, that returns a [*runner.Wait] as its error, with a
// State of the type that resume takes. When the wait has ended, resume is called with
// the same arguments, that state and how it ended, maybe in another process. It is also
// called after a denial, an error or a timeout. It may wait again.
//
// The state is stored as JSON, so a later version of resume has to read what an earlier
// one has left. A call that is cancelled or abandoned while it waits is not resumed.
func WaitingFunc[In, State, Out any](
	name, description string,
	begin func(ctx context.Context, in In) (Out, error),
	resume func(ctx context.Context, in In, state State, how runner.Resumption) (Out, error),
) Function {
	f := Func(name, description, func(ctx context.Context, in In) (out Out, err error) {
		how := CallOf(ctx).Resumed
		if how == nil {
			out, err = begin(ctx, in)
			return out, checkState[State](err)
		}
		var state State
		if len(how.State) > 0 { // a test may give none
			err = schema.Unmarshal(how.State, &state)
		}
		if err != nil {
			return out, fmt.Errorf("the call had begun, and cannot go on: its stored state is no %s: %w", reflect.TypeFor[State](), err)
		}
		out, err = resume(ctx, in, state, *how)
		return out, checkState[State](err)
	})
	f.waits = true
	return f
}

// checkState returns err, unless that is a wait whose state has the wrong type. The
// mistake then shows at once, and not days later.
func checkState[State any](err error) error {
	wait, isWait := errors.AsType[*runner.Wait](err)
	if !isWait {
		return err
	}
	switch wait.State.(type) {
	case nil, *State, State:
		return err
	}
	return fmt.Errorf("the tool ran and asked to wait, but its state has the type %T, and it resumes with %s", wait.State, reflect.TypeFor[State]())
}
