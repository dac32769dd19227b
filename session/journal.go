package session

import (
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A journal is the [runner.Journal] of a run that this host holds.
//
// Each commit carries the run's fence, a number that rises whenever the run changes
// hands. The store refuses a commit with an old one, so a former owner that wakes
// up can write nothing.
type journal struct {
	host         *Host
	run, session string
	spec         string
	ctx          context.Context // for the store; never done
	running      context.Context // for the run
	stop         context.CancelCauseFunc
	fence        atomic.Int64 // 0 before the claim and once the run is left

	// These keep what later commits need to know of the run's start and of its events so far.
	// The runner hands the events over one commit at a time.
	base    *snapshot.Snapshot
	context map[string]any
	inputs  map[string]any
	answer  answer
	origins originTracker
	files   map[string]string // the digests of those stored, by name

	// mailbox holds nil if the store has no mailboxes, and until the session has been read.
	mailbox atomic.Pointer[mailbox]
	mail    mailTracker
	// listed is one of the waiting calls that the store had when the run began. It is nil
	// unless the session is in a flow.
	listed      *Pending
	isRecovered bool

	ownerMu sync.Mutex
	owner   owner

	steering steeringFeed // for what is not in a mailbox
}

// takeOver claims a run from its previous owner, if any, and ends what that left running.
func (j *journal) takeOver(run *Run, file string) error {
	previous := parseOwner(run.Owner)
	j.owner.Groups = previous.Groups // in case this owner dies before it has ended them
	replies, err := j.host.store.Write(j.ctx, Commit{
		Run: j.run, Fence: run.Fence, Step: TakeOver, Lease: j.host.Lease, Owner: j.owner.String(), File: file,
	})
	if err != nil {
		return storeError(err)
	}
	if replies[0].Lost {
		return heldError(j.session)
	}
	j.fence.Store(int64(run.Fence + 1))
	previous.killGroups()
	j.applyReply(replies[0])
	return nil
}

// execute makes the run. With no plan it calls nothing.
func (j *journal) execute(plan *compositor.Plan, req runner.Request) (*runner.Result, error) {
	j.base = req.Snapshot
	req.Hosting.Cache = &j.host.cache
	req.RunID = j.run
	req.Journal = j
	req.Tenant = j.host.scope.Tenant
	if req.Memory == nil {
		req.Memory = j.host.MemoryStore()
	}
	if store, ok := j.host.root.store.(optional.FileStore); ok {
		req.Protected = slices.Concat(req.Protected, store.Files())
	}
	for _, e := range req.Recover {
		j.note(e)
	}
	j.mail.take(false) // those changes are stored
	j.isRecovered = len(req.Recover) > 0
	if plan == nil && !j.isRecovered {
		req.Hosting.ContextValues = j.context // a session's first run has it from the queue
		if len(req.Hosting.ContextValues) == 0 {
			req.Hosting.ContextValues = j.host.lastContext(j.ctx, j.session)
		}
	}
	j.connectMailbox(plan, &req)
	if req.Steering == nil {
		req.Steering = j.steering.open(steeredWithoutMailbox(req.Recover))
	}
	return runOrDismiss(proc.WithRecorder(j.running, j.recordGroup), plan, j.spec, req)
}

// connectMailbox gives a request its session's mailbox, if the store has one.
func (j *journal) connectMailbox(plan *compositor.Plan, req *runner.Request) {
	in := j.mailbox.Load()
	if in == nil {
		return
	}
	req.Mailbox = in
	if req.OnIdle != nil {
		req.OnIdle = j.postingOnIdle(plan, req)
	}
	if j.base.Flow != nil && len(j.base.Deferred) > 0 && !j.isRecovered {
		j.listed = j.host.anyWaiting(j.ctx, j.session)
	}
}

// note keeps what later commits need of an event.
func (j *journal) note(e runner.Event) {
	switch data := e.Data.(type) {
	case *runner.RunStarted:
		j.context = data.Context
		j.inputs = data.Inputs
	case *runner.ModelFinished:
		if data.Message != nil && len(e.Path) == 0 {
			j.answer = answer{e.Seq, data.Message}
		}
	}
	if j.mailbox.Load() != nil {
		j.origins.note(e)
		j.mail.note(e, j.newlyListed)
	}
}

// Append implements [runner.Journal].
func (j *journal) Append(_ context.Context, events []runner.Event) error {
	return j.write(Commit{}, events)
}

// Finish implements [runner.Journal].
func (j *journal) Finish(_ context.Context, events []runner.Event, next *snapshot.Snapshot) error {
	head, err := encodeHead(next, j.base)
	if err != nil {
		return storeError(err)
	}
	events = slices.Clone(events)
	events[len(events)-1] = withoutUnchanged(events[len(events)-1], newlyWaiting(j.base, next))
	last := Commit{Step: End, Head: head}
	if err := j.addEvents(&last, events); err != nil {
		return err
	}
	j.setWaiting(&last, next)
	if err := j.commit(last); err != nil {
		return err
	}
	j.host.recent.put(StoredName(j.host.scope.Tenant, next.Session), next)
	return nil
}

// reject ends a queued run that the runner has refused.
func (j *journal) reject(cause error, onEvent func(runner.Event)) (*runner.Result, error) {
	result := runner.Refused(cause)
	result.RunID = j.run
	result.Session = j.session
	result.Spec = j.spec
	result.Tenant = j.host.scope.Tenant
	e := runner.Event{Seq: 1, RunID: j.run, Time: time.Now().UTC(), Type: "run_failed", Path: []string{}, Data: result}
	if err := j.write(Commit{Step: End}, []runner.Event{e}); err != nil {
		return nil, err
	}
	if onEvent != nil {
		onEvent(e)
	}
	return result, result.Error
}

// write makes a commit with these events.
func (j *journal) write(c Commit, events []runner.Event) error {
	if err := j.addEvents(&c, events); err != nil {
		return err
	}
	return j.commit(c)
}

// addEvents puts events into a commit, with the files and the status that they bring.
func (j *journal) addEvents(c *Commit, events []runner.Event) (err error) {
	c.Events = make([]Record, len(events))
	for i, e := range events {
		j.note(e)
		switch data := e.Data.(type) {
		case *runner.ModelPostponed:
			c.Owner = j.postponeUntil(data.Until)
		case *runner.ToolFinished:
			j.attach(c, data.Files)
		case *runner.Result:
			j.attach(c, data.Files)
			c.Status = data.Status
			c.Usage = data.Usage
		}
		c.Events[i], err = encodeEvent(e, j.answer)
		if err != nil {
			return storeError(err)
		}
	}
	c.Mail = j.mail.take(c.Step == End)
	return nil
}

// attach adds the contents of exported files, so that any machine can serve them.
func (j *journal) attach(c *Commit, files []runner.File) {
	for _, file := range files {
		if digest, stored := j.files[file.Name]; stored && digest == file.SHA256 {
			continue
		}
		data, err := os.ReadFile(file.Path)
		if err != nil { // it has no copy here, as when an earlier owner stored it
			continue
		}
		if c.Files == nil {
			c.Files = map[string][]byte{}
		}
		if j.files == nil {
			j.files = map[string]string{}
		}
		c.Files[file.Name] = data
		j.files[file.Name] = file.SHA256
	}
}

// commit writes to the store under the run's fence.
func (j *journal) commit(c Commit) error {
	// A failed read of the mailbox counts as a failed commit: the run does not end for it,
	// and is left to be taken over.
	if err := j.mailbox.Load().failed(); err != nil && c.Step == End {
		return err
	}
	fence := j.fence.Load()
	c.Run = j.run
	c.Fence = int(fence)
	givesUp := c.Step != Keep
	if givesUp {
		// This commit raises the fence, so the store will refuse a renewal that is under
		// way. Clearing the fence first keeps that from counting as a lost lease.
		j.fence.Store(0)
	}
	replies, err := j.host.store.Write(j.ctx, c)
	if err != nil {
		if givesUp {
			j.fence.Store(fence)
		}
		return storeError(err)
	}
	j.applyReply(replies[0])
	if replies[0].Lost {
		return j.lost()
	}
	return nil
}

func (j *journal) lost() error {
	return conflict(ReasonHeld, "this process lost its lease on the run %s, and another has taken it over", j.run)
}

var _ optional.CancelReporter = (*journal)(nil)

// CancelledBy returns who has asked the store to cancel the run, if that is known. A cancel
// may reach the run by another way before a commit's reply does.
func (j *journal) CancelledBy() string {
	runs, _ := j.host.store.Runs(j.ctx, RunFilter{ID: j.run, OmitRequest: true}) // the run ends without it too
	if len(runs) == 0 {
		return ""
	}
	return runs[0].CancelledBy
}

// leave gives the run up, unless that was done. If the store fails, the lease runs out.
func (j *journal) leave(step Step) {
	if j.fence.Load() > 0 {
		_ = j.commit(Commit{Step: step})
	}
}

// postponeUntil returns the run's owner with a time before which no worker is to take the run.
// So any store keeps that time.
func (j *journal) postponeUntil(until time.Time) string {
	j.ownerMu.Lock()
	defer j.ownerMu.Unlock()
	if until.After(j.owner.ResumesAt) {
		j.owner.ResumesAt = until
	}
	return j.owner.String()
}

// recordGroup stores a process group, for whoever takes over to end.
func (j *journal) recordGroup(group proc.Group) {
	if group.Born == "" || j.fence.Load() == 0 {
		return
	}
	j.ownerMu.Lock()
	defer j.ownerMu.Unlock()
	ended := func(g proc.Group) bool { return proc.Born(g.PID) != g.Born }
	j.owner.Groups = slices.DeleteFunc(j.owner.Groups, ended)
	j.owner.Groups = append(j.owner.Groups, group)
	_ = j.commit(Commit{Owner: j.owner.String()}) // a store that fails will fail the call's result too
}

// applyReply acts on what the store says that others have done to the run.
func (j *journal) applyReply(reply Reply) {
	if j.fence.Load() == 0 {
		return
	}
	j.mailbox.Load().notify(reply.Posted)
	switch {
	case reply.Lost:
		j.stop(j.lost())
	case reply.Cancel:
		j.stop(context.Canceled)
	case len(reply.Steering) > 0:
		j.steering.update(reply.Steering)
	}
}
