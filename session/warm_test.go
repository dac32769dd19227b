package session_test

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

// A partCounter counts the parts that are read from a store.
type partCounter struct {
	*sqlite.Store
	parts int
}

func (c *partCounter) Head(ctx context.Context, name, known string) (*session.Head, error) {
	head, err := c.Store.Head(ctx, name, known)
	if err == nil {
		c.parts += len(head.Parts)
	}
	return head, err
}

func TestAHostKeepsALongConversationReadyUntilAnotherGoesOnWithIt(t *testing.T) {
	file, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
	rig.Must(t, err)
	defer file.Close()
	store := &partCounter{Store: file}
	plan := rig.Plan(t, `layers: [{type: history}, {type: model, config: {provider: script, script: [{text: Unused.}]}}]`)

	// The model says how many messages it has got, and how many of those it has seen before.
	model := llm.ModelFunc(func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
		seen := llm.Cached[int](req.Cache, "counter")
		text := fmt.Sprintf("%d, of which %d seen", len(req.Messages), *seen)
		*seen = len(req.Messages)
		return &llm.Response{Message: llm.Message{Role: llm.RoleAssistant, Text: text}}, nil
	})
	say := func(host *session.Host, prompt string) string {
		runtime.GC() // nobody holds the last result
		store.parts = 0
		result, err := host.Run(t.Context(), plan, session.Request{Session: "long", Request: runner.Request{Prompt: prompt, Model: model}})
		rig.Must(t, err)
		return fmt.Sprintf("%s; %d parts read", result.Text(), store.parts)
	}

	here := session.New(store)
	elsewhere := session.New(store)
	rig.Equal(t, say(here, strings.Repeat("Many words. ", 4000)), "1, of which 0 seen; 0 parts read")
	rig.Equal(t, say(here, "More."), "3, of which 1 seen; 0 parts read")
	rig.Equal(t, say(elsewhere, "More."), "5, of which 0 seen; 2 parts read")
	rig.Equal(t, say(here, "More."), "7, of which 0 seen; 3 parts read")
}

func TestACallerMayUseItsAttachmentsBufferAgain(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
	rig.Must(t, err)
	defer store.Close()
	host := session.New(store)
	plan := rig.Plan(t, `layers: [{type: history}, {type: model, config: {provider: script, script: [{text: Unused.}]}}]`)
	readsFile := llm.ModelFunc(func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
		start := req.Messages[0].Attachments[0].Data[:5]
		return &llm.Response{Message: llm.Message{Role: llm.RoleAssistant, Text: string(start)}}, nil
	})
	run := func(attachments ...llm.Attachment) string {
		req := runner.Request{Prompt: "Read it.", Attachments: attachments, Model: readsFile}
		result, err := host.Run(t.Context(), plan, session.Request{Session: "s", Request: req})
		rig.Must(t, err)
		return result.Text()
	}

	buffer := []byte(strings.Repeat("first", 10_000))
	run(llm.Attachment{Name: "notes.txt", MediaType: "text/plain", Data: buffer})
	copy(buffer, "other")
	rig.Equal(t, run(), "first")
}
