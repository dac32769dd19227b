package session

import (
	"errors"
	"fmt"

	"github.com/compose/compose/runner"
)

var errNoStore = runner.Errorf(runner.CodeInvalidRequest, "this needs a store, and there is none")

// storeError gives a store's failure its code. It keeps nil.
func storeError(err error) error {
	if _, coded := errors.AsType[*runner.Error](err); err == nil || coded {
		return err
	}
	return runner.Errorf(runner.CodeStoreError, "the store failed: %w", err)
}

func notFound(what, name string) error {
	return runner.Errorf(runner.CodeInvalidRequest, "the %s %q was %w", what, name, ErrNotFound)
}

func refusal(code runner.Code, reason, format string, args ...any) error {
	return &runner.Error{Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// conflict returns the error of a request that another got ahead of.
func conflict(reason, format string, args ...any) error {
	err := runner.Errorf(runner.CodeConflict, "%w", conflictError(fmt.Sprintf(format, args...)))
	err.Reason = reason
	return err
}

// A conflictError is [ErrConflict] in words of its own.
type conflictError string

func (e conflictError) Error() string { return string(e) }

func (conflictError) Unwrap() error { return ErrConflict }

func heldError(session string) error {
	return conflict(ReasonHeld, "another run of the session %q is under way", session)
}
