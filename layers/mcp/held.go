package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/compose/compose/internal/attended"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/runner"
)

// A server of an earlier revision asks inside the call's open request. That request is
// held in this process while a person is asked. No other process can go on with it, and
// it is never sent again, since the server may have acted before it asked.

const (
	// defaultHold is how long such a question waits if the layer has no timeout.
	defaultHold = time.Hour
	// holdGrace is how long the call is held beyond that, for the run that ends the wait.
	holdGrace = time.Minute
)

var errNotHeld = fmt.Errorf("the answer did not reach the server, which asked inside a request that has ended or belongs to another process; "+
	"the call was not repeated, and %w", runner.ErrOutcomeUnknown)

// An openQuestion is a server's request that waits for our reply.
type openQuestion struct {
	wire   *wire
	id     jsonrpc.ID
	params json.RawMessage
}

func (q *openQuestion) reply(answer response) *jsonrpc.Response {
	return &jsonrpc.Response{ID: q.id, Result: json.RawMessage(schema.Text(answer))}
}

// dismiss replies with an action that no person has chosen.
func (q *openQuestion) dismiss(action string) { q.wire.post(q.reply(response{Action: action})) }

// receive queues a question of the call's server. It waits for nothing.
func (c *openCall) receive(q *openQuestion) {
	select {
	case c.questions <- q:
	default:
		c.note(fmt.Sprintf("the server asked more than %d questions at once; the others were declined", maxQuestions))
		go q.dismiss(actionDecline)
	}
}

// dismissQuestions cancels those that were still queued when the request ended.
func (c *openCall) dismissQuestions() {
	for range len(c.questions) {
		go (<-c.questions).dismiss(actionCancel)
	}
}

// askOrDecline returns the wait for a person's answer. If nobody could give one, it
// declines the question and returns nil.
func (t *tool) askOrDecline(ctx context.Context, call *runner.Call, c *openCall, q *openQuestion) error {
	asked, err := t.newQuestion(ctx, call, q.params)
	switch {
	case err != nil:
		c.note("the server's question was declined, since it cannot be shown: " + err.Error())
	case !attended.Is(ctx):
		c.note("the server's question was declined: it can be answered only while this process lives, " +
			"so at a terminal or under a worker\nIt was: " + asked.summary())
	default:
		return t.hold(&heldCall{key: call.Key(), call: c, question: q}, waitState{Questions: []question{asked}}, nil)
	}
	q.dismiss(actionDecline)
	return nil
}

// A heldCall is an open call whose question a person has yet to answer.
type heldCall struct {
	key      string // the call's idempotency key, which a fork of its session does not have
	call     *openCall
	question *openQuestion
	dropped  chan struct{} // closed when it is no longer held
}

// hold keeps a call and its server, and returns the call's wait.
func (t *tool) hold(held *heldCall, state waitState, mistake *mistake) error {
	s := t.server
	state.Held = rand.Text()
	limit := cmp.Or(time.Duration(s.layer.config.Timeout), defaultHold)
	dropped := make(chan struct{})
	held.dropped = dropped
	s.layer.pool.retain(s)
	s.held.Store(state.Held, held)
	go func() {
		select {
		case <-time.After(limit + holdGrace): // as when its session was cancelled
			s.giveUp(state.Held)
		case <-dropped:
		}
	}()

	wait := t.ask(state, mistake)
	wait.Timeout = limit
	return wait
}

// unhold returns a held call, to one caller only, or nil.
func (s *server) unhold(id string) *heldCall {
	found, ok := s.held.LoadAndDelete(id)
	if !ok {
		return nil
	}
	held := found.(*heldCall)
	close(held.dropped)
	s.layer.pool.release(s)
	return held
}

// giveUp ends a call that is still held.
func (s *server) giveUp(id string) {
	if held := s.unhold(id); held != nil {
		held.call.abandon(errors.New("nobody answered the server's question"))
		held.question.dismiss(actionCancel)
		held.call.dismissQuestions()
	}
}

// isHolding reports whether the server waits for a person's answer.
func (s *server) isHolding() bool {
	for _, held := range s.held.Range {
		if !held.(*heldCall).call.hasEnded() {
			return true
		}
	}
	return false
}

func (c *openCall) hasEnded() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// takeHeld removes and returns the call that is kept open under an id while its question waits
// for an answer. It returns nil if there is none, or if that is not the given tool call's.
func (s *server) takeHeld(id string, call *runner.Call) *heldCall {
	if found, ok := s.held.Load(id); !ok || found.(*heldCall).key != call.Key() {
		return nil
	}
	return s.unhold(id)
}

// answerHeld gives the server its answer, and goes on with the call.
func (t *tool) answerHeld(ctx context.Context, call *runner.Call, held *heldCall, answer response) (runner.ToolResult, error) {
	c := held.call
	c.caller.Store(call)
	if c.hasEnded() {
		c.note("the server stopped waiting before its question was answered, so it did not get the answer")
		return t.finish(ctx, call, c)
	}
	q := held.question
	_, err := authorized(ctx, t.server, auth.In(call), func() (any, error) {
		return nil, q.wire.Connection.Write(ctx, q.reply(answer))
	})
	if err != nil {
		c.abandon(err)
		return runner.ToolResult{}, fmt.Errorf("the answer could not be sent; the call was not repeated, and %w: %s", runner.ErrOutcomeUnknown, err.Error())
	}
	return t.follow(ctx, call, c)
}
