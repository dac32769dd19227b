package server

import (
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

func viewOfPending(call session.Pending, now time.Time) pendingView {
	return pendingView{
		Pending: call,
		Age:     max(0, int64(now.Sub(call.Since).Seconds())),
		Form:    askhuman.FormOf(call.DeferredCall),
	}
}

type pendingPage struct {
	Pending []pendingView `json:"pending"`
	Next    string        `json:"next_cursor,omitempty"`
}

func (c *caller) listPending(w http.ResponseWriter, r *http.Request) error {
	now := time.Now()
	q := queryOf(r)
	filter := session.PendingFilter{
		Spec:    q.text("spec"),
		Session: q.text("session"),
		After:   q.text("cursor"),
		All:     q.flag("all"),
	}
	limit := q.number("limit", 50, 1, 200)
	if age := q.duration("older_than"); age > 0 {
		filter.SinceBefore = now.Add(-age)
	}
	values, satisfiable := contextFilter(q)
	if err := q.check(); err != nil {
		return err
	}

	page := pendingPage{Pending: []pendingView{}}
	if !satisfiable {
		return reply(w, http.StatusOK, page)
	}
	filter.Context = values
	filter.Limit = limit + 1 // one more shows whether there is another page
	calls, err := c.host.Pending(r.Context(), filter)
	if err != nil {
		return err
	}
	if len(calls) > limit {
		calls = calls[:limit]
		page.Next = calls[limit-1].Cursor
	}
	for _, call := range calls {
		page.Pending = append(page.Pending, viewOfPending(call, now))
	}
	return reply(w, http.StatusOK, page)
}

// contextFilter reads the parameters context=KEY=VALUE. No call can satisfy them
// if they give one key two values.
func contextFilter(q *query) (values map[string]string, satisfiable bool) {
	values = map[string]string{}
	satisfiable = true
	for i, pair := range q.list("context") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || i == 16 {
			q.reject("context", "KEY=VALUE, at most 16 times")
		}
		earlier, repeated := values[key]
		if repeated && earlier != value {
			satisfiable = false
		}
		values[key] = value
	}
	return values, satisfiable
}
