package session_test

import (
	"context"
	"slices"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// A metered store counts the bytes of the events and requests that are read from it.
type metered struct {
	session.Store
	read int
}

func (m *metered) count(records []session.Record, err error) ([]session.Record, error) {
	for _, record := range records {
		m.read += len(record.Data)
	}
	return records, err
}

func (m *metered) Events(ctx context.Context, run string, after, limit int) ([]session.Record, error) {
	return m.count(m.Store.Events(ctx, run, after, limit))
}

func (m *metered) SelectEvents(ctx context.Context, run string, f session.EventFilter) ([]session.Record, error) {
	return m.count(m.Store.(session.EventStore).SelectEvents(ctx, run, f))
}

func (m *metered) Runs(ctx context.Context, f session.RunFilter) ([]session.Run, error) {
	runs, err := m.Store.Runs(ctx, f)
	for _, run := range runs {
		m.read += len(run.Request)
	}
	return runs, err
}

const mebibyte = 1 << 20

func files(size int) []llm.Attachment {
	return []llm.Attachment{{Name: "scan", MediaType: "application/octet-stream", Data: slices.Repeat([]byte{0xff}, size)}}
}

// A billed model is a worker whose every answer costs 10 tokens of input.
type billed struct{ worker }

func (m billed) Generate(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
	resp, err := m.worker.Generate(ctx, req, stream)
	resp.Usage.InputTokens = 10
	return resp, err
}

// withFiles makes the run "r", in which each call gives a file of the next size.
// It calls during while the last call runs.
func (w *world) withFiles(during func(), sizes ...int) {
	req := prompt("s", "Go.")
	req.RunID = "r"
	req.Model = billed{worker{calls: len(sizes), answer: "Done."}}
	w.during = func(context.Context) (runner.ToolResult, error) {
		size := sizes[0]
		sizes = sizes[1:]
		if len(sizes) == 0 {
			during()
		}
		return runner.ToolResult{Attachments: files(size)}, nil
	}
	w.ends(runner.Succeeded, req)
}

func TestPollingARunningRunReadsNoAttachment(t *testing.T) {
	w := workload(t)
	store := &metered{Store: w.store.Store}
	var tokens []int
	poll := func() {
		for _, polled := range []session.Store{store, w.store} { // the latter selects no events
			result, err := session.New(polled).Result(t.Context(), "r")
			if err != nil {
				t.Error(err)
				return
			}
			tokens = append(tokens, result.Usage.InputTokens)
		}
	}
	w.withFiles(poll, mebibyte, mebibyte, 1, 1, 1)
	w.equal("the tokens so far", tokens, []int{50, 50})
	if store.read > 10_000 {
		t.Errorf("a poll read %d bytes", store.read)
	}
}

func TestPollingAQueuedRunReadsNoAttachment(t *testing.T) {
	w := workload(t)
	req := prompt("s", "Go.")
	req.Attachments = files(mebibyte)
	run, err := w.host.Accept(t.Context(), w.plan, req)
	w.check(err)
	store := &metered{Store: w.store.Store}
	result, err := session.New(store).Result(t.Context(), run.ID)
	w.check(err)
	w.equal("the status", result.Status, session.Queued)
	w.equal("the bytes read", store.read, 0)
}

func TestPagesOfEventsAreBoundedInBytes(t *testing.T) {
	w := workload(t)
	w.withFiles(func() {}, mebibyte, mebibyte, mebibyte, 4*mebibyte, mebibyte)
	selecting := &metered{Store: w.store.Store}
	for name, store := range map[string]session.Store{"a store that selects": selecting, "a plain store": w.store} {
		var all []runner.Event
		var filesByPage []int
		for {
			page, err := session.New(store).EventPage(t.Context(), "r", len(all), 100)
			w.check(err)
			if len(page) == 0 {
				break
			}
			all = append(all, page...)
			filesByPage = append(filesByPage, countFiles(page))
		}
		// In base64 a third file is too much for a page, and so is the large one alone.
		w.equal("the files on each page of "+name, filesByPage, []int{2, 1, 1, 1})
		w.equal("the number of events of "+name, len(all), w.runs("s")[0].Events)
		w.equal("whether the last ends the run", all[len(all)-1].Terminal(), true)
	}
	if selecting.read > 11*mebibyte {
		t.Errorf("paging read %d bytes, so it read some event twice", selecting.read)
	}
}

func countFiles(events []runner.Event) int {
	count := 0
	for _, e := range events {
		if finished, ok := e.Data.(*runner.ToolFinished); ok {
			count += len(finished.Attachments)
		}
	}
	return count
}
