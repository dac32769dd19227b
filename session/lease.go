package session

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/compose/compose/internal/proc"
)

// An owner is the process that holds a run, and the process groups that the run
// has started. A store keeps it as text.
type owner struct {
	Host    string       `json:"host"`
	Process proc.Process `json:"process"`
	Groups  []proc.Group `json:"groups,omitempty"`
	// ResumesAt is set if the process leaves the run to wait out a rate limit.
	ResumesAt time.Time `json:"resumes_at,omitzero"`
}

func parseOwner(text string) (o owner) {
	_ = json.Unmarshal([]byte(text), &o) // of an unknown owner, only the lease tells
	return o
}

func (o owner) String() string {
	text, _ := json.Marshal(o) // plain values always encode
	return string(text)
}

func (o owner) killGroups() {
	for _, group := range o.Groups {
		group.Kill()
	}
}

// abandoned reports whether a run's owner is known to have left, whatever its lease says.
func (h *Host) abandoned(run *Run) bool {
	o := parseOwner(run.Owner)
	if o.Host == h.id {
		return h.holding(run.ID) == nil
	}
	return o.Process.Gone()
}

// holding returns the open journal of a run, or nil.
func (h *Host) holding(runID string) *journal {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.held[runID]
}

// openJournal makes a run's journal, and adds it to those whose leases the host renews.
// It takes no lease itself. It comes before the claim or the takeover that does, so
// that the host never mistakes its own run for an abandoned one.
func (h *Host) openJournal(ctx context.Context, run *Run) (*journal, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.held[run.ID] != nil {
		return nil, heldError(run.Session)
	}
	j := &journal{
		host: h, run: run.ID, session: run.Session, spec: run.Spec, ctx: context.WithoutCancel(ctx),
		owner: owner{Host: h.id, Process: proc.Self()},
	}
	j.running, j.stop = context.WithCancelCause(ctx)
	h.held[run.ID] = j
	if !h.renewing {
		h.renewing = true
		time.AfterFunc(h.renewalInterval(), h.root.renewAll)
	}
	return j, nil
}

// closeJournal undoes openJournal. If the run has not ended it gives up the lease,
// and leaves the run to be recovered.
func (h *Host) closeJournal(j *journal) {
	j.leave(Release)
	j.stop(nil)
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.held, j.run)
}

func (h *Host) renewalInterval() time.Duration { return min(time.Second, h.Lease/4) }

// renewBatch is how many leases share a commit, which their runs have to wait for.
const renewBatch = 50

// renewAll renews every lease, and sets a timer to do so again while there are any.
func (h *Host) renewAll() {
	h.mu.Lock()
	journals := slices.Collect(maps.Values(h.held))
	h.renewing = len(journals) > 0
	h.mu.Unlock()
	if len(journals) == 0 {
		return
	}
	for some := range slices.Chunk(journals, renewBatch) {
		h.renew(some)
	}
	time.AfterFunc(h.renewalInterval(), h.renewAll)
}

// renew extends leases in one commit, and passes on what others have asked of the runs.
func (h *Host) renew(journals []*journal) {
	// One order for all, so that two stores' row locks cannot wait for each other.
	slices.SortFunc(journals, func(a, b *journal) int { return cmp.Compare(a.run, b.run) })
	var commits []Commit
	var claimed []*journal
	for _, j := range journals {
		if fence := j.fence.Load(); fence > 0 {
			commits = append(commits, Commit{Run: j.run, Fence: int(fence), Lease: h.Lease})
			claimed = append(claimed, j)
		}
	}
	if len(commits) == 0 {
		return
	}
	replies, err := h.root.store.Write(context.Background(), commits...)
	if err != nil {
		return // the next renewal tries again; if the lease lapses, the fence keeps this owner out
	}
	for i, reply := range replies {
		claimed[i].applyReply(reply)
	}
}
