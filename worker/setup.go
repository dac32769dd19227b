package worker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// ErrUnknownSpec is what [Config.Prepare] returns, wrapped or not, for a run
// that this process does not execute. The run is left to other workers. It can
// still be cancelled here, and its waiting calls can be denied or given errors.
var ErrUnknownSpec = errors.New("the spec is not served")

// A Setup is the part of a run that cannot be stored.
type Setup struct {
	// Plan is the run's resolved spec, and is required. The worker never closes it.
	Plan *compositor.Plan

	// Request has the fields that are code or must stay out of the store, such as
	// Guard, Middleware, Secrets and OnEvent. Leave out the prompt, the inputs and
	// the answers, which are stored with the run, and Durability, which the worker
	// sets. A panic in OnEvent is logged, and the run goes on.
	//
	// Each of its Limits holds unless the submitted request sets that one. Its Tools
	// hold unless the request has its own, or resumes a session that has kept a choice.
	Request runner.Request

	// Context, if set, is the context of the run, whose values reach its tools.
	// Derive it from the one that Prepare was given. If it is cancelled, so is the run.
	Context context.Context
}

// prepare asks the program for a run's setup. Its Context is always set, also
// when there is an error.
func (w *Worker) prepare(ctx context.Context, run *session.Run) (Setup, error) {
	if !w.mayServe(run.Spec) {
		return Setup{Context: ctx}, ErrUnknownSpec
	}
	shown := *run
	shown.Request = nil // it may have text that has yet to pass a screen
	var setup Setup
	err := w.protect("Prepare", func() (err error) {
		setup, err = w.config.Prepare(ctx, shown)
		return err
	})
	if err != nil {
		return Setup{Context: ctx}, err
	}
	if setup.Plan == nil {
		return Setup{Context: ctx}, fmt.Errorf("the worker's Prepare returned no plan for the spec %q", run.Spec)
	}
	// A run is stored under its plan's name, and Prepare is later asked by that name.
	if name := setup.Plan.Spec.Name; name != run.Spec {
		return Setup{Context: ctx}, invalid("Prepare was asked for the spec %q, and returned the plan of %q", run.Spec, name)
	}
	w.warnIfUnlisted(setup.Plan)
	if setup.Context == nil {
		setup.Context = ctx
	}
	return setup, nil
}

// errGaveUp is the error of a Prepare that was no longer waited for.
var errGaveUp = errors.New("the wait for Prepare was given up")

// prepareUntil is prepare for a caller that may stop waiting. If until ends while
// Prepare is under way, so does Prepare's context, and the error is errGaveUp. Once
// Prepare has returned, until has no effect: the run's context derives from
// Prepare's, and must last.
//
// The caller calls done once it has no more use for the setup, also after an error.
func (w *Worker) prepareUntil(ctx, until context.Context, run *session.Run) (setup Setup, done func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	stopWatching := context.AfterFunc(until, cancel)
	setup, err = w.prepare(ctx, run)
	if !stopWatching() {
		return Setup{}, cancel, errGaveUp
	}
	return setup, cancel, err
}

// mayServe reports whether it is worth asking Prepare about a spec.
func (w *Worker) mayServe(spec string) bool {
	return len(w.config.Specs) == 0 || slices.Contains(w.config.Specs, spec)
}

// storedFields names the fields of a [runner.Request] that a queued run keeps.
var storedFields = []string{
	"Prompt", "Attachments", "History", "Inputs", "Snapshot", "Answers", "Mode", "Abandon", "AllowDrift",
	"Limits", "Tools", "RunID", "Warnings", "By",
}

var requestFields = sync.OnceValue(func() []reflect.StructField {
	return reflect.VisibleFields(reflect.TypeFor[runner.Request]())
})

// combine adds the fields of a submitted request to a prepared one. It refuses a
// field that the queue would lose: a run must not go ahead without its guard.
func combine(prepared, submitted runner.Request) (runner.Request, error) {
	submitted.Limits = prepared.Limits.Override(submitted.Limits)

	from := reflect.ValueOf(submitted)
	to := reflect.ValueOf(&prepared).Elem()
	for _, field := range requestFields() {
		value := from.FieldByIndex(field.Index)
		if field.Anonymous || !field.IsExported() || value.IsZero() {
			continue
		}
		if !slices.Contains(storedFields, field.Name) {
			return runner.Request{}, invalid("a request's %s cannot be stored with a queued run; return it from the worker's Prepare", field.Name)
		}
		to.FieldByIndex(field.Index).Set(value)
	}
	return prepared, nil
}
