// Package fake is the model that every contender talks to. It streams chat
// completions by the script in the prompt, and checks the work that it is shown.
package fake

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/compose/compose/bench/internal/work"
)

// Key is the API key that the server wants.
const Key = "sk-bench-0123456789abcdef"

// A Server serves the runs of one process, on loopback.
type Server struct {
	*httptest.Server

	mu       sync.Mutex
	turns    map[work.Script]int // served so far
	waiting  int                 // runs that have reached their last turn, in a script with a Crowd
	gathered chan struct{}       // closed once the whole crowd has
	err      error
}

// Start returns a server that is listening.
func Start() *Server {
	s := &Server{turns: map[work.Script]int{}, gathered: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("/", s.serve)
	mux.HandleFunc(work.ChatPath+"/chat/completions", s.serveChat)
	s.Server = httptest.NewServer(mux)
	return s
}

// Err returns the first fault in a request.
func (s *Server) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Verify checks that so many runs of the script were played, each to its end.
func (s *Server) Verify(script work.Script, runs int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	for run := 1; run <= max(runs, 1); run++ {
		script.Run = run
		if served := s.turns[script]; served != script.Turns {
			return fmt.Errorf("run %d made %d of its %d turns", script.Run, served, script.Turns)
		}
	}
	return nil
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	script, turn, err := s.readRequest(r)
	if err != nil {
		s.refuse(w, fmt.Errorf("run %d, turn %d: %w", script.Run, turn, err))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if turn < script.Turns {
		writeCall(w, script, turn)
		return
	}
	if script.Crowd > 0 {
		s.arrive(script.Crowd)
		select {
		case <-s.gathered:
		case <-r.Context().Done():
		}
	}
	writeAnswer(w, script)
}

// refuse answers a faulty request, and keeps the first fault.
func (s *Server) refuse(w http.ResponseWriter, fault error) {
	s.mu.Lock()
	s.err = cmp.Or(s.err, fault)
	s.mu.Unlock()
	http.Error(w, fault.Error(), http.StatusBadRequest)
}

// readRequest reads a request, and returns which turn of which run it is.
func (s *Server) readRequest(r *http.Request) (script work.Script, turn int, err error) {
	buffer := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(r.Body); err != nil {
		return script, 0, err
	}
	if r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer "+Key {
		return script, 0, fmt.Errorf("a request to %s has the wrong path or key", r.URL.Path)
	}
	body := buffer.Bytes()
	prompt := body[max(bytes.Index(body, []byte(work.PromptStart)), 0):]
	script, err = work.ParseScript(string(prompt[:min(len(prompt), 100)]))
	if err != nil {
		return script, 0, fmt.Errorf("the prompt is no script: %w", err)
	}
	s.mu.Lock()
	s.turns[script]++
	turn = s.turns[script]
	s.mu.Unlock()
	return script, turn, check(body, script, turn)
}

// arrive counts a run that has reached its last turn. The answers are held back
// until crowd runs have, so that all of them are in progress at once.
func (s *Server) arrive(crowd int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting++
	if s.waiting == crowd {
		close(s.gathered)
	}
}

func callID(turn int) string { return fmt.Sprintf("call_%024d", turn) }

func toolOf(script work.Script, turn int) string {
	if script.Pause && turn == script.Turns-1 {
		return "ship"
	}
	return "lookup"
}

func writeCall(w http.ResponseWriter, script work.Script, turn int) {
	writeDelta(w, turn, fmt.Sprintf(`{"role":"assistant","content":null,"tool_calls":[{"index":0,"id":%q,"type":"function",`+
		`"function":{"name":%q,"arguments":""}}]}`, callID(turn), toolOf(script, turn)), "null")
	for _, piece := range []string{`{"number":`, fmt.Sprint(turn, "}")} {
		writeDelta(w, turn, fmt.Sprintf(`{"tool_calls":[{"index":0,"function":{"arguments":%q}}]}`, piece), "null")
	}
	writeEnd(w, turn, `"tool_calls"`, turn*work.RecordSize/4)
}

func writeAnswer(w http.ResponseWriter, script work.Script) {
	writeDelta(w, script.Turns, `{"role":"assistant","content":""}`, "null")
	for range script.Deltas {
		writeDelta(w, script.Turns, `{"content":"`+work.Delta+`"}`, "null")
	}
	writeEnd(w, script.Turns, `"stop"`, script.Turns*work.RecordSize/4)
}

const chunkStart = `data: {"id":"chatcmpl-%029d","object":"chat.completion.chunk","created":1750000000,"model":"` + work.Model + `",`

func writeDelta(w io.Writer, turn int, delta, finish string) {
	fmt.Fprintf(w, chunkStart+`"choices":[{"index":0,"delta":%s,"finish_reason":%s}]}`+"\n\n", turn, delta, finish)
}

func writeEnd(w io.Writer, turn int, finish string, inputTokens int) {
	writeDelta(w, turn, "{}", finish)
	fmt.Fprintf(w, chunkStart+`"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":10,"total_tokens":%d}}`+"\n\ndata: [DONE]\n\n",
		turn, inputTokens, inputTokens+10)
}
