package postgres

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/compose/compose/session"
	"github.com/compose/compose/session/internal/sqlstore"
)

// Write implements [session.Store]. Commits that are given together share a transaction, unless
// all of them only renew leases. Each renewal is then made independently, so that one run's lock
// cannot hold up the others.
func (s *Store) Write(ctx context.Context, commits ...session.Commit) ([]session.Reply, error) {
	if len(commits) == 1 {
		reply, err := s.commit(ctx, commits[0])
		if err != nil {
			return nil, err
		}
		return []session.Reply{reply}, nil
	}
	if slices.ContainsFunc(commits, isMoreThanRenewal) {
		return s.store.Write(ctx, commits...)
	}

	replies := make([]session.Reply, len(commits))
	errs := make([]error, len(commits))
	var renewals sync.WaitGroup
	for i, c := range commits {
		renewals.Go(func() { replies[i], errs[i] = s.commit(ctx, c) })
	}
	renewals.Wait()
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return replies, nil
}

func isMoreThanRenewal(c session.Commit) bool {
	return c.Step != session.Keep || c.Owner != "" || c.File != "" || len(c.Events) > 0 || !isPlain(&c)
}

// commit makes one commit. It first offers it to a joint statement, and gives it a transaction
// of its own if that has not made it.
func (s *Store) commit(ctx context.Context, c session.Commit) (session.Reply, error) {
	var tried outcome
	write := &commitWrite{Commit: c}
	if joint := s.jointFor(&c); joint != nil {
		tried = joint.try(ctx, write)
	}
	if tried.isMade {
		return write.reply, nil
	}

	alone := s.renewals
	if isMoreThanRenewal(c) {
		alone = s.store
	}
	replies, err := alone.Write(ctx, c)
	if tried.doubt != nil && (err != nil || replies[0].Lost) {
		// The joint statement may have made the commit, and that would explain this refusal.
		return session.Reply{}, tried.doubt
	}
	if err != nil {
		return session.Reply{}, err
	}
	return replies[0], nil
}

// jointFor returns the joint that can make a commit, or nil.
func (s *Store) jointFor(c *session.Commit) *joint[*commitWrite] {
	switch {
	case !isPlain(c):
		return nil
	case c.Step == session.Keep || c.Step == session.TakeOver:
		return s.appends
	case c.Step == session.End && c.Head != nil && len(c.Head.Waiting) == 0:
		return s.ends
	}
	return nil
}

// isPlain reports whether a commit is small, and has no files and no change of the mailbox.
func isPlain(c *session.Commit) bool {
	size := headSize(c.Head)
	for _, e := range c.Events {
		size += len(e.Data)
	}
	return size <= maxPlainBytes && len(c.Files) == 0 && sqlstore.IsEmptyMail(&c.Mail)
}
