package chatapi

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// An apiError is an error as OpenAI's API gives it. The SDKs choose an exception by the
// status, and keep this object as its body.
type apiError struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`

	// The rest is ours. The status is in the body too, since a stream has sent its own already.
	Status int            `json:"status"`
	Reason string         `json:"reason,omitempty"`
	Result *runner.Result `json:"compose,omitempty"`
}

func (e *apiError) Error() string { return e.Message }

type errorBody struct {
	Error *apiError `json:"error"`
}

// theirCodes has OpenAI's names for those of our codes that clients act on.
var theirCodes = map[runner.Code]string{
	llm.CodeContextOverflow: "context_length_exceeded",
	llm.CodeRateLimit:       "rate_limit_exceeded",
	llm.CodeQuota:           "insufficient_quota",
}

// failureStatuses has the statuses of failed runs, by their codes. Any other is 500.
var failureStatuses = map[runner.Code]int{
	runner.CodeInvalidRequest: http.StatusBadRequest,
	llm.CodeContextOverflow:   http.StatusBadRequest,
	runner.CodeConflict:       http.StatusConflict,
	runner.CodePendingCalls:   http.StatusConflict,
	runner.CodeSpecDrift:      http.StatusConflict,
	llm.CodeRateLimit:         http.StatusTooManyRequests,
	llm.CodeQuota:             http.StatusTooManyRequests,
	llm.CodeModelError:        http.StatusBadGateway,
	llm.CodeAuth:              http.StatusBadGateway, // the spec's key is wrong, not the client's
}

func newError(status int, cause *runner.Error) *apiError {
	return &apiError{
		Message: cause.Message,
		Type:    errorType(status),
		Code:    cmp.Or(theirCodes[cause.Code], string(cause.Code)),
		Status:  status,
		Reason:  cause.Reason,
	}
}

func errorType(status int) string {
	switch {
	case status == http.StatusUnauthorized:
		return "authentication_error"
	case status == http.StatusForbidden:
		return "permission_error"
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case status >= http.StatusInternalServerError:
		return "server_error"
	}
	return "invalid_request_error"
}

// badParam refuses a request for one of its parameters, or with "" for its body as a whole.
func badParam(param, format string, args ...any) *apiError {
	refusal := newError(http.StatusBadRequest, runner.Errorf(runner.CodeInvalidRequest, format, args...))
	if param != "" {
		refusal.Param = &param
		refusal.Message = fmt.Sprintf("%s: %s", param, refusal.Message)
	}
	return refusal
}

// runError returns the error of a run that has failed or was cancelled.
func runError(result *runner.Result) *apiError {
	failure := newError(http.StatusConflict, runner.Errorf("cancelled", "the run was cancelled"))
	if result.Status == runner.Failed {
		status := cmp.Or(failureStatuses[result.Error.Code], http.StatusInternalServerError)
		failure = newError(status, result.Error)
	}
	failure.Result = result
	return failure
}

func writeError(w http.ResponseWriter, e *apiError) {
	if e.Status == http.StatusConflict {
		// The SDKs would try again. If the run in the way is that of their own first
		// try, the session would then get the message twice.
		w.Header().Set(retryHeader, "false")
	}
	_ = writeJSON(w, e.Status, errorBody{e}) // it has text, and a result that was stored as JSON
}
