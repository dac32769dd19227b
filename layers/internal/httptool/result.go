package httptool

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/transport"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/callscope"
	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/runner"
)

// maxRefusal is how many characters are kept of the reply to a refused credential.
const maxRefusal = 500

// resultOf reads a reply, and returns what it means for the call.
func (t *Tool) resultOf(call *runner.Call, req *http.Request, resp *http.Response) (runner.ToolResult, error) {
	if resp.StatusCode/100 != 2 {
		return runner.ToolResult{}, t.failureOf(call, req, resp)
	}
	limit := int64(maxReply)
	if call.Step != "" || t.Pick != nil {
		limit = step.MaxResult
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the reply broke off after HTTP %s (%w); %w", resp.Status, err, runner.ErrOutcomeUnknown)
	}

	data, err = t.Pick.trim(resp, data)
	switch {
	case err != nil && call.Step != "":
		return runner.ToolResult{}, fmt.Errorf("the request got HTTP %s, but %w", resp.Status, err)
	case err != nil: // as an error, it would invite the model to repeat a call that has worked
		return runner.ToolResult{Content: fmt.Sprintf("HTTP %s\n[not shown: %v]", resp.Status, err)}, nil
	case call.Step != "":
		return wholeReply(resp, data)
	}
	result := readReply(resp, data, false, callscope.Secrets(call))
	result.Content = cmp.Or(result.Content, "HTTP "+resp.Status)
	return result, nil
}

// failureOf returns the error for a reply whose status is outside 2xx.
func (t *Tool) failureOf(call *runner.Call, req *http.Request, resp *http.Response) error {
	data, readErr := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	if to, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		return fmt.Errorf("HTTP %s: the redirect to %s://%s%s was not followed", resp.Status, to.Scheme, to.Host, to.Path)
	}
	secrets := callscope.Secrets(call)
	said := readReply(resp, data, readErr != nil, secrets).Content
	if call.Step != "" {
		said = step.Excerpt(said, secrets)
	}

	if t.credential(call) != nil && auth.IsRefusal(req, resp) { // this may become the run's error, which is one short line
		said = text.Line(secrets.Redact(said), maxRefusal)
		return &auth.Refusal{Err: fmt.Errorf("HTTP %s", strings.TrimSuffix(resp.Status+": "+said, ": "))}
	}
	if resp.StatusCode != http.StatusTooManyRequests {
		return statusError(resp.Status, said)
	}
	status := resp.Status
	retryAfter := transport.RetryAfter(resp.Header)
	if retryAfter >= time.Second {
		status += fmt.Sprintf("; try again in %s", retryAfter.Round(time.Second))
	}
	return throttledError{statusError(status, said), retryAfter}
}

func statusError(status, said string) error {
	return errors.New(strings.TrimSpace("HTTP " + status + "\n" + said))
}
