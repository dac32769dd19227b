package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/hosting"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/server/internal/waiting"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

const (
	// metaKey is where a result's _meta has the run's result object, for programs.
	metaKey = "compose"
	// maxListed bounds the waiting calls in that object.
	maxListed = 32
)

// report returns the result that says where a session stands.
//
// Every result but a run's output is marked as an error. So no client takes a wait for the
// answer, and none looks for structured content that fits the output's schema.
func (c *toolCall) report(ctx context.Context, s *state) (*mcp.CallToolResult, error) {
	if s.result == nil {
		status := &runner.Result{
			RunID: s.run.ID, Session: s.run.Session, Spec: s.run.Spec, Status: s.run.Status,
			Deferred: []runner.DeferredCall{}, Citations: []runner.Citation{}, Files: []runner.File{},
		}
		return c.newResult(status, true, c.describeRun(s.run)), nil
	}

	current := s.currentResult()
	waits := c.describeWaits(current)
	var result *mcp.CallToolResult
	switch current.Status {
	case runner.Succeeded:
		if waits != "" {
			waits += "\n" + c.howToGoOn()
		}
		result = c.newResult(current, false, current.Text(), waits)
		result.StructuredContent = c.tool.structured(current)
	case runner.Suspended:
		if waits == "" {
			waits = fmt.Sprintf("The session %s has its answers, and waits for a worker to go on.", c.Session)
		}
		result = c.newResult(current, true, waits+"\n"+c.howToGoOn(), current.LastText)
	default:
		result = c.newResult(current, true, describeFailure(current), waits)
	}

	files, err := c.fileContents(ctx, s)
	result.Content = append(result.Content, files...)
	return result, err
}

// describeWaits says what a result waits for, and where that can be answered. It is "" if nothing waits.
func (s *service) describeWaits(result *runner.Result) string {
	if s.stdio == nil {
		return waiting.Text(result)
	}
	waits := waiting.TextWithoutInbox(result)
	needsDecision := func(call runner.DeferredCall) bool {
		return call.Kind == snapshot.KindApproval || call.Kind == snapshot.KindUncertain
	}
	if !s.elicitsApprovals && slices.ContainsFunc(slices.Concat(result.Deferred, result.BackgroundCalls), needsDecision) {
		waits += "\n\nThis server is not set to elicit approvals from the client's user."
	}
	return waits
}

// currentResult returns the run's result without the calls that have their answers by now.
func (s *state) currentResult() *runner.Result {
	current := *s.result
	current.Deferred = slices.DeleteFunc(slices.Clone(current.Deferred), s.isAnswered)
	current.BackgroundCalls = slices.DeleteFunc(slices.Clone(current.BackgroundCalls), s.isAnswered)
	if len(s.pending) < hosting.MaxBrief {
		current.MoreDeferred = max(0, len(s.pending)-len(current.Deferred)-len(current.BackgroundCalls))
	}
	return &current
}

// describeRun is for a run whose result is not there, or is not the principal's to see.
func (c *toolCall) describeRun(run *session.Run) string {
	if run.Ended.IsZero() {
		return fmt.Sprintf("The session %s is still running.\n%s", c.Session, c.howToGoOn())
	}
	return fmt.Sprintf("The last run of the session %s has the status %s. It is someone else's, so its result takes the right %q.",
		c.Session, run.Status, session.CanRead)
}

func describeFailure(result *runner.Result) string {
	if result.Status == runner.Cancelled || result.Error == nil {
		return fmt.Sprintf("The run of the session %s was %s.", result.Session, result.Status)
	}
	return fmt.Sprintf("The run of the session %s has failed (%s): %s", result.Session, result.Error.Code, result.Error.Message)
}

func (c *toolCall) howToGoOn() string {
	return fmt.Sprintf("For the state or the outcome, call this tool again with only %s.",
		schema.Text(map[string]string{sessionArgument: c.Session}))
}

// structured returns a run's output as structured content, or nil if it has none.
func (t *tool) structured(result *runner.Result) any {
	if !result.Structured && t.output == nil {
		return nil
	}
	if t.wrapsOutput() || !strings.HasPrefix(string(result.Output), "{") {
		return map[string]json.RawMessage{outputWrapper: result.Output}
	}
	return result.Output
}

// refusal returns the result for a request that has failed. An error with no code may
// tell of the program's insides, so it is only logged.
func (c *toolCall) refusal(err error) *mcp.CallToolResult {
	refused := runner.Refused(c.errorForClient(err))
	refused.Session = c.Session
	message := refused.Error.Message
	if c.FirstRun != 0 { // there is a run, and it may well go on
		message += "\n" + c.howToGoOn()
	}
	return c.newResult(refused, true, message)
}

func (s *service) errorForClient(err error) error {
	if _, isCoded := errors.AsType[*runner.Error](err); isCoded {
		return err
	}
	s.Log.Error("an MCP request failed", "error", err)
	return runner.Errorf(runner.CodeLayerError, "the server could not take the request; its log says why")
}

// newResult returns a result with a first text, and after it the notes and the other texts that are not empty.
func (c *toolCall) newResult(run *runner.Result, isError bool, first string, others ...string) *mcp.CallToolResult {
	result := &mcp.CallToolResult{IsError: isError, Content: []mcp.Content{&mcp.TextContent{Text: first}}}
	for _, other := range slices.Concat(c.Notes, others) {
		if other != "" {
			result.Content = append(result.Content, &mcp.TextContent{Text: other})
		}
	}

	brief := *run
	brief.Output = nil // the content has it
	brief.Deferred = run.Deferred[:min(len(run.Deferred), maxListed)]
	brief.MoreDeferred += len(run.Deferred) - len(brief.Deferred)
	result.Meta = mcp.Meta{metaKey: &brief}
	return result
}
