package runner

import (
	"bytes"
	"slices"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A Cache keeps what the runner has worked out about the large sessions that ran most recently,
// so that their next runs need not work it out again. The next run of a long conversation then
// encodes only its new messages, and an answer to a flow costs the same however many of its
// calls wait. With no cache, or after a change of plan, a run first reads through its whole
// session.
//
// It is for the package session, whose Host has one. The zero value is empty and ready to use.
// It is safe for concurrent use.
type Cache struct {
	mu       sync.Mutex
	sessions []*cachedSession // the oldest first
}

// The bounds of a Cache.
const (
	minCachedBytes    = 32 << 10 // of one session; a smaller one is quick to read
	maxCachedBytes    = 160 << 20
	maxCachedSessions = 64

	// About how much memory an entry of a flow takes, and a message apart from its content.
	stepBytes    = 700
	messageBytes = 256
)

// A cachedSession is a snapshot with all that has been worked out from it.
type cachedSession struct {
	snapshot *snapshot.Snapshot
	plan     *compositor.Plan
	size     int

	// These are set for a flow.
	ledger *ledger
	walk   drive.Walk
	waits  waitIndex

	// These are set for a conversation that a model drives.
	model   llm.Cache
	callIDs map[string]bool
}

// cache returns the host's cache, or nil.
func (req *Request) cache() *Cache {
	cache, _ := req.Hosting.Cache.(*Cache)
	return cache
}

// take removes and returns the entry for a snapshot and a plan, or returns nil. Both are
// compared as pointers. The entry is removed because the run will change it, so no other run may
// have it. The cache may be nil.
func (c *Cache) take(base *snapshot.Snapshot, plan *compositor.Plan) *cachedSession {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.sessions, func(s *cachedSession) bool { return s.snapshot == base && s.plan == plan })
	if i < 0 {
		return nil
	}
	taken := c.sessions[i]
	c.sessions = slices.Delete(c.sessions, i, i+1)
	return taken
}

// put keeps a session in place of any earlier revision, and drops the oldest sessions while the
// cache is over its bounds. It does nothing if the session is small, or if it or the cache is
// nil.
func (c *Cache) put(session *cachedSession) {
	if c == nil || session == nil || session.size < minCachedBytes {
		return
	}
	c.Forget(session.snapshot.Session, session.snapshot.UID)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessions = append(c.sessions, session)
	total := 0
	for _, s := range c.sessions {
		total += s.size
	}
	for len(c.sessions) > 1 && (len(c.sessions) > maxCachedSessions || total > maxCachedBytes) {
		total -= c.sessions[0].size
		c.sessions = slices.Delete(c.sessions, 0, 1)
	}
}

// Forget drops what the cache has of a session.
func (c *Cache) Forget(session, uid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessions = slices.DeleteFunc(c.sessions, func(s *cachedSession) bool {
		return s.snapshot.Session == session && s.snapshot.UID == uid
	})
}

// restoreCached returns the state of a cached session, or nil.
func (r *run) restoreCached(plan *compositor.Plan) *state {
	if len(r.req.Recover) > 0 {
		return nil
	}
	if r.base.Flow != nil {
		return r.restoreCachedFlow(plan)
	}
	r.cached = r.req.cache().take(r.base, plan)
	if r.cached == nil {
		return nil
	}
	s := restoreFields(&r.base.Conversation)
	s.setMessages(&r.base.Conversation, slices.Clip(r.base.Messages), r.cached.callIDs)
	s.isUngrounded = r.base.Status == Succeeded
	s.restoreBatch(&r.base.Conversation, byID(r.base.Deferred))
	s.restoreSessionFields(r.base)
	s.waits = indexWaits(s)
	return s
}

// restoreCachedFlow is restoreCached for a flow. It loads only the steps that the request
// answers or whose time is up. It returns nil for a request that could affect other steps too.
func (r *run) restoreCachedFlow(plan *compositor.Plan) *state {
	req := &r.req
	isBareResume := req.Answers.IsZero() && req.Mode != ModeWake // which tries every failed step again
	if req.prompting() || isBareResume || req.AllowDrift {
		return nil
	}
	r.cached = req.cache().take(r.base, plan)
	if r.cached == nil {
		return nil
	}
	s := restoreFlowSession(r.base, r.cached.ledger)
	s.waits = r.cached.waits
	for _, id := range req.Answers.IDs() {
		s.loadStepOf(id)
	}
	s.loadExpiring(r.arrived)
	return s
}

// cacheSession puts the session in the cache at the end of a run. A flow is kept if calls wait
// in it, even if one of its steps has failed. A conversation is kept only if the run succeeded
// or was suspended, and was not just a compaction: only then has the model accepted the messages
// as they now are.
func (r *run) cacheSession(result *Result) {
	if r.req.cache() == nil {
		return
	}
	c := r.root
	cached := &cachedSession{snapshot: result.Snapshot, plan: c.plan}
	hasGoneWell := result.Status == Succeeded || result.Status == Suspended
	switch {
	case c.walkIsIdle && len(result.Deferred) > 0:
		cached.ledger = c.flow.ledger
		cached.walk = c.walk
		cached.waits = c.waits
		cached.size = len(c.flow.ledger.entries) * stepBytes
	case c.driver == nil && hasGoneWell && r.req.Mode != ModeCompact:
		cached.model = c.cache
		r.addMessages(cached)
	}
	r.req.cache().put(cached)
}

// addMessages sets the size and the call ids of a conversation that is to be cached. If the run
// began from the cache and left the earlier messages unchanged, it reads only the new ones.
func (r *run) addMessages(cached *cachedSession) {
	messages := cached.snapshot.Messages
	earlier := len(r.base.Messages)
	cached.callIDs = map[string]bool{}
	if r.cached != nil && earlier <= len(messages) && slices.Equal(r.base.Messages, messages[:earlier]) {
		cached.size = r.cached.size
		cached.callIDs = r.cached.callIDs
		messages = messages[earlier:]
	}
	for _, m := range messages {
		cached.size += sizeInCache(m)
		for _, call := range m.Calls {
			cached.callIDs[call.ID] = true
		}
	}
}

// sizeInCache returns about how much memory a message takes, with its encoded form.
func sizeInCache(m *llm.Message) int {
	text := len(m.Text) + len(m.Reasoning)
	if m.Opaque != nil {
		text += len(m.Opaque.Data)
	}
	for _, call := range m.Calls {
		text += len(call.Args)
	}
	size := messageBytes + 2*text
	for _, a := range m.Attachments {
		size += len(a.Data)
	}
	return size
}

// copyFiles replaces a request's attachments with copies, if a cache may keep them beyond the
// run. The caller is free to reuse its buffers once the run is over, which would change what is
// cached.
func (req *Request) copyFiles() {
	wasQueued := !req.Hosting.Arrived.IsZero() // and so was read from the store
	if req.cache() == nil || wasQueued {
		return
	}
	req.Attachments = copiesOf(req.Attachments)
	req.History = slices.Clone(req.History)
	for i, m := range req.History {
		if m != nil && len(m.Attachments) > 0 {
			req.History[i] = new(*m)
			req.History[i].Attachments = copiesOf(m.Attachments)
		}
	}
}

func copiesOf(attachments []llm.Attachment) []llm.Attachment {
	copies := slices.Clone(attachments)
	for i := range copies {
		copies[i].Data = bytes.Clone(copies[i].Data)
	}
	return copies
}
