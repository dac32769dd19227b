package chatapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/server/internal/sse"
)

const chunkObject = "chat.completion.chunk"

// stream answers in chunks while the run goes on. It always ends with [DONE] or with an
// error, since the SDKs take a stream that just stops for a whole reply.
func (c *completion) stream(ctx context.Context, w http.ResponseWriter) {
	events := sse.Start(w)
	defer events.Close()

	// If the last event cannot be written, the client has gone.
	if err := c.sendChunks(ctx, events); err != nil {
		_ = sendJSON(events, errorBody{streamError(ctx, err)})
		return
	}
	_ = events.Send(sse.Event{Data: []byte("[DONE]")})
}

func (c *completion) sendChunks(ctx context.Context, events *sse.Stream) error {
	sendPiece := func(next piece) error {
		return sendJSON(events, c.newResponse(chunkObject, choice{Delta: &next}))
	}
	if err := sendPiece(piece{Role: "assistant"}); err != nil {
		return err
	}
	end, err := c.follow(ctx, sendPiece)
	if err != nil {
		return err
	}

	last := c.newResponse(chunkObject, choice{Delta: &piece{}, FinishReason: &end.finishReason})
	last.Result = end.result
	if err := sendJSON(events, last); err != nil || !c.request.StreamOptions.IncludeUsage {
		return err
	}
	counts := c.newResponse(chunkObject)
	counts.Usage = usageOf(end.result.Usage)
	return sendJSON(events, counts)
}

func sendJSON(events *sse.Stream, v any) error {
	data, err := schema.Encode(v)
	if err != nil {
		return err
	}
	return events.Send(sse.Event{Data: data})
}

// streamError returns what a client is told when its stream cannot go on.
func streamError(ctx context.Context, err error) *apiError {
	if shaped, ok := errors.AsType[*apiError](err); ok {
		return shaped
	}
	cause, hasCode := errors.AsType[*runner.Error](cmp.Or(context.Cause(ctx), err))
	switch {
	case !hasCode: // it was not written to be shown
		cause = runner.Errorf(runner.CodeStoreError, "the run can no longer be followed; %s", repeatAdvice)
	case cause.Code == llm.CodeAuth: // the caller has lost access
		return newError(http.StatusForbidden, cause)
	}
	return newError(http.StatusServiceUnavailable, cause)
}
