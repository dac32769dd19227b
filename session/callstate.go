package session

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
)

// recentRuns is how many of a session's latest runs [Host.CallState] looks through.
const recentRuns = 20

// A CallState is what is known of a call that waits, or once did.
type CallState struct {
	// Waiting is set while the call can be answered. Files then has those that the
	// session's latest runs have exported, the newest first.
	Waiting *Pending
	Files   []RunFile

	// Decision is set once the call has its answer, if the store is a [MailboxStore].
	Decision *Decision
	// Events tell what has become of a call that does not wait. They are those about it in the
	// last run that has any, among the session's latest twenty.
	Events []runner.Event
}

// A RunFile is a file that [Host.File] returns.
type RunFile struct {
	RunID string `json:"run_id"`
	Name  string `json:"name"`
	Size  int64  `json:"size"`
}

// CallState tells whether a call waits, and else what has become of it. It is empty for a call
// of which nothing is known. A session with no run is [ErrNotFound].
//
// If since is not zero, it is that of the wait which is asked about. A call that has begun to
// wait again after that counts as not waiting.
func (h *Host) CallState(ctx context.Context, session, call string, since time.Time) (*CallState, error) {
	if err := CheckName(session); err != nil {
		return nil, err
	}
	if err := checkName("call's id", call); err != nil {
		return nil, err
	}
	runs, err := h.Runs(ctx, RunFilter{Session: session, Limit: recentRuns})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, notFound("session", session)
	}

	state := new(CallState)
	waiting, err := h.Pending(ctx, PendingFilter{Session: session, Call: call, All: true})
	if err != nil {
		return nil, err
	}
	if len(waiting) > 0 && (since.IsZero() || !waiting[0].Since.After(since)) {
		state.Waiting = &waiting[0]
		if err := h.addParticipants(ctx, state.Waiting, runs); err != nil {
			return nil, err
		}
		state.Files, err = h.filesOf(ctx, runs)
		return state, err
	}

	if h.mailboxStore != nil {
		state.Decision, err = h.mailboxStore.Decision(ctx, session, call)
		if err != nil {
			return nil, storeError(err)
		}
	}
	for _, run := range runs {
		state.Events, err = h.eventsAbout(ctx, run.ID, call)
		if err != nil || len(state.Events) > 0 {
			break
		}
	}
	return state, err
}

// addParticipants adds to a call's requesters those who have had a say since it began to wait.
// They may not approve it either.
func (h *Host) addParticipants(ctx context.Context, call *Pending, runs []Run) error {
	if len(call.Approvers) == 0 {
		return nil
	}
	head, saved, err := h.stateOf(ctx, call.Session, runs)
	if err != nil {
		return err
	}
	recent, err := h.recentParticipants(ctx, head)
	names := slices.Concat(call.Requesters, saved.Participants, recent)
	call.Requesters = slices.Compact(slices.Sorted(slices.Values(names)))
	return storeError(err)
}

// eachRecord visits the events of a run that a filter selects, a page at a time.
func (h *Host) eachRecord(ctx context.Context, runID string, f EventFilter, visit func(Record)) error {
	f.Limit = pageEvents
	f.MaxBytes = pageBytes
	for {
		records, err := h.selectEvents(ctx, runID, f)
		if err != nil || len(records) == 0 {
			return storeError(err)
		}
		for _, record := range records {
			visit(record)
			f.After = record.Seq
		}
	}
}

// eventsAbout returns the events of a run that are about one call. If there are any, they
// begin with the run's first, which says who asked for the run and has no other call's answer.
func (h *Host) eventsAbout(ctx context.Context, runID, call string) ([]runner.Event, error) {
	quoted, _ := schema.Encode(call) // a string always encodes
	var records []Record
	err := h.eachRecord(ctx, runID, EventFilter{}, func(record Record) {
		isAbout := bytes.Contains(record.Data, quoted) && gjson.GetBytes(record.Data, "tool_call_id").Str == call
		if isAbout || record.Type == "run_started" {
			records = append(records, record)
		}
	})
	isMentioned := slices.ContainsFunc(records, func(record Record) bool { return bytes.Contains(record.Data, quoted) })
	if err != nil || !isMentioned {
		return nil, err
	}
	events, err := h.decodeEvents(ctx, runID, records)
	if err != nil {
		return nil, err
	}
	if started, ok := events[0].Data.(*runner.RunStarted); ok {
		started.Answers = started.Answers.For(call)
	}
	return events, nil
}

// filesOf lists the files that some runs have exported. Of several with one name it has the latest.
func (h *Host) filesOf(ctx context.Context, runs []Run) ([]RunFile, error) {
	var files []RunFile
	seen := map[string]bool{}
	for _, run := range runs {
		filter := EventFilter{Type: "tool_finished"}
		if !run.Ended.IsZero() { // its last event lists them all
			filter = EventFilter{After: run.Events - 1}
		}
		var exported []gjson.Result
		err := h.eachRecord(ctx, run.ID, filter, func(record Record) {
			exported = append(exported, gjson.GetBytes(record.Data, "files").Array()...)
		})
		if err != nil {
			return nil, err
		}
		for _, file := range slices.Backward(exported) {
			name := file.Get("name").Str
			if !seen[name] {
				seen[name] = true
				files = append(files, RunFile{RunID: run.ID, Name: name, Size: file.Get("size").Int()})
			}
		}
	}
	return files, nil
}
