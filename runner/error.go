package runner

import (
	"errors"
	"fmt"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

// Code is the kind of an [Error]: one of those below, or one of the package llm.
type Code = llm.Code

// Why a request is refused before it starts.
const (
	CodeInvalidSpec     Code = "invalid_spec"
	CodeInvalidRequest  Code = "invalid_request"
	CodeInvalidSnapshot Code = "invalid_snapshot"
	CodeSpecDrift       Code = "spec_drift"
	CodePendingCalls    Code = "pending_calls"
	CodeConflict        Code = "conflict"
)

// Why a run fails, other than by its model.
const (
	CodeInvalidOutput Code = "invalid_output"
	CodeLimitExceeded Code = "limit_exceeded"
	CodeStepFailed    Code = "step_failed"
	CodeLayerError    Code = "layer_error"
	CodeStoreError    Code = "store_error"
)

// ErrPaused is the error of a run that was stopped by [Durability.Pause], or that a worker
// has put off because of a rate limit.
var ErrPaused = errors.New("the run was paused")

// errSuspended unwinds a conversation whose calls all wait.
var errSuspended = errors.New("the run is suspended")

// An Error says why a request was refused or a run failed.
type Error struct {
	Code    Code   `json:"code"`
	Reason  string `json:"reason,omitempty"` // the provider's or the layer's own code, or the name of a limit
	Message string `json:"message"`

	cause error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the cause, if there is one.
func (e *Error) Unwrap() error { return e.cause }

// Errorf returns an error with the given code. It takes %w as [fmt.Errorf] does.
func Errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: err}
}

// AsError returns err with the code that is found in it, or else [CodeLayerError].
func AsError(err error) *Error { return withCode(err, CodeLayerError) }

func withCode(err error, fallback Code) *Error {
	coded := &Error{Code: fallback, Message: err.Error(), cause: err}
	if inner, ok := errors.AsType[*Error](err); ok {
		coded.Code, coded.Reason = inner.Code, inner.Reason
	} else if inner, ok := errors.AsType[*llm.Error](err); ok && inner.Code != "" {
		coded.Code, coded.Reason = inner.Code, inner.Reason
	} else if _, ok := errors.AsType[spec.Problems](err); ok {
		coded.Code = CodeInvalidSpec
	}
	return coded
}

func limitError(limit string, value any) *Error {
	return &Error{Code: CodeLimitExceeded, Reason: limit, Message: fmt.Sprintf("the run reached limits.%s (%v)", limit, value)}
}
