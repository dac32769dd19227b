package server

import (
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/session"
)

// A pendingView is a waiting call, with all that it takes to ask a person.
type pendingView struct {
	session.Pending
	Age  int64          `json:"age_seconds"`
	Form *askhuman.Form `json:"form,omitempty"`
}

func (n *node) listPending(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	filter := session.PendingFilter{
		Spec: q.text("spec"), Session: q.text("session"), Context: map[string]string{},
		After: q.text("cursor"), Limit: q.number("limit", 50, 1, 200) + 1,
	}
	now := time.Now()
	if age := q.duration("older_than"); age > 0 {
		filter.SinceBefore = now.Add(-age)
	}
	contradicts := false
	for i, pair := range q.list("context") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || i == 16 {
			q.wrong("context", "KEY=VALUE, at most 16 times")
		}
		if earlier, twice := filter.Context[key]; twice && earlier != value {
			contradicts = true
		}
		filter.Context[key] = value
	}
	var calls []session.Pending
	err := q.done()
	if err == nil && !contradicts {
		calls, err = n.host.Pending(r.Context(), filter)
	}
	if err != nil {
		return err
	}
	page := struct {
		Pending []pendingView `json:"pending"`
		Next    string        `json:"next_cursor,omitempty"`
	}{Pending: []pendingView{}}
	if len(calls) == filter.Limit {
		calls = calls[:len(calls)-1]
		page.Next = calls[len(calls)-1].Cursor
	}
	for _, call := range calls {
		page.Pending = append(page.Pending, pendingView{call, max(0, int64(now.Sub(call.Since).Seconds())), askhuman.FormOf(call.DeferredCall)})
	}
	return reply(w, http.StatusOK, page)
}

func (n *node) getSnapshot(w http.ResponseWriter, r *http.Request) error {
	s, err := n.host.Snapshot(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, s)
}

// getFile never says what a file holds, so that no browser shows or runs it.
func (n *node) getFile(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	data, err := n.host.File(r.Context(), r.PathValue("id"), name)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	return send(w, http.StatusOK, "application/octet-stream", data)
}
