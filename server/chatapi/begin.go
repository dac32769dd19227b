package chatapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/server/internal/waiting"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

// filesOnly is the prompt of a message that has files and no text, since a run needs one.
const filesOnly = "See the attached files."

// A completion is one request, with the run that answers it.
type completion struct {
	worker  *worker.Worker // it acts for the caller
	plan    *compositor.Plan
	request *request
	run     *session.Run // set by begin
}

func (c *completion) callerMay(right session.Right) bool {
	return c.worker.Host().Principal().May(right)
}

// begin stores the run that the request asks for, or finds the one that it refers to.
// After an error the client's message has not been taken.
func (c *completion) begin(ctx context.Context) error {
	req := c.request
	if req.session != "" && req.Messages != nil && len(req.Messages) == 0 {
		return c.findLatestRun(ctx)
	}

	submission, err := c.submission()
	if err != nil {
		return err
	}
	previous, err := c.previousResult(ctx)
	if err != nil {
		return err
	}
	if question := c.questionFor(previous); question != nil && c.canBeAnswer(&submission) {
		if c.repliesToAnotherWait(previous) {
			return c.waitChanged(previous)
		}
		answers := runner.Answers{Calls: map[string]any{question.ID: submission.Prompt}}
		submission.Request = runner.Request{Answers: answers, Inputs: submission.Inputs}
	}

	c.run, err = c.worker.Submit(ctx, req.Model, submission)
	if err != nil {
		return c.withAdvice(err, previous)
	}
	c.run.Request = nil // it can be large, and the wait can be long
	req.Messages = nil
	return nil
}

// findLatestRun serves a request with no message, which asks how its session stands.
func (c *completion) findLatestRun(ctx context.Context) error {
	// The run may be someone else's, such as the one that an approval has started.
	if err := c.worker.Host().Principal().Require(session.CanRead); err != nil {
		return err
	}
	run, err := c.latestRun(ctx, 0)
	if err != nil {
		return err
	}
	if run == nil {
		return runner.Errorf(runner.CodeInvalidRequest, "the session %q was %w", c.request.session, session.ErrNotFound)
	}
	c.run = run
	return nil
}

// latestRun returns the named session's latest run, or nil. If before is not 0, it counts
// only the runs with a lower number.
func (c *completion) latestRun(ctx context.Context, before int64) (*session.Run, error) {
	runs, err := c.worker.Host().Runs(ctx, session.RunFilter{Session: c.request.session, Before: before, Limit: 1})
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	if runs[0].Spec != c.request.Model {
		return nil, badParam("model", "the session %q is of another spec", c.request.session)
	}
	return &runs[0], nil
}

// submission returns the request as a prompt.
func (c *completion) submission() (session.Request, error) {
	req := c.request
	submission := session.Request{Session: req.session, Key: req.key}
	prompt, index, err := readPrompt(req.Messages)
	if err != nil {
		return submission, err
	}
	submission.Mode = runner.ModePrompt // a blank message must not resume the session
	submission.Prompt = prompt.Text
	submission.Attachments = prompt.Attachments

	submission.Inputs, err = c.inputs()
	if err != nil || runner.HasFlow(c.plan) {
		return submission, err
	}
	if isOnlyFiles(prompt) {
		submission.Prompt = ""
		if specPrompt := runner.Preview(c.plan, submission.Inputs).Messages; len(specPrompt) == 0 {
			submission.Prompt = filesOnly
		}
	}
	if req.session == "" {
		submission.History, err = readHistory(req.Messages[:index])
	}
	return submission, err
}

func isOnlyFiles(m *llm.Message) bool {
	return strings.TrimSpace(m.Text) == "" && len(m.Attachments) > 0
}

// inputs returns the entries of metadata that the spec declares. Clients keep labels of their own there.
func (c *completion) inputs() (map[string]any, error) {
	inputs := map[string]any{}
	for _, name := range c.plan.Inputs.Names() {
		value, isGiven := c.request.Metadata[name]
		if !isGiven {
			continue
		}
		if err := c.plan.Inputs.Check(name, value); err != nil {
			return nil, badParam("metadata."+name, "%v", err)
		}
		inputs[name] = value
	}
	return inputs, nil
}

// previousResult returns the result of the named session's run before this request's, or nil.
// A request that is repeated with its key finds the same one again, so it means the same again.
func (c *completion) previousResult(ctx context.Context) (*runner.Result, error) {
	if c.request.session == "" {
		return nil, nil
	}
	host := c.worker.Host()
	previous, err := c.latestRun(ctx, 0)
	if err != nil || previous == nil {
		return nil, err
	}
	// The key is looked up second, so that it also finds a first try that was stored just now.
	if key := c.request.key; session.CheckName(key) == nil {
		own, err := host.Runs(ctx, session.RunFilter{Key: key, Limit: 1})
		if err == nil && len(own) > 0 {
			previous, err = c.latestRun(ctx, own[0].Number)
		}
		if err != nil || previous == nil {
			return nil, err
		}
	}
	return host.Result(ctx, previous.ID)
}

// questionFor returns the question that the caller's next message would answer, or nil. It must
// be all that a named session waits for, so that the message can mean nothing else.
func (c *completion) questionFor(result *runner.Result) *runner.DeferredCall {
	if result == nil || c.request.session == "" || !c.callerMay(session.CanAnswer) {
		return nil
	}
	isWaiting := result.Status == runner.Suspended || hasFailedWith(result, llm.CodeContentFilter) // an answer was blocked
	if !isWaiting || len(result.Deferred) != 1 || askhuman.FormOf(result.Deferred[0]) == nil {
		return nil
	}
	return &result.Deferred[0]
}

// canBeAnswer reports whether a message can be taken as the answer to a question.
func (c *completion) canBeAnswer(submission *session.Request) bool {
	// It may be the very message that has led to the question.
	mayBeRepeat := c.request.isRetry && c.request.key == ""
	return !mayBeRepeat && len(submission.Attachments) == 0
}

// repliesToAnotherWait reports whether the client's message follows a reply that told of a wait,
// and the session has gone on to another since, as when someone has answered in the inbox.
func (c *completion) repliesToAnotherWait(previous *runner.Result) bool {
	shown := precedingReply(c.request.Messages)
	return strings.Contains(shown, waiting.Heading(previous.Session)) && !strings.Contains(shown, waiting.Text(previous))
}

func (c *completion) waitChanged(previous *runner.Result) error {
	message := "what it replies to no longer waits, and the session has another question"
	if c.callerMay(session.CanRead) {
		message += ".\n\n" + waiting.Text(previous)
	}
	return notTaken(runner.CodeConflict, "wait_changed", message)
}

func notTaken(code runner.Code, reason, why string) error {
	return newError(http.StatusConflict, &runner.Error{Code: code, Reason: reason, Message: "the message was not taken: " + why})
}

// withAdvice rewords a refusal for a chat client, which has other ways past it than the worker names.
func (c *completion) withAdvice(err error, previous *runner.Result) error {
	refusal := runner.AsError(err)
	conflict := func(format string, args ...any) error {
		return notTaken(refusal.Code, refusal.Reason, fmt.Sprintf(format, args...))
	}

	switch {
	case refusal.Reason == session.ReasonHeld || refusal.Reason == session.ReasonInterrupted:
		return conflict("the session %q has a run under way; send it again when that has ended", c.request.session)
	case refusal.Code == runner.CodePendingCalls && previous != nil && len(previous.Deferred) > 0:
		const advice = "the session %q is waiting; send it again when that is over"
		if !c.callerMay(session.CanRead) {
			return conflict(advice, c.request.session)
		}
		return conflict(advice+".\n\n%s", c.request.session, waiting.Text(previous))
	case refusal.Code == runner.CodeInvalidRequest && previous == nil && c.lacksInput():
		return fmt.Errorf(`%w; a spec's inputs go in "metadata"`, err)
	}
	return err
}

func (c *completion) lacksInput() bool {
	for _, name := range c.plan.Inputs.Names() {
		if _, isGiven := c.request.Metadata[name]; !isGiven && c.plan.Inputs.Required(name) {
			return true
		}
	}
	return false
}
