package server

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// speaker returns a model that calls "hold" and then answers. A stream misses the deltas that come
// before it is heard of, and those that the stored answer overtakes. So the model says "Um " until
// mayBegin is closed, and does not return until mayEnd is.
func (s *site) speaker(mayBegin, mayEnd <-chan struct{}) llm.ModelFunc {
	return func(_ context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
		if req.Turn == 0 {
			return &llm.Response{Message: llm.Message{Calls: []llm.Call{{Name: "hold"}}}}, nil
		}
		resp := new(llm.Response)
		say := func(word string) {
			resp.Message.Text += word
			stream(llm.Delta{Text: word})
		}
		for hasBegun := false; !hasBegun && s.Context().Err() == nil; {
			select {
			case <-mayBegin:
				hasBegun = true
			case <-time.After(50 * time.Millisecond):
				say("Um ")
			}
		}
		for word := range strings.SplitAfterSeq("All done now.", " ") {
			say(word)
		}
		select {
		case <-mayEnd:
		case <-s.Context().Done():
		}
		return resp, nil
	}
}

// readAhead reads a stream as far as a delta. It returns the same stream, from where it was.
func readAhead(t *testing.T, next func() (runner.Event, bool), text string) func() (runner.Event, bool) {
	t.Helper()
	var read []runner.Event
	for isFound := false; !isFound; {
		e, ok := next()
		if !ok {
			t.Fatalf("the stream ended before the delta %q", text)
		}
		read = append(read, e)
		delta, isDelta := e.Data.(*runner.TextDelta)
		isFound = isDelta && delta.Text == text
	}
	return func() (runner.Event, bool) {
		if len(read) == 0 {
			return next()
		}
		first := read[0]
		read = read[1:]
		return first, true
	}
}

func streamResumes(s *site) {
	mayBegin := make(chan struct{})
	mayEnd := make(chan struct{})
	c := s.pair(withRequest(func(req *runner.Request) { req.Model = s.speaker(mayBegin, mayEnd) }))
	run := c.begin(hold)
	<-s.holding
	var streams []func() (runner.Event, bool)
	for seq := range 5 {
		streams = append(streams, c.follow(run, "Last-Event-ID", strconv.Itoa(seq)))
	}
	awaitDelta := func(text string) {
		for i, next := range streams {
			streams[i] = readAhead(s.T, next, text)
		}
	}
	close(s.gate)
	awaitDelta("Um ")
	close(mayBegin)
	awaitDelta("now.")
	close(mayEnd)
	for seq, next := range streams {
		if deltas := rest(s.T, next, seq); strings.ReplaceAll(deltas, "Um ", "") != "All done now." {
			s.Errorf("the deltas after %d are %q", seq, deltas)
		}
	}
	last := c.get(run+"/events").want(200, "done", "true").at("next_after")
	for seq := range must(strconv.Atoi(last)) {
		rest(s.T, c.follow(run, "Last-Event-ID", strconv.Itoa(seq)), seq)
	}
	c.get(run+"/events", "Accept", "text/event-stream", "Last-Event-ID", last).want(204)
	c.get(run+"/events?after=2&limit=3").want(200, "events.#.seq", "[3,4,5]", "next_after", "5", "done", "false")
	c.get(run+"/events?after="+last).want(200, "events", "[]", "done", "true")
}

// longSpec streams more than a connection's buffers hold, once "hold" returns.
func longSpec(s *site) {
	word := strings.Repeat("x", 500) + " "
	provider := llmtest.Serve(s, llmtest.Call("hold", "{}"), llmtest.Say(strings.Repeat(word, 900)))
	s.write(map[string]string{"hold.yaml": fmt.Sprintf(`
layers:
  - {type: tools, config: {tools: [{func: hold}]}}
  - {type: model, config: {provider: openai, model: m, base_url: %q}}`, provider.URL)})
}

func stalledReader(s *site) {
	longSpec(s)
	c := s.pair()
	run := c.begin(hold)
	next := c.follow(run)
	close(s.gate)
	c.get(run+"?wait=50s").want(200, "status", "succeeded")
	rest(s.T, next, 0)
}

func TestAReaderThatNeverReadsIsDropped(t *testing.T) {
	onFakeClock(t, func(s *site) {
		c := s.start(func(c *settings) { c.StallTimeout = time.Second })
		c.follow(c.begin(hold))
		if !strings.Contains(c.get("/metrics").body, "compose_event_streams 1\n") {
			s.Fatal("the stream is not counted")
		}
		time.Sleep(2 * time.Second)
		if !strings.Contains(c.get("/metrics").body, "compose_event_streams 0\n") {
			s.Error("the stream is still open")
		}
	})
}

func largeEventsArePaged(s *site) {
	c := s.start()
	file := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{0xff}, 4<<20))
	body := `{"spec": "hello", "prompt": "Hi", "attachments": [{"name": "a", "media_type": "application/octet-stream", "data": "` + file + `"}]}`
	run := c.run(body).header.Get("Location")
	first := c.get(run+"/events").want(200, "events.#.type", `["run_started"]`, "next_after", "1", "done", "false")
	if first.at("events.0.data.attachments.0.data") != file {
		s.Error("the attachment is not whole")
	}
	c.get(run+"/events?after=1").want(200, "events.0.seq", "2", "done", "true")
	rest(s.T, c.follow(run), 0)
}
