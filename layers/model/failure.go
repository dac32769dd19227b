package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/llm"
)

// outcome is the error that a call ends with.
func (e *endpoint) outcome(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return e.explain(err)
}

// explain returns err as an [llm.Error] whose message names the model, and adds
// what may help: the HTTP status, where the key came from, and any advice.
func (e *endpoint) explain(err error) *llm.Error {
	failure := llm.Error{Code: llm.CodeModelError, Message: err.Error(), Err: err}
	if reported, ok := errors.AsType[*llm.Error](err); ok {
		failure = *reported
	}
	message := e.brief(failure.Message)
	if failure.Status >= 300 {
		message = fmt.Sprintf("HTTP %d: %s", failure.Status, message)
	}
	if failure.Detail != "" {
		message += " (" + e.brief(failure.Detail) + ")"
	}
	if failure.Code == llm.CodeAuth && e.keyNote != "" {
		message += " (" + e.keyNote + ")"
	}
	if failure.RetryAfter > maxTotalWait {
		message += " (it asks to wait " + failure.RetryAfter.Round(time.Second).String() + ")"
	}
	if failure.Remedies != nil && failure.Remedies.Advice != "" {
		message = strings.TrimSuffix(message, ".") + "; " + failure.Remedies.Advice
	}
	failure.Message = e.String() + ": " + message
	return &failure
}

// decisiveFailure returns the index of the failure to report when every model of a
// chain has failed: the last refusal of the conversation's content, or else the
// last failure. If a fallback's outage hid such a refusal, the session would keep
// the refused content, and every later prompt would be refused too.
func decisiveFailure(failures []*llm.Error) int {
	for i, failure := range slices.Backward(failures) {
		refused := failure.Remedies != nil && !failure.NotAboutMessages && !failure.Retryable
		if refused || failure.Code == llm.CodeContentFilter {
			return i
		}
	}
	return len(failures) - 1
}

// combineFailures returns one of a chain's failures, with a message that tells of the others.
func combineFailures(failures []*llm.Error, chosen int) *llm.Error {
	failure := *failures[chosen]
	for _, earlier := range failures[:chosen] {
		failure.Message += "; before it, " + earlier.Message
	}
	for _, later := range failures[chosen+1:] {
		failure.Message += "; after it, " + later.Message
	}
	return &failure
}

var markup = lazy.Regexp(`(?is)<script.*?</script>|<style.*?</style>|<[^>]*>`)

// brief makes one short line of a message, which may be a whole web page. It
// masks first, because half of a secret would not be found later.
func (e *endpoint) brief(message string) string {
	const limit = 600
	message = e.secrets.Redact(message)
	if strings.HasPrefix(message, "<") && strings.Contains(message, "</") {
		message = markup().ReplaceAllString(message, " ")
	}
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > limit {
		message = message[:strings.LastIndexAny(message[:limit], ` ,"`)+1] + "…"
	}
	return message
}

// noteSecrets tells a plan's models what to mask in their providers' errors.
func noteSecrets(plan *compositor.Plan, secrets []string) {
	for _, l := range plan.Layers {
		if m, isModel := l.Value.(*layer); isModel {
			m.secrets = secrets
		}
	}
}
