package server

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// A page of a session's events ends once it has reached one of these.
const (
	historyBytes = 2 << 20
	historyRuns  = 250
)

const (
	maxHistoryRuns = 100_000
	// maxShownText is the length, in characters, from which a text is shortened for reading.
	maxShownText = 50_000
)

// A historyPage has events of one session, over its runs.
type historyPage struct {
	Events []json.RawMessage `json:"events"`
	// Next is a run's id, a dot, and the seq of the last event that the client has of it.
	Next string `json:"next_cursor"`
	// More says that further events are stored already.
	More bool `json:"more"`
	// HasEarlierRuns says that the first page has left out older runs.
	HasEarlierRuns bool `json:"has_earlier_runs,omitempty"`
}

// getSessionEvents answers with the events of a session's runs, the oldest first.
func (c *caller) getSessionEvents(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	page := historyPage{Events: []json.RawMessage{}, Next: q.text("cursor")}
	count := q.number("runs", 50, 1, maxHistoryRuns)
	firstRun, seqText, _ := strings.Cut(page.Next, ".")
	seq, err := strconv.ParseUint(seqText, 10, 31)
	if page.Next != "" && (err != nil || firstRun == "") {
		q.reject("cursor", "the next_cursor of an earlier page")
	}
	if err := q.check(); err != nil {
		return err
	}

	name := r.PathValue("name")
	runs, err := c.latestRuns(r.Context(), name, count+1, firstRun)
	if err != nil {
		return err
	}
	if firstRun == "" && len(runs) > count {
		page.HasEarlierRuns = true
		runs = runs[:count]
	}
	slices.Reverse(runs)
	if err := c.fillHistory(r.Context(), &page, runs, int(seq)); err != nil {
		return err
	}
	return reply(w, http.StatusOK, page)
}

// latestRuns returns a session's runs, the newest first: back to the one with an id, or
// with no id up to a number.
func (c *caller) latestRuns(ctx context.Context, name string, count int, id string) ([]session.Run, error) {
	if err := session.CheckName(name); err != nil {
		return nil, err
	}
	filter := session.RunFilter{Session: name, Limit: count}
	if id != "" {
		filter.Limit = 4 // a client that polls lacks few
	}
	var runs []session.Run
	for {
		page, err := c.host.Runs(ctx, filter)
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(page, func(run session.Run) bool { return run.ID == id }); at >= 0 {
			return append(runs, page[:at+1]...), nil
		}
		runs = append(runs, page...)
		switch {
		case len(runs) == 0:
			return nil, refuse(http.StatusNotFound, "", "the session %q was not found", name)
		case id == "":
			return runs, nil
		case len(page) < filter.Limit:
			return nil, refuse(http.StatusNotFound, "", "the session %q has no run %q; it may have been deleted and begun anew", name, text.Line(id, 80))
		}
		filter.Before = page[len(page)-1].Number
		filter.Limit *= 8
	}
}

// fillHistory adds the events of runs to a page, from after a seq of the first.
func (c *caller) fillHistory(ctx context.Context, page *historyPage, runs []session.Run, seq int) error {
	size := 0
	for i, run := range runs {
		for seq < run.Events {
			if size >= historyBytes || i >= historyRuns {
				page.More = true
				return nil
			}
			events, err := c.host.EventPage(ctx, run.ID, seq, min(run.Events-seq, 1000))
			if err != nil || len(events) == 0 { // it was pruned just now
				return err
			}
			for _, event := range events {
				shown, err := forReading(event)
				if err != nil {
					return err
				}
				page.Events = append(page.Events, shown)
				size += len(shown)
				seq = event.Seq
			}
			page.Next = run.ID + "." + strconv.Itoa(seq)
		}
		seq = 0
	}
	return nil
}

// forReading encodes an event without the data of its attachments, and with very long texts shortened.
func forReading(event runner.Event) (json.RawMessage, error) {
	encoded, err := schema.Encode(withoutAttachedData(event))
	if err != nil || len(encoded) <= maxShownText {
		return encoded, err
	}
	tree, err := schema.Decode(encoded)
	if err != nil { // a value in it is nested too deeply to be taken apart
		return encoded, nil
	}
	return schema.Encode(shortenTexts(tree))
}

func withoutAttachedData(event runner.Event) runner.Event {
	switch data := event.Data.(type) {
	case *runner.RunStarted:
		copied := *data
		copied.Attachments = withoutData(data.Attachments)
		event.Data = &copied
	case *runner.Prompted:
		copied := *data
		copied.Attachments = withoutData(data.Attachments)
		event.Data = &copied
	case *runner.ToolFinished:
		copied := *data
		copied.Attachments = withoutData(data.Attachments)
		event.Data = &copied
	}
	return event
}

func withoutData(attachments []llm.Attachment) []llm.Attachment {
	attachments = slices.Clone(attachments)
	for i := range attachments {
		attachments[i].Data = nil
	}
	return attachments
}

func shortenTexts(value any) any {
	switch value := value.(type) {
	case string:
		return text.Cut(value, maxShownText)
	case []any:
		for i, item := range value {
			value[i] = shortenTexts(item)
		}
	case map[string]any:
		for key, member := range value {
			value[key] = shortenTexts(member)
		}
	}
	return value
}
