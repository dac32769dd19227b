package server

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// A refusal is an error with an HTTP status of its own. Any other error gets its
// status from its code.
type refusal struct {
	status int
	cause  *runner.Error
}

func (r *refusal) Error() string { return r.cause.Message }
func (r *refusal) Unwrap() error { return r.cause }

func refuse(status int, reason, format string, args ...any) error {
	code := runner.CodeInvalidRequest
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		code = llm.CodeAuth
	case http.StatusServiceUnavailable:
		code = runner.CodeStoreError
	}
	return &refusal{status, &runner.Error{Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "", format, args...)
}

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	if errors.Is(err, session.ErrNotFound) {
		return http.StatusNotFound
	}
	switch runner.AsError(err).Code {
	case runner.CodeInvalidRequest, runner.CodeInvalidSnapshot, runner.CodeInvalidSpec:
		return http.StatusBadRequest
	case runner.CodeConflict, runner.CodePendingCalls, runner.CodeSpecDrift:
		return http.StatusConflict
	case llm.CodeAuth:
		return http.StatusForbidden
	case llm.CodeRateLimit:
		return http.StatusTooManyRequests
	case runner.CodeStoreError:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// errorForClient returns err if it has a code, and so was written to be shown. Any
// other may come from the program's Prepare and tell of its insides, so it is only logged.
func errorForClient(err error) error {
	if _, coded := errors.AsType[*runner.Error](err); coded {
		return err
	}
	return runner.Errorf(runner.CodeLayerError, "the server could not take the request; its log says why")
}

// replyError answers with an error, in the shape of a failed result.
func (s *Server) replyError(w http.ResponseWriter, r *http.Request, err error) {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = refuse(http.StatusRequestEntityTooLarge, "", "the body is larger than %d MiB", maxBody>>20)
	}
	shown := errorForClient(err)
	status := statusOf(shown)
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	clientLeft := r.Context().Err() != nil
	expected := status == http.StatusServiceUnavailable && s.worker.Stats().Draining
	isLogged := runner.AsError(shown).Reason == reasonAuthenticator
	if status >= 500 && !clientLeft && !expected && !isLogged {
		s.log.Error("a request failed", "route", r.Pattern, "error", err)
	}
	result := runner.Refused(shown)
	if status == http.StatusNotFound {
		// A reason could tell what is hidden from the caller from what does not exist.
		result.Error = &runner.Error{Code: result.Error.Code, Message: result.Error.Message}
	}
	if protocol := s.protocols[r.Pattern]; protocol != nil {
		protocol.WriteError(w, status, result.Error)
		return
	}
	_ = reply(w, status, result) // a result of plain text always encodes
}

func reply(w http.ResponseWriter, status int, v any) error {
	body, err := schema.Encode(v)
	if err != nil {
		return err
	}
	return send(w, status, "application/json", append(body, '\n'))
}

func send(w http.ResponseWriter, status int, mediaType string, body []byte) error {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone needs no answer
	return nil
}
