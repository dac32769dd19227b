package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/compose/compose/session"
)

// maxScanned is how many runs one request for a page of sessions looks through.
const maxScanned = 5000

// A sessionPage lists sessions by their latest runs.
type sessionPage struct {
	Sessions []session.Run `json:"sessions"`
	Next     int64         `json:"next_cursor,omitempty,string"`
}

// listSessions answers with the sessions whose runs began last. A store lists only runs, so
// this goes through those, and keeps the latest of each session.
func (c *caller) listSessions(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	filter := runFilter(q)
	search := strings.ToLower(q.search())
	limit := q.number("limit", 50, 1, 200)
	if err := q.check(); err != nil {
		return err
	}

	seesEveryRun := filter.Before == 0 && filter.Status == "" && filter.Spec == ""
	seen := map[string]bool{}
	page := sessionPage{Sessions: []session.Run{}}
	for scanned := 0; scanned < maxScanned; scanned += filter.Limit {
		filter.Limit = min(4*limit, maxScanned-scanned)
		runs, err := c.host.Runs(r.Context(), filter)
		if err != nil {
			return err
		}
		for _, run := range runs {
			name := session.StoredName(run.Tenant, run.Session)
			isWanted := !seen[name] && strings.Contains(strings.ToLower(run.Session), search)
			seen[name] = true
			if isWanted && !seesEveryRun {
				isWanted, err = c.isLatest(r.Context(), &run)
			}
			if err != nil {
				return err
			}
			if isWanted && len(page.Sessions) == limit {
				return reply(w, http.StatusOK, page)
			}
			if isWanted {
				page.Sessions = append(page.Sessions, run)
			}
			page.Next = run.Number
		}
		if len(runs) < filter.Limit {
			page.Next = 0
			break
		}
		filter.Before = page.Next
	}
	return reply(w, http.StatusOK, page)
}

// isLatest reports whether a run is the latest of its session.
func (c *caller) isLatest(ctx context.Context, run *session.Run) (bool, error) {
	if run.Ended.IsZero() {
		return true, nil
	}
	name := run.Session
	if c.principal.Tenant == "" { // its host sees the whole store
		name = session.StoredName(run.Tenant, run.Session)
	}
	latest, err := c.host.Runs(ctx, session.RunFilter{Session: name, Limit: 1})
	return len(latest) > 0 && latest[0].ID == run.ID, err
}

func (c *caller) getSession(w http.ResponseWriter, r *http.Request) error {
	if err := queryOf(r).check(); err != nil {
		return err
	}
	overview, err := c.worker.Overview(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, overview)
}

func (c *caller) getSnapshot(w http.ResponseWriter, r *http.Request) error {
	latest, err := c.host.Snapshot(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, latest)
}

func (c *caller) deleteSession(w http.ResponseWriter, r *http.Request) error {
	if err := queryOf(r).check(); err != nil {
		return err
	}
	if _, err := c.worker.Delete(r.Context(), r.PathValue("name")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
