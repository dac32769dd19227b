package server

import (
	"context"
	"testing"

	"github.com/compose/compose/session"
)

// A crowdedStore makes up a full page of runs before any cursor.
type crowdedStore struct{ session.Store }

func (s crowdedStore) Runs(ctx context.Context, filter session.RunFilter) ([]session.Run, error) {
	if filter.Before == 0 { // the worker is asking
		return s.Store.Runs(ctx, filter)
	}
	runs := make([]session.Run, filter.Limit)
	for i := range runs {
		runs[i] = session.Run{Number: filter.Before - int64(i+1), Session: "hay"}
	}
	return runs, nil
}

func TestASearchForSessionsStopsAfter5000RunsAtAnyLimit(t *testing.T) {
	t.Parallel()
	c := newSite(t, "").start(func(c *settings) { c.Worker.Store = crowdedStore{c.Worker.Store} })
	for _, limit := range []string{"7", "50", "200"} {
		c.get("/v1/sessions?q=needle&cursor=1000000&limit="+limit).want(200, "sessions", "[]", "next_cursor", "995000")
	}
}
