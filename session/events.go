package session

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// An EventStore is a [Store] that can leave events unread, by their type and
// size. With any other store a [Host] gives the same answers, but reads more.
// A store that embeds one and changes what Events returns must change this too.
type EventStore interface {
	// SelectEvents lists the events of a run that f selects, in order. It is
	// called concurrently, and each time that an open run is polled.
	SelectEvents(ctx context.Context, run string, f EventFilter) ([]Record, error)
}

// An EventFilter selects the events that match all of its fields that are set.
type EventFilter struct {
	After int // its Seq is higher
	Type  runner.EventType
	Limit int
	// MaxBytes ends the list before the event with which the sizes of Data would
	// add up to more. The first event is listed whatever its size.
	MaxBytes int
}

const (
	pageBytes  = 4 << 20
	pageEvents = 1000
	// plainBatch is how many events are read at once from a store that cannot
	// tell their sizes beforehand.
	plainBatch = 8
)

// Events lists a run's events after a seq, in order. A limit of 0 is none.
func (h *Host) Events(ctx context.Context, runID string, after, limit int) ([]runner.Event, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	records, err := h.store.Events(ctx, runID, after, limit)
	if err != nil {
		return nil, storeError(err)
	}
	return h.decodeEvents(ctx, runID, records)
}

// EventPage is like [Host.Events], but also stops before the events would hold
// more than 4 MiB. A larger event is a page by itself. So only an empty page
// says that there are no further events.
func (h *Host) EventPage(ctx context.Context, runID string, after, limit int) ([]runner.Event, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	records, err := h.selectEvents(ctx, runID, EventFilter{After: after, Limit: limit, MaxBytes: pageBytes})
	if err != nil {
		return nil, storeError(err)
	}
	return h.decodeEvents(ctx, runID, records)
}

// selectEvents is [EventStore.SelectEvents] on any store. The filter has MaxBytes.
func (h *Host) selectEvents(ctx context.Context, runID string, f EventFilter) ([]Record, error) {
	if selector, ok := h.store.(EventStore); ok {
		return selector.SelectEvents(ctx, runID, f)
	}
	var selected []Record
	size := 0
	for {
		batch, err := h.store.Events(ctx, runID, f.After, plainBatch)
		if err != nil {
			return nil, err
		}
		for _, record := range batch {
			f.After = record.Seq
			if f.Type != "" && record.Type != f.Type {
				continue
			}
			size += len(record.Data)
			if size > f.MaxBytes && len(selected) > 0 {
				return selected, nil
			}
			selected = append(selected, record)
			if len(selected) == f.Limit {
				return selected, nil
			}
		}
		if len(batch) < plainBatch {
			return selected, nil
		}
	}
}

func (h *Host) decodeEvents(ctx context.Context, runID string, records []Record) ([]runner.Event, error) {
	events := make([]runner.Event, len(records))
	for i, record := range records {
		messageAt := func(seq int) (*llm.Message, error) { return h.message(ctx, runID, seq, record.Seq) }
		event, err := decodeEvent(runID, record, messageAt)
		if err != nil {
			return nil, unreadableEvent(runID, record.Seq, err)
		}
		events[i] = event
	}
	return events, nil
}

func unreadableEvent(runID string, seq int, cause error) error {
	return runner.Errorf(runner.CodeStoreError, "the event %d of the run %s cannot be read: %w", seq, runID, cause)
}

// message returns the model's message that a later event refers to.
func (h *Host) message(ctx context.Context, runID string, seq, later int) (*llm.Message, error) {
	if seq < later {
		events, err := h.Events(ctx, runID, seq-1, 1)
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			if data, ok := e.Data.(*runner.ModelFinished); ok && data.Message != nil {
				return data.Message, nil
			}
		}
	}
	return nil, fmt.Errorf("the event %d has no message", seq)
}

// usageSoFar adds up the usage of a run's model calls. It reads no event of
// another type, since those hold the prompt's and the tools' attachments.
func (h *Host) usageSoFar(ctx context.Context, runID string) (llm.Usage, error) {
	var total llm.Usage
	filter := EventFilter{Type: "model_finished", Limit: pageEvents, MaxBytes: pageBytes}
	for {
		records, err := h.selectEvents(ctx, runID, filter)
		if err != nil || len(records) == 0 {
			return total, storeError(err)
		}
		for _, record := range records {
			var usage llm.Usage
			// Picking the one field out spares decoding the model's message.
			err := json.Unmarshal([]byte(gjson.GetBytes(record.Data, "usage").Raw), &usage)
			if err != nil {
				return total, unreadableEvent(runID, record.Seq, err)
			}
			total = total.Add(usage)
			filter.After = record.Seq
		}
	}
}
