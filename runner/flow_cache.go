package runner

import (
	"slices"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/snapshot"
)

// A FlowCache keeps the wide flows that were left waiting last, ready to go on. An answer
// to one of them then costs the same however many calls wait. With no cache, or after
// a change of plan, a run first reads through the flow's record.
//
// The zero value is empty and ready to use. It is safe for concurrent use.
type FlowCache struct {
	mu    sync.Mutex
	flows []*cachedFlow // the oldest first
}

// The bounds of a FlowCache.
const (
	minCachedSteps = 50 // of one flow; a smaller one is quick to read
	maxCachedSteps = 250_000
	maxCachedFlows = 64
)

// A cachedFlow is a snapshot's flow with all that has been worked out from it.
type cachedFlow struct {
	snapshot *snapshot.Snapshot
	plan     *compositor.Plan
	ledger   *ledger
	walk     drive.Walk
	waits    waitIndex
}

// take removes and returns the flow of this very snapshot and plan, or returns nil.
// One run uses it at a time. The cache may be nil.
func (c *FlowCache) take(base *snapshot.Snapshot, plan *compositor.Plan) *cachedFlow {
	if c == nil || base.Flow == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.flows, func(f *cachedFlow) bool { return f.snapshot == base && f.plan == plan })
	if i < 0 {
		return nil
	}
	taken := c.flows[i]
	c.flows = slices.Delete(c.flows, i, i+1)
	return taken
}

// put keeps a flow in place of any other of its session. Either may be nil.
func (c *FlowCache) put(flow *cachedFlow) {
	if c == nil || flow == nil || len(flow.ledger.entries) < minCachedSteps {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flows = slices.DeleteFunc(c.flows, func(old *cachedFlow) bool {
		return old.snapshot.Session == flow.snapshot.Session && old.snapshot.UID == flow.snapshot.UID
	})
	c.flows = append(c.flows, flow)

	steps := 0
	for _, f := range c.flows {
		steps += len(f.ledger.entries)
	}
	for len(c.flows) > 1 && (len(c.flows) > maxCachedFlows || steps > maxCachedSteps) {
		steps -= len(c.flows[0].ledger.entries)
		c.flows = slices.Delete(c.flows, 0, 1)
	}
}

// restoreCached returns the state of a cached flow, with only the steps loaded that
// the request answers or whose time is up. It returns nil if the cache lacks the
// flow, or if the request may concern any step.
func (r *run) restoreCached(plan *compositor.Plan) *state {
	req := &r.req
	isBareResume := req.Answers.IsZero() && req.Mode != ModeWake // which tries every failed step again
	if req.prompting() || isBareResume || req.AllowDrift || len(req.Recover) > 0 {
		return nil
	}
	r.cached = req.Flows.take(r.base, plan)
	if r.cached == nil {
		return nil
	}
	s := restoreSessionWith(r.base, r.cached.ledger)
	s.waits = r.cached.waits
	for _, id := range req.Answers.IDs() {
		s.loadStepOf(id)
	}
	s.loadExpiring(r.arrived)
	return s
}

// cacheFlow keeps a flow in which calls wait, also if one of its steps has failed.
func (r *run) cacheFlow(result *Result) {
	if r.root.walkIsIdle && len(result.Deferred) > 0 {
		r.req.Flows.put(&cachedFlow{snapshot: result.Snapshot, plan: r.root.plan, ledger: r.root.flow.ledger, walk: r.root.walk, waits: r.root.waits})
	}
}

// Forget drops what the cache has of a session.
func (c *FlowCache) Forget(session, uid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flows = slices.DeleteFunc(c.flows, func(flow *cachedFlow) bool {
		return flow.snapshot.Session == session && flow.snapshot.UID == uid
	})
}
