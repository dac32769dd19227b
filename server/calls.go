package server

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"time"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/server/internal/callindex"
	"github.com/compose/compose/session"
)

// searchInbox answers with the calls that the caller may answer, the urgent ones first.
func (c *caller) searchInbox(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	search := callindex.Query{
		Search:        q.search(),
		Kind:          q.oneOf("kind", callindex.Kinds...),
		Spec:          q.text("spec"),
		Session:       q.text("session"),
		IncludeOthers: q.flag("include_others"),
		NewestFirst:   q.oneOf("order", "oldest", "newest") == "newest",
		Offset:        q.number("offset", 0, 0, math.MaxInt32/2),
		Limit:         q.number("limit", 50, 1, 200),
	}
	values, satisfiable := contextFilter(q)
	if !satisfiable {
		q.reject("context", "given once for each key")
	}
	if err := q.check(); err != nil {
		return err
	}
	search.Context = values

	page, err := c.calls.Search(r.Context(), c.host, search)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, page)
}

// A callView is all that it takes to decide on a call, or else what has become of it.
type callView struct {
	Waiting *pendingView      `json:"waiting,omitempty"`
	Files   []session.RunFile `json:"files,omitempty"`
	Tool    *toolView         `json:"tool,omitempty"`
	// MayAnswer says that the caller may approve the call, or give its result. Someone who may
	// not can sometimes still deny it.
	MayAnswer bool `json:"may_answer,omitempty"`
	MayDeny   bool `json:"may_deny,omitempty"`

	Decision *session.Decision `json:"decision,omitempty"`
	Events   []json.RawMessage `json:"events,omitempty"`
	// StoredKeys has those of the keys that were asked about whose requests have arrived.
	StoredKeys []string `json:"stored_keys,omitempty"`
}

type toolView struct {
	Description     string          `json:"description"`
	Parameters      json.RawMessage `json:"parameters"`       // without the fixed ones
	Agent           string          `json:"agent,omitempty"`  // the spec of the sub-agent that has the tool
	AttachmentKinds []string        `json:"attachment_kinds"` // see readableFiles
}

func (c *caller) getCall(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	since := q.time("since")
	keys := q.list("key")
	if len(keys) > 16 {
		q.reject("key", "given at most 16 times")
	}
	if err := q.check(); err != nil {
		return err
	}
	state, err := c.host.CallState(r.Context(), r.PathValue("name"), r.PathValue("id"), since)
	if err != nil {
		return err
	}

	view := callView{Files: state.Files, Decision: state.Decision}
	for _, event := range state.Events {
		shown, err := forReading(event)
		if err != nil {
			return err
		}
		view.Events = append(view.Events, shown)
	}
	if call := state.Waiting; call != nil {
		view.Waiting = new(viewOfPending(*call, time.Now()))
		view.Tool = c.toolOf(r.Context(), call)
		view.MayAnswer = call.Kind.TakesAnswer() && c.principal.CheckAnswer(&call.DeferredCall, true) == nil
		view.MayDeny = call.Kind.TakesAnswer() && c.principal.CheckAnswer(&call.DeferredCall, false) == nil
	}
	// The keys are read last, so that the key of any answer in the view is among them.
	for _, key := range keys {
		isKnown, err := c.host.HasKey(r.Context(), r.PathValue("name"), key)
		if err != nil {
			return err
		}
		if isKnown {
			view.StoredKeys = append(view.StoredKeys, key)
		}
	}
	return reply(w, http.StatusOK, view)
}

// toolOf describes the tool of a waiting call, or returns nil if that is not known here.
func (c *caller) toolOf(ctx context.Context, call *session.Pending) *toolView {
	plan, err := c.worker.Plan(ctx, call.Spec)
	if err != nil { // the call can be shown, and denied, without its spec
		return nil
	}
	tool, owner := runner.WaitingTool(plan, &call.DeferredCall)
	if owner == nil {
		return nil
	}
	secrets := secret.Set(plan.Secrets)
	view := &toolView{
		Description:     secrets.Redact(tool.Description),
		Parameters:      secrets.RedactJSON(tool.Parameters),
		AttachmentKinds: readableFiles(owner),
	}
	if owner != plan {
		view.Agent = owner.Spec.Name
	}
	return view
}
