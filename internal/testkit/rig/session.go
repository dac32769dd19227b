package rig

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A Session makes one run after another, and passes its snapshot between them as
// JSON. It fails the test if a run changes the snapshot that it was given, emits
// events out of order, or leaves a snapshot that cannot be read.
type Session struct {
	T        testing.TB
	Plan     *compositor.Plan
	Snapshot *snapshot.Snapshot
	Request  runner.Request // what [Session.Use] starts from

	// Of the last run. The result is nil if it was refused.
	*runner.Result
	Events   []runner.Event
	Requests []llm.Request
	Err      error

	calls int
}

// Start returns a session of the given [Plan].
func Start(t testing.TB, source string, types ...compositor.Type) *Session {
	t.Helper()
	return &Session{T: t, Plan: Plan(t, source, types...)}
}

// Prompt makes a run with a prompt.
func (s *Session) Prompt(prompt string, replies ...llmtest.Reply) *runner.Result {
	s.T.Helper()
	return s.Run(s.T.Context(), runner.Request{Prompt: prompt}, replies...)
}

// Resume makes a run with answers in YAML, which may be empty.
func (s *Session) Resume(answers string, replies ...llmtest.Reply) *runner.Result {
	s.T.Helper()
	parsed, err := runner.ParseAnswers("answers", []byte(answers))
	if err != nil {
		s.T.Fatal(err)
	}
	return s.Run(s.T.Context(), runner.Request{Mode: runner.ModeResume, Answers: parsed}, replies...)
}

// Run makes a run in which the model gives exactly the replies. Its calls get
// the ids c1, c2 and so on. A refusal comes back as [runner.Refused].
func (s *Session) Run(ctx context.Context, req runner.Request, replies ...llmtest.Reply) *runner.Result {
	s.T.Helper()
	req.Model = cmp.Or[llm.Model](req.Model, s.model(replies))
	s.run(ctx, req)
	if len(s.Requests) != len(replies) {
		s.T.Errorf("the model was asked %d times, want %d; the run's error: %v", len(s.Requests), len(replies), s.Err)
	}
	if s.Result == nil {
		return runner.Refused(s.Err)
	}
	return s.Result
}

// Run makes one run with the spec's own models, which must end with the status.
func Run(t testing.TB, plan *compositor.Plan, req runner.Request, want runner.Status) *Session {
	t.Helper()
	s := &Session{T: t, Plan: plan, Snapshot: req.Snapshot}
	s.run(t.Context(), req)
	if s.Result == nil || s.Status != want {
		t.Fatalf("want the status %s, got %+v and the error %v", want, s.Result, s.Err)
	}
	return s
}

func (s *Session) run(ctx context.Context, req runner.Request) {
	s.T.Helper()
	s.Events = nil
	s.Requests = nil
	listen := req.OnEvent
	before := s.JSON()
	req.Snapshot = s.Snapshot
	req.OnEvent = func(e runner.Event) {
		s.Events = append(s.Events, e)
		if listen != nil {
			listen(e)
		}
	}
	s.Result, s.Err = runner.Run(ctx, s.Plan, req)
	Equal(s.T, s.JSON(), before)
	if s.Result == nil {
		Equal(s.T, len(s.Events), 0)
		return
	}
	s.checkEvents(s.Result)
	if s.Result.Snapshot != nil {
		s.Snapshot = s.Result.Snapshot
		var err error
		s.Snapshot, err = snapshot.Parse([]byte(s.JSON()))
		if err != nil {
			s.T.Fatalf("the run left a snapshot that cannot be read: %v", err)
		}
	}
}

// Warnings lists those of the last run.
func (s *Session) Warnings() []string {
	var messages []string
	for _, e := range s.Events {
		if warning, ok := e.Data.(*runner.Warning); ok {
			messages = append(messages, warning.Message)
		}
	}
	return messages
}

func (s *Session) checkEvents(res *runner.Result) {
	s.T.Helper()
	seq := 0
	for i, e := range s.Events {
		if e.Seq != 0 {
			seq++
		}
		if e.Seq != 0 && e.Seq != seq || e.RunID != res.RunID || e.Terminal() != (i == len(s.Events)-1) {
			s.T.Errorf("event %d of %d is out of place: %+v", i+1, len(s.Events), e)
		}
	}
	Equal(s.T, s.Events[len(s.Events)-1].Type, runner.EventType("run_"+res.Status))
}

func (s *Session) model(replies []llmtest.Reply) llm.ModelFunc {
	return func(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
		s.Requests = append(s.Requests, *req)
		if !paired(req.Messages) {
			s.T.Errorf("calls and results do not pair up: %q", Lines(req.Messages))
		}
		if len(s.Requests) > len(replies) {
			return nil, fmt.Errorf("no reply for %q", Lines(req.Messages))
		}
		reply := replies[len(s.Requests)-1]
		time.Sleep(reply.Delay)
		if reply.Status != 0 {
			return nil, &llm.Error{Code: llm.Code(reply.ErrorCode), Message: reply.Error}
		}
		resp := &llm.Response{
			Message: llm.Message{Text: reply.Text, Reasoning: reply.Reasoning, Calls: slices.Clone(reply.Calls)},
			Finish:  cmp.Or(reply.Finish, llm.FinishStop), Refusal: reply.Refusal,
			Usage: *cmp.Or(reply.Usage, &llm.Usage{InputTokens: 10, OutputTokens: 5}),
		}
		for i, call := range reply.Calls {
			s.calls++
			resp.Message.Calls[i].ID = cmp.Or(call.ID, fmt.Sprint("c", s.calls))
		}
		for _, r := range reply.Text {
			stream(llm.Delta{Text: string(r)})
		}
		if reply.Hang {
			<-ctx.Done()
			return resp, ctx.Err()
		}
		return resp, nil
	}
}

// paired reports whether each call is followed by its result, in order.
func paired(messages []*llm.Message) bool {
	var open []llm.Call
	for _, m := range messages {
		switch {
		case m.Role != llm.RoleTool && len(open) == 0:
			open = m.Calls
		case m.Role == llm.RoleTool && len(open) > 0 && open[0].ID == m.CallID:
			open = open[1:]
		default:
			return false
		}
	}
	return len(open) == 0
}

// JSON returns the session's snapshot as a file holds it.
func (s *Session) JSON() string {
	data, err := s.Snapshot.Marshal()
	if err != nil {
		s.T.Fatal(err)
	}
	return string(data)
}

// Seen returns the [Lines] of the last request.
func (s *Session) Seen() []string {
	s.T.Helper()
	if len(s.Requests) == 0 {
		s.T.Fatalf("the model was not asked; the run's error: %v", s.Err)
	}
	return Lines(s.Requests[len(s.Requests)-1].Messages)
}

// Told returns the line of the last message that the model saw.
func (s *Session) Told() string {
	s.T.Helper()
	seen := s.Seen()
	return seen[len(seen)-1]
}

// Lines writes each message as a line: "user: Hi", "assistant: c1=ship",
// "c1: done" or "c1 failed: why".
func Lines(messages []*llm.Message) []string {
	var lines []string
	for _, m := range messages {
		line := cmp.Or(m.CallID, string(m.Kind), string(m.Role))
		if m.IsError {
			line += " failed"
		} else if m.Interrupted {
			line += " interrupted"
		}
		line = strings.TrimSuffix(line+": "+m.Text, " ")
		for _, call := range m.Calls {
			line += " " + call.ID + "=" + call.Name
		}
		lines = append(lines, line)
	}
	return lines
}

// Outcome sums up a result in a line: its status, its output or its error, and
// the calls that wait.
func Outcome(res *runner.Result) string {
	line := string(res.Status)
	if res.Error != nil {
		line = fmt.Sprintf("%s: %s", res.Error.Code, res.Error.Message)
	} else if res.Output != nil {
		line += ": " + res.Text()
	}
	for _, call := range res.Deferred {
		line += fmt.Sprintf(" [%s %s %s]", call.ID, call.Name, call.Kind)
	}
	return line
}
