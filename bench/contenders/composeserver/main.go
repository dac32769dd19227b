// Composeserver is compose's HTTP API with a worker on SQLite. It compares a short run
// in a session that has a past with the same run in a new session.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/compose/compose/bench/internal/work"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/history/tiktoken"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/layers/prompt"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/server"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
)

const token = "bench-token-0123456789abcdef"

// A service is the server, and the model's client that it uses.
type service struct {
	work.Job
	plan      *compositor.Plan
	store     session.Store
	api       http.Handler
	transport *recorder
}

func (s *service) resolve() (err error) {
	window := 1_000_000
	if s.Past.Compacted {
		window = 32_000
	}
	provider := openai.Chat().WithClient(&http.Client{Transport: s.transport})
	registry := compositor.NewRegistry(prompt.Type(), history.Type(history.WithTokenizer(tiktoken.Count)), model.Type(provider))
	s.plan, err = compositor.Resolve(&spec.Spec{Name: "bench", Layers: []spec.Layer{
		{Type: "prompt", Config: prompt.Config{System: work.System}},
		{Type: "history", Config: history.Config{Compaction: history.Compaction{Summary: "extractive"}}},
		{Type: "model", Config: model.Config{Provider: "openai", Model: work.Model, BaseURL: s.modelURL(), APIKeyEnv: work.KeyEnv, ContextWindow: window}},
	}}, registry)
	return err
}

func (s *service) modelURL() string { return strings.TrimSuffix(s.URL, "/v1") + work.ChatPath }

func (s *service) start(ctx context.Context) (err error) {
	s.store, err = sqlite.Open(ctx, filepath.Join(s.Dir, "sessions.db"))
	if err != nil {
		return err
	}
	warnings := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	w, err := worker.New(ctx, worker.Config{
		Store:   s.store,
		Prepare: func(context.Context, session.Run) (worker.Setup, error) { return worker.Setup{Plan: s.plan}, nil },
		Log:     warnings,
	})
	if err != nil {
		return err
	}
	go func() { log.Fatal("the worker has stopped: ", w.Run(ctx)) }()
	s.api, err = server.New(w, server.Config{Token: token, Log: warnings})
	return err
}

// say posts a prompt and waits for its answer. It calls the handler with no socket, since
// a client's own work would count as the server's. With no name it starts a new session.
func (s *service) say(ctx context.Context, name string, chat work.Chat) error {
	body, _ := json.Marshal(struct { // strings always encode
		Spec    string `json:"spec"`
		Session string `json:"session,omitempty"`
		Prompt  string `json:"prompt"`
	}{s.plan.Spec.Name, name, chat.Prompt()})
	req := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/v1/runs?wait=1m", bytes.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+token)
	reply := httptest.NewRecorder()
	s.api.ServeHTTP(reply, req)

	var result runner.Result
	if json.Unmarshal(reply.Body.Bytes(), &result) != nil || result.Text() != chat.Answer() {
		return fmt.Errorf("message %d got %d %.500s", chat.Number, reply.Code, reply.Body)
	}
	return nil
}

// send is the floor. It posts a request that is encoded already, and discards the reply.
func (s *service) send(ctx context.Context, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.modelURL()+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := s.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the model answered %s", resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

func main() {
	work.Do(func(ctx context.Context, job work.Job) (work.Report, error) {
		s := &service{Job: job, transport: &recorder{}}
		if err := s.resolve(); err != nil {
			return work.Report{}, err
		}
		if err := s.start(ctx); err != nil {
			return work.Report{}, err
		}
		return s.measure(ctx)
	})
}
