package session

import (
	"encoding/json"
	"fmt"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

func decodeHead(head *Head) (*snapshot.Snapshot, error) {
	if len(head.State) == 0 {
		err := runner.Errorf(runner.CodeInvalidRequest, "the session %q was %w: it has been pruned, and its name is not used again", head.Session, ErrNotFound)
		err.Reason = ReasonPruned
		return nil, err
	}
	s := new(snapshot.Snapshot)
	err := decode(head.State, s)
	for i := 0; i < len(head.Parts) && err == nil; i++ {
		var messages []*llm.Message
		if part := head.Parts[i]; part.From > len(s.Messages) {
			err = fmt.Errorf("the messages from %d to %d are missing", len(s.Messages), part.From)
		} else if err = json.Unmarshal(part.Messages, &messages); err == nil {
			s.Messages = append(s.Messages[:part.From], messages...)
		}
	}
	if err != nil {
		return nil, runner.Errorf(runner.CodeStoreError, "the stored session %q is damaged: %w", head.Session, err)
	}
	return s, nil
}

// decodeEvent is the inverse of encodeEvent. It asks for a message by its event's seq.
func decodeEvent(runID string, r Record, messageAt func(seq int) (*llm.Message, error)) (e runner.Event, err error) {
	e = runner.Event{Seq: r.Seq, RunID: runID, Time: r.Time.UTC(), Type: r.Type, Path: append([]string{}, r.Path...)}
	if e.Data, err = runner.ParseEventData(r.Type, r.Data); err != nil || !e.Terminal() {
		return e, err
	}
	stored := storedResult{Result: e.Data.(*runner.Result)}
	if err := decode(r.Data, &stored); err != nil || stored.OutputAt+stored.ReasoningAt == 0 {
		return e, err
	}
	m, err := messageAt(max(stored.OutputAt, stored.ReasoningAt))
	if err == nil && stored.ReasoningAt > 0 {
		stored.Reasoning = m.Reasoning
	}
	if err == nil && stored.OutputAt > 0 {
		stored.Output, err = schema.Encode(m.Text)
	}
	return e, err
}
