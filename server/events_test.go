package server

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func streamResumes(s *site) {
	c := s.pair()
	run := c.begin(hold)
	<-s.holding
	var streams []func() (runner.Event, bool)
	for seq := range 5 {
		streams = append(streams, c.follow(run, "Last-Event-ID", strconv.Itoa(seq)))
	}
	time.Sleep(time.Second) // for the other node to hear of them
	close(s.gate)
	for seq, next := range streams {
		if deltas := rest(s.T, next, seq); deltas != "All done now." {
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
	t.Parallel()
	s := newSite(t, "")
	longSpec(s)
	c := s.start(func(c *settings) { c.StallTimeout = time.Second })
	c.follow(c.begin(hold))
	if !strings.Contains(c.get("/metrics").body, "compose_event_streams 1\n") {
		t.Fatal("the stream is not counted")
	}
	close(s.gate)
	eventually(t, "the stream is closed", func() bool { return strings.Contains(c.get("/metrics").body, "compose_event_streams 0\n") })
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
