package model

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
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

// explain returns err with a message that says whose it is.
func (e *endpoint) explain(err error) *llm.Error {
	told := llm.Error{Code: llm.CodeModelError, Message: err.Error(), Err: err}
	if reported, ok := errors.AsType[*llm.Error](err); ok {
		told = *reported
	}
	message := e.brief(told.Message)
	if told.Status >= 300 {
		message = fmt.Sprintf("HTTP %d: %s", told.Status, message)
	}
	if told.Detail != "" {
		message += " (" + e.brief(told.Detail) + ")"
	}
	if told.Code == llm.CodeAuth && e.keyNote != "" {
		message += " (" + e.keyNote + ")"
	}
	if told.RetryAfter > maxWait {
		message += " (it asks to wait " + told.RetryAfter.Round(time.Second).String() + ")"
	}
	if told.Remedies != nil && told.Remedies.Advice != "" {
		message = strings.TrimSuffix(message, ".") + "; " + told.Remedies.Advice
	}
	told.Message = e.String() + ": " + message
	return &told
}

// decisive returns which failure of a chain decides how the session goes on: the
// last refusal of the conversation, or else the last of all. A refusal that an
// outage of the fallback hid would be met again by every later prompt.
func decisive(failures []*llm.Error) int {
	for i, failure := range slices.Backward(failures) {
		refused := failure.Remedies != nil && !failure.Unrelated && !failure.Retryable
		if refused || failure.Code == llm.CodeContentFilter {
			return i
		}
	}
	return len(failures) - 1
}

// report returns one of a chain's failures, with a message that tells of the others.
func report(failures []*llm.Error, chosen int) *llm.Error {
	told := *failures[chosen]
	for _, earlier := range failures[:chosen] {
		told.Message += "; before it, " + earlier.Message
	}
	for _, later := range failures[chosen+1:] {
		told.Message += "; after it, " + later.Message
	}
	return &told
}

var markup = regexp.MustCompile(`(?is)<script.*?</script>|<style.*?</style>|<[^>]*>`)

// brief makes one short line of a message, which may be a whole web page. It
// masks first, because half of a secret would not be found later.
func (e *endpoint) brief(message string) string {
	const limit = 600
	message = e.secrets.Redact(message)
	if strings.HasPrefix(message, "<") && strings.Contains(message, "</") {
		message = markup.ReplaceAllString(message, " ")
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
