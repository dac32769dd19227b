package session

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// As returns a host that acts for a principal. It shares all with h, and costs next to nothing
// to make.
//
// It sees only the principal's tenant and specs: whatever else there is, is [ErrNotFound] and
// in no list. It refuses each change for which the principal lacks the right, holds approvals
// to their calls' approvers, and records the principal's name. It does not ask for [CanRead],
// since every change reads too; whoever shows what was read has to.
//
// A tenant, or a list of specs, needs a store that is a [TenantStore]. A host with no store
// takes a tenant too.
func (h *Host) As(p Principal) (*Host, error) {
	if h.principal != nil {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "this host acts for %q already", h.principal.Name)
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	view, err := h.within(Scope{Tenant: p.Tenant, Specs: p.Specs})
	if err != nil {
		return nil, err
	}
	view.principal = &p
	return view, nil
}

// Principal returns whom the host acts for, which must not be changed, or nil.
func (h *Host) Principal() *Principal { return h.principal }

// within returns a host that sees one scope, and acts for the program itself.
func (h *Host) within(scope Scope) (*Host, error) {
	view := &Host{Lease: h.Lease, shared: h.shared, store: h.root.store, mailboxStore: h.root.mailboxStore, scope: scope}
	if scope.Tenant == "" && len(scope.Specs) == 0 {
		return view, nil
	}
	if h.root.store == nil && len(scope.Specs) == 0 { // nothing is kept, so there is nothing to keep apart
		return view, nil
	}
	store, ok := h.root.store.(TenantStore)
	if !ok {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "tenants, and principals with a list of specs, need a store that is a session.TenantStore")
	}
	scoped := &scopedStore{store: store, scope: scope}
	view.store = scoped
	view.mailboxStore = scoped
	return view, nil
}

// inTenant returns the host by which the sessions of a tenant go by their own names. That is h
// itself, unless h sees all tenants. The tenant is that of something that h has found.
func (h *Host) inTenant(tenant string) *Host {
	if tenant == h.scope.Tenant {
		return h
	}
	view, err := h.within(Scope{Tenant: tenant, Specs: h.scope.Specs})
	if err != nil { // the store has the tenant, so it is a wrapper that hides that it can
		return &Host{Lease: h.Lease, shared: h.shared}
	}
	view.principal = h.principal
	return view
}

// checkRights refuses a request that the principal may not make, as far as that shows without
// its session.
func (s *submission) checkRights() error {
	p := s.host.principal
	req := &s.req
	hasAnswers := !req.Answers.IsZero() || req.AnswerWith != nil
	switch {
	case p == nil:
		return nil
	case req.Snapshot != nil || req.File != "" || req.Fork != "":
		return p.Require(CanAdmin)
	case !hasAnswers || prompts(&req.Request):
		return p.Require(CanRun)
	}
	return p.requireAnyAnswer()
}

func (p *Principal) requireAnyAnswer() error {
	if p == nil || p.May(CanAnswer) || p.May(CanApprove) {
		return nil
	}
	return refusal(llm.CodeAuth, ReasonForbidden, "%q does not have the right %q or %q", p.Name, CanAnswer, CanApprove)
}

// checkRightToDrift refuses to allow drift where that would change what others have approved, or
// are about to.
func (s *submission) checkRightToDrift() error {
	p := s.host.principal
	if !s.req.AllowDrift || p == nil || p.Local || p.May(CanAdmin) {
		return nil
	}
	mayHoldApprovals := s.head != nil && (s.head.Undelivered > 0 || s.head.OpenRun != "")
	if mayHoldApprovals {
		return p.Require(CanAdmin)
	}
	staying := s.base.BackgroundCalls
	if !s.req.Abandon {
		staying = slices.Concat(s.base.Waiting(), staying)
	}
	for _, call := range staying {
		if takesApproval(&call) && p.CheckAnswer(&call, false) != nil {
			return refusal(llm.CodeAuth, ReasonForbidden, "%q may not allow drift while the call %s waits for someone else's approval", p.Name, call.ID)
		}
	}
	return nil
}

// checkAnswers refuses the answers that the principal may not give. The runner refuses those
// that are for no call.
func (s *submission) checkAnswers() error {
	p := s.host.principal
	if p == nil || p.Local {
		return nil
	}
	if s.req.Answers.IsZero() {
		return p.Require(CanRun)
	}
	for _, call := range slices.Concat(s.base.Waiting(), s.base.BackgroundCalls) {
		if err := s.host.checkAnswer(s.ctx, &call, s.req.Answers, s.base, s.head); err != nil {
			return err
		}
	}
	return nil
}

// checkAnswer returns an error unless the principal may give a call the answer, if any, that it
// has among answers. Saved need have no messages. The head is nil for a session that is not stored.
func (h *Host) checkAnswer(ctx context.Context, call *runner.DeferredCall, answers runner.Answers, saved *snapshot.Snapshot, head *Head) error {
	p := h.principal
	if p == nil || p.Local || answers.For(call.ID).IsZero() {
		return nil
	}
	approves := answers.Approvals[call.ID].Approved
	if err := p.CheckAnswer(call, approves); err != nil || !approves {
		return err
	}
	if err := checkHasSeenEdit(call, answers.Approvals[call.ID]); err != nil || len(call.Approvers) == 0 {
		return err
	}
	recent, err := h.recentParticipants(ctx, head)
	if err != nil {
		return storeError(err)
	}
	return p.checkIndependent(call, slices.Concat(saved.Participants, recent))
}

// checkHasSeenEdit has the approval of an edited call state its arguments. The call has kept its
// id, so a bare approval may be meant for what it was before.
func checkHasSeenEdit(call *runner.DeferredCall, approval runner.Approval) error {
	canBeEdited := call.Kind == snapshot.KindApproval && !call.AskedByTool && call.Resumed == nil
	if !canBeEdited || call.EditedArgs == nil || approval.Args != "" {
		return nil
	}
	return conflict(ReasonEdited, "another approver has changed the arguments of the call %s to %s; to approve those, give them as the approval's args",
		call.ID, text.Line(string(call.EditedArgs), 200))
}

// recentParticipants returns those who have prompted, steered or signalled, and whom a session's
// head does not know of yet: their messages wait, or the open run has taken them.
func (h *Host) recentParticipants(ctx context.Context, head *Head) ([]string, error) {
	if h.mailboxStore == nil || head == nil {
		return nil, nil
	}
	// The messages come first. One that is delivered meanwhile is then among the events.
	undelivered, err := h.mailboxStore.Messages(ctx, head.Session, 0)
	if err != nil {
		return nil, err
	}
	var names []string
	note := func(message []byte) {
		if fields := gjson.GetManyBytes(message, "kind", "by"); fields[0].Str != string(runner.MessageAnswer) {
			names = append(names, fields[1].Str)
		}
	}
	for _, m := range undelivered {
		note(m.Body)
	}
	filter := EventFilter{Type: "message_delivered", MaxBytes: pageBytes}
	for head.OpenRun != "" {
		records, err := h.selectEvents(ctx, head.OpenRun, filter)
		if err != nil || len(records) == 0 {
			return names, err
		}
		for _, record := range records {
			note(record.Data)
			filter.After = record.Seq
		}
	}
	return names, nil
}
