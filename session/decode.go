package session

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/compose/compose/internal/blobs"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// unmarshal reads a type that has no numbers in fields of the type any. It needs no
// decoder, which would copy data into a buffer.
func unmarshal[T any](data []byte) (T, error) {
	var value T
	err := json.Unmarshal(data, &value)
	return value, err
}

func parseState(data []byte) (snapshot.Snapshot, error) {
	var s snapshot.Snapshot
	err := decode(data, &s)
	return s, err
}

// decodeHead is the inverse of encodeHead. It takes the messages from parts,
// which it empties.
func decodeHead(head *Head, parts []Part) (*snapshot.Snapshot, error) {
	if len(head.State) == 0 {
		err := runner.Errorf(runner.CodeInvalidRequest, "the session %q was %w: it has been pruned, and its name is not used again", head.Session, ErrNotFound)
		err.Reason = ReasonPruned
		return nil, err
	}
	firstSteps := slices.IndexFunc(parts, holdsSteps)
	if firstSteps < 0 {
		firstSteps = len(parts)
	}
	s, err := blobs.Decode(head.State, parseState)
	if err == nil {
		s.Messages, err = joinParts(s.Messages, parts[:firstSteps])
	}
	if err == nil && s.Flow != nil {
		err = joinSteps(&s, parts[firstSteps:])
	}
	if err != nil {
		return nil, runner.Errorf(runner.CodeStoreError, "the stored session %q is damaged: %w", head.Session, err)
	}
	return &s, nil
}

// joinParts lets each part in turn replace the messages from its first one on.
func joinParts(messages []*llm.Message, parts []Part) ([]*llm.Message, error) {
	for i, part := range parts {
		parts[i] = Part{} // so that its memory can serve for the next one's attachments
		if part.From > len(messages) {
			return nil, fmt.Errorf("the messages from %d to %d are missing", len(messages), part.From)
		}
		stretch, err := blobs.Decode(part.Messages, unmarshal[[]*llm.Message])
		if err != nil {
			return nil, err
		}
		messages = append(messages[:part.From], stretch...)
	}
	return messages, nil
}

// decodeEvent is the inverse of encodeEvent. It asks for a message by its event's seq.
func decodeEvent(runID string, r Record, messageAt func(seq int) (*llm.Message, error)) (runner.Event, error) {
	data, err := blobs.Decode(r.Data, func(data []byte) (runner.EventData, error) {
		return runner.ParseEventData(r.Type, data)
	})
	if err != nil {
		return runner.Event{}, err
	}
	if result, ok := data.(*runner.Result); ok {
		err = restoreTexts(result, r.Data, messageAt)
	}
	return runner.Event{Seq: r.Seq, RunID: runID, Time: r.Time.UTC(), Type: r.Type, Path: append([]string{}, r.Path...), Data: data}, err
}

// restoreTexts gives a result the texts that its record left to an earlier event.
func restoreTexts(result *runner.Result, record []byte, messageAt func(seq int) (*llm.Message, error)) error {
	stored := storedResult{Result: result}
	if err := decode(record, &stored); err != nil {
		return err
	}
	if stored.OutputAt == 0 && stored.ReasoningAt == 0 {
		return nil
	}
	message, err := messageAt(max(stored.OutputAt, stored.ReasoningAt))
	if err != nil {
		return err
	}
	if stored.ReasoningAt > 0 {
		result.Reasoning = message.Reasoning
	}
	if stored.OutputAt > 0 {
		result.Output, err = schema.Encode(message.Text)
	}
	return err
}
