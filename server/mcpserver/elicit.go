package mcpserver

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

const (
	// maxQuestions bounds a round, and maxRounds a call. The official clients give up after ten
	// requests. What still waits then is reported, and the next call of the tool goes on with it.
	maxQuestions = 8
	maxRounds    = 8

	// elicitTimeout is how long a request of an earlier revision stays open for one answer.
	elicitTimeout = time.Hour
)

// What a user can do with an elicitation. Any other action dismisses it.
const (
	actionAccept  = "accept"
	actionDecline = "decline"
)

// questionsOf returns the next round, which is empty if there is nothing to ask.
func (c *toolCall) questionsOf(s *state) []*question {
	open := c.openCalls(s.result)
	if len(open) == 0 || c.dismissed || c.Rounds >= maxRounds || !c.clientHasForms() {
		return nil
	}
	var questions []*question
	for _, pending := range s.pending {
		isInResult := slices.ContainsFunc(open, func(call runner.DeferredCall) bool { return call.ID == pending.ID })
		if !isInResult && !c.mayRead() {
			continue
		}
		hasExpired := !pending.ExpiresAt.IsZero() && time.Now().After(pending.ExpiresAt)
		if q := c.questionFor(pending.DeferredCall); q != nil && !hasExpired {
			questions = append(questions, q)
		}
		if len(questions) == maxQuestions {
			break
		}
	}
	return questions
}

func (c *toolCall) clientHasForms() bool {
	capabilities := c.req.ClientCapabilities()
	if capabilities == nil || capabilities.Elicitation == nil {
		return false
	}
	// A client that names no mode has forms.
	return capabilities.Elicitation.Form != nil || capabilities.Elicitation.URL == nil
}

// inputRequired ends the request, and asks the client to repeat it with the answers to a round.
func (c *toolCall) inputRequired(questions []*question) *mcp.CallToolResult {
	requests := mcp.InputRequestMap{}
	c.Shown = map[string]string{}
	for _, q := range questions {
		requests[q.call.ID] = q.params
		c.Shown[q.call.ID] = fingerprint(q.call)
	}
	result := &mcp.CallToolResult{InputRequests: requests, RequestState: c.requestState()}
	result.Meta = mcp.Meta{metaKey: map[string]string{"session": c.Session}}
	return result
}

// takeResponses takes the answers of a repeated request. A call that has none is asked about again.
func (c *toolCall) takeResponses(ctx context.Context) error {
	if _, err := c.latestRun(ctx); err != nil { // the session must be one of this tool's
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(c.Shown)) {
		response, ok := c.req.Params.InputResponses[id].(*mcp.ElicitResult)
		if !ok {
			continue
		}
		if err := c.takeResponse(ctx, id, c.Shown[id], response); err != nil {
			return err
		}
	}
	return nil
}

// elicit asks a round inside the open request, one question after the other.
func (c *toolCall) elicit(ctx context.Context, questions []*question) error {
	for _, q := range questions {
		// The user may have taken long over the one before.
		call, err := c.findShown(ctx, q.call.ID, fingerprint(q.call))
		if err != nil {
			return err
		}
		if call == nil {
			continue
		}
		response, err := c.elicitOne(ctx, q)
		if err != nil {
			c.note("The question about the call %s got no answer: %v", call.ID, err)
			c.dismissed = true
			return ctx.Err()
		}
		if err := c.takeResponse(ctx, call.ID, fingerprint(*call), response); err != nil || c.dismissed {
			return err
		}
	}
	return nil
}

func (c *toolCall) elicitOne(ctx context.Context, q *question) (*mcp.ElicitResult, error) {
	ctx, stop := endingWith(ctx, c.listening)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, elicitTimeout)
	defer cancel()

	response, err := c.req.Session.Elicit(ctx, q.params)
	if err != nil && ctx.Err() != nil {
		return nil, errors.New("it was withdrawn")
	}
	return response, err
}

// findShown returns the call with an id, or nil unless that still waits with the given fingerprint.
func (c *toolCall) findShown(ctx context.Context, id, shown string) (*runner.DeferredCall, error) {
	if session.CheckName(id) != nil { // a store may not take it
		return nil, nil
	}
	found, err := c.worker.Host().Pending(ctx, session.PendingFilter{Session: c.Session, Call: id})
	if err != nil || len(found) == 0 || fingerprint(found[0].DeferredCall) != shown {
		return nil, err
	}
	return &found[0].DeferredCall, nil
}

var errChanged = runner.Errorf(runner.CodeConflict, "the call has changed since it was shown")

// takeResponse sends a user's response to the session, as the answer to a call that was shown.
// If the answer is refused, a note says why. The error is a failure of the server.
func (c *toolCall) takeResponse(ctx context.Context, id, shown string, response *mcp.ElicitResult) error {
	if response.Action != actionAccept && response.Action != actionDecline {
		c.dismissed = true
		return nil
	}
	err := c.sendAnswer(ctx, id, shown, response)
	if err == nil {
		return nil
	}
	refusal, isCoded := errors.AsType[*runner.Error](err)
	if !isCoded || refusal.Code == runner.CodeStoreError {
		return err
	}
	c.note("Your answer to the call %s was not used: %v.", id, err)
	if refusal.Code != runner.CodeConflict { // to ask again would lead to the same refusal
		c.dismissed = true
	}
	return nil
}

func (c *toolCall) sendAnswer(ctx context.Context, id, shown string, response *mcp.ElicitResult) error {
	call, err := c.findShown(ctx, id, shown)
	if err != nil {
		return err
	}
	// If the call is not as it was shown, CheckCall keeps this answer from being stored. It is
	// sent for the refusal, which says what was decided and by whom.
	answers := runner.Answers{Errors: map[string]string{id: errChanged.Message}}
	if call != nil {
		q := c.questionFor(*call)
		if q == nil {
			return invalid("this caller cannot answer it here")
		}
		answers, err = q.answer(response)
		if err != nil {
			return err
		}
	}

	checkCall := func(waiting runner.DeferredCall) error {
		if call == nil || fingerprint(waiting) != shown {
			return errChanged
		}
		return nil
	}
	receipt, err := c.worker.Send(ctx, session.Message{Session: c.Session, Answers: answers, CheckCall: checkCall})
	if err == nil && receipt.RunID != "" {
		c.driven = receipt.RunID
	}
	return err
}
