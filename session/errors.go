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

func heldError(session string) error {
	return refusal(runner.CodeConflict, ReasonHeld, "another run of the session %q is under way", session)
}
