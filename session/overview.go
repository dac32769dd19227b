package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// An Overview is where a session stands.
type Overview struct {
	Session string `json:"session"`
	Tenant  string `json:"tenant,omitempty"`
	Spec    string `json:"spec"`
	// Run is the latest one. It is nil if the session was imported, and has had none.
	Run *Run `json:"run,omitempty"`
	// Usage is that of all its runs so far.
	Usage llm.Usage `json:"usage"`
	// Undelivered has the prompts, steering and signals that are stored and not yet delivered, the oldest first.
	Undelivered []UndeliveredMessage `json:"undelivered_messages"`
}

// An UndeliveredMessage is a message that waits for a run to take it. Its text has passed no screen yet.
type UndeliveredMessage struct {
	Kind    runner.MessageKind `json:"kind"`
	Text    string             `json:"text,omitempty"` // its start
	Signal  string             `json:"signal,omitempty"`
	By      string             `json:"by,omitempty"`
	Arrived time.Time          `json:"arrived_at"`
}

// Overview returns where a session stands. It does not read the session's conversation.
func (h *Host) Overview(ctx context.Context, session string) (*Overview, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	if err := CheckName(session); err != nil {
		return nil, err
	}
	runs, err := h.Runs(ctx, RunFilter{Session: session, Limit: 2})
	if err != nil {
		return nil, err
	}
	head, saved, err := h.stateOf(ctx, session, runs)
	if err != nil {
		return nil, err
	}

	overview := &Overview{Session: session, Tenant: h.scope.Tenant, Spec: saved.Spec.Name, Usage: saved.Usage, Undelivered: []UndeliveredMessage{}}
	if len(runs) > 0 {
		overview.Run = &runs[0]
		overview.Spec = runs[0].Spec
	}
	if head.OpenRun != "" {
		if err := h.addOpenRun(ctx, overview, head.OpenRun); err != nil {
			return nil, err
		}
	}
	if head.Undelivered > 0 && h.mailboxStore != nil {
		err = h.addMessages(ctx, overview)
	}
	return overview, err
}

// stateOf reads a session without its messages and steps, given its latest runs.
func (h *Host) stateOf(ctx context.Context, session string, runs []Run) (*Head, *snapshot.Snapshot, error) {
	lastEnded := ""
	if at := slices.IndexFunc(runs, func(run Run) bool { return !run.Ended.IsZero() }); at >= 0 {
		lastEnded = runs[at].ID
	}
	head, err := h.store.Head(ctx, session, lastEnded)
	if errors.Is(err, ErrNotFound) {
		return nil, nil, notFound("session", session)
	}
	if err != nil {
		return nil, nil, storeError(err)
	}
	saved, err := decodeHead(head, nil)
	return head, saved, err
}

// addOpenRun adds what the session's head does not have yet: the run's usage, or its
// prompt if it is queued.
func (h *Host) addOpenRun(ctx context.Context, overview *Overview, id string) error {
	runs, err := h.Runs(ctx, RunFilter{ID: id})
	if err != nil || len(runs) == 0 {
		return err
	}
	start := gjson.GetBytes(runs[0].Request, "start")
	if prompt := start.Get("prompt").Str; prompt != "" {
		held := UndeliveredMessage{Kind: runner.MessagePrompt, Text: excerpt(prompt), By: start.Get("by").Str, Arrived: runs[0].Created}
		overview.Undelivered = append(overview.Undelivered, held)
	}
	usage, err := h.usageSoFar(ctx, id)
	overview.Usage = overview.Usage.Add(usage)
	return err
}

func (h *Host) addMessages(ctx context.Context, overview *Overview) error {
	messages, err := h.mailboxStore.Messages(ctx, overview.Session, 0)
	for _, message := range messages {
		// Picking the fields out spares decoding the attachments.
		body := gjson.ParseBytes(message.Body)
		kind := runner.MessageKind(body.Get("kind").Str)
		if kind == runner.MessageAnswer {
			continue
		}
		overview.Undelivered = append(overview.Undelivered, UndeliveredMessage{
			Kind:    kind,
			Text:    excerpt(body.Get("text").Str),
			Signal:  body.Get("signal").Str,
			By:      body.Get("by").Str,
			Arrived: message.Arrived,
		})
	}
	return storeError(err)
}
