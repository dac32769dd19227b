package runner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/snapshot"
)

// MaxMessageSize bounds, in bytes, a prompt together with its attachments.
const MaxMessageSize = 32 << 20

// Validate returns the error with which [Run] would refuse a request, as far as
// that is known without entering a layer. It has no side effect.
func Validate(plan *compositor.Plan, req Request) error {
	if req.Mode == ModeCancel { // a cancel calls no model or tool, and is checked only when it runs
		return nil
	}
	r, _, err := admit(context.Background(), func(error) {}, plan, req)
	if err == nil {
		req.cache().put(r.cached)
	}
	// Run does not refuse such a request: it closes the calls, and goes no further.
	if _, ok := errors.AsType[closesOnly](err); ok {
		return nil
	}
	return err
}

// An opening is the events that a run begins with. They are worked out while the request is
// checked, and recorded only once nothing can refuse it any more.
type opening struct {
	first    EventData // a *RunStarted or a *RunRecovered
	warnings []string
	ended    []endedWait // the waiting calls that the request ends
	blocked  *block      // if a screen has kept out what the request brought
}

// admit checks a request and prepares its run. It records no event and enters no layer, so a
// refused request leaves the session as it was. If it refuses one, it puts back what the run has
// taken from the cache. Secrets are masked in its errors.
func admit(ctx context.Context, stop context.CancelCauseFunc, plan *compositor.Plan, req Request) (*run, opening, error) {
	r, err := newRun(ctx, stop, plan, req)
	if err != nil {
		return nil, opening{}, err
	}
	start, err := r.check()
	if err == nil {
		err = r.checkMemoryKey()
	}
	if err != nil {
		req.cache().put(r.cached)
	}
	if err != nil && AsError(err).Code == CodeSpecDrift && r.onlyCloses() {
		return nil, opening{}, closesOnly{r.redactError(err)}
	}
	if err != nil {
		return nil, opening{}, r.redactError(err)
	}
	return r, start, nil
}

// newRun restores the state that a request starts from: its snapshot, and the
// events so far if it recovers a run.
func newRun(ctx context.Context, stop context.CancelCauseFunc, plan *compositor.Plan, req Request) (*run, error) {
	r := &run{req: req, base: req.Snapshot, isWake: req.Mode == ModeWake, stopped: ctx.Done()}
	r.secrets.Fixed = secretsOf(plan, &req)
	r.arrived = req.Hosting.Arrived
	if r.arrived.IsZero() {
		r.arrived = r.now()
	}
	if r.base == nil {
		r.base = snapshot.Start(ids.New("s-"))
	}
	restored := r.restoreCached(plan)
	if restored == nil {
		if err := r.base.Validate(); err != nil {
			return nil, Errorf(CodeInvalidSnapshot, "%w", err)
		}
		restored = restoreSession(r.base)
	}
	if r.base.Status == Failed || r.base.Status == Cancelled {
		restored.eachCall(nil, func(_ []string, c *openCall) { c.followsEarlyEnd = true })
	}
	r.root = &conversation{run: r, plan: plan, limits: limitsFor(plan), driver: driverOf(plan), state: restored}
	if r.cached != nil {
		r.root.walk = r.cached.walk
		r.root.cache = r.cached.model
	}
	r.log = log{
		runID: req.RunID, state: r.root.state, journal: req.Journal, onEvent: req.OnEvent,
		ctx: context.WithoutCancel(ctx), stop: stop,
	}
	if len(req.Recover) > 0 {
		first, err := r.root.fold(req.Recover)
		if err != nil {
			return nil, r.redactError(Errorf(CodeInvalidSnapshot, "the run cannot be recovered: %w", err))
		}
		r.recovered = first
		r.arrived = req.Recover[0].Time
		r.runID = req.Recover[0].RunID
		r.seq = len(req.Recover)
	}
	if r.runID == "" {
		r.runID = ids.New("r-")
	}
	r.clocksStopped = r.arrived
	return r, r.openMail()
}

// check compares the request with the session and the plan, and returns the opening. It also
// fills in the main conversation's setup. The layers are entered before the opening is recorded,
// so they cannot yet take their inputs and saved states from the conversation's state.
func (r *run) check() (opening, error) {
	if err := r.checkScreensAndSecrets(); err != nil {
		return opening{}, err
	}
	r.openWithMailedPrompt()
	info, err := r.compareSpec()
	if err != nil {
		return opening{}, err
	}
	r.root.setup.records = recordsUnder(info.Layers, r.root.records)
	if r.recovered == nil {
		return r.opening(info)
	}
	// A recovered run keeps the inputs, tools and limits that it first started with.
	r.root.setup.inputs = r.withCaller(r.root.plan, r.root.inputs)
	r.root.setup.onlyTools = r.root.onlyTools
	if _, err := r.checkDriver(); err != nil {
		return opening{}, err
	}
	if err := r.checkSafeguards(); err != nil {
		return opening{}, err
	}
	return opening{first: &RunRecovered{Plan: info}}, r.overrideLimits(r.recovered.Limits)
}

// prompting reports whether the request asks for a new prompt.
func (req *Request) prompting() bool {
	return req.Mode == ModePrompt || req.Prompt != "" || len(req.Attachments) > 0 || req.Abandon
}

// unfinished reports whether the session has a run to resume.
func (r *run) unfinished() bool {
	hasBegun := len(r.base.Messages) > 0 || r.base.Flow != nil
	return r.base.Status != Succeeded && r.base.Status != snapshot.New && hasBegun && !r.base.NothingToResume
}

// opening works out whether a request brings a new prompt or resumes the session's unfinished
// run, checks it accordingly, and returns the events that the run begins with. A request that
// has neither a prompt nor answers resumes if there is something to resume.
func (r *run) opening(info *PlanInfo) (opening, error) {
	req := &r.req
	sendsNoPrompt := req.Mode == ModeResume || req.Mode == ModeWake || req.Mode == ModeCompact
	resuming := sendsNoPrompt || !req.Answers.IsZero() || r.unfinished() && !req.prompting()
	switch {
	case resuming && req.prompting():
		return opening{}, Errorf(CodeInvalidRequest, "a request has either a prompt or answers; resume first, then prompt")
	case !resuming && !req.prompting() && r.root.driver != nil && r.base.Status == Succeeded:
		// It may be a resume that comes late, or twice.
		return opening{}, Errorf(CodeInvalidRequest, "there is nothing to resume: the session's flow has succeeded; to run it again, give it a prompt")
	case !resuming && !req.prompting() && r.root.driver != nil && r.base.Revision > 0:
		// It may be meant to retry a run whose prompt was blocked, and must not start the flow without that.
		return opening{}, Errorf(CodeInvalidRequest, "there is nothing to resume: the session has no unfinished flow; to start one, give it a prompt")
	}
	if resuming {
		if err := r.checkResumable(); err != nil {
			return opening{}, err
		}
	}
	if err := r.checkHistory(); err != nil {
		return opening{}, Errorf(CodeInvalidRequest, "%w", err)
	}
	inputs, err := r.bindInputs()
	if err != nil {
		return opening{}, err
	}
	if err := r.overrideLimits(req.Limits); err != nil {
		return opening{}, err
	}
	started := r.runStarted(inputs)
	started.Plan = info
	r.root.setup.inputs = r.withCaller(r.root.plan, inputs)
	r.root.setup.onlyTools = started.Tools

	start := opening{first: started}
	start.ended, start.warnings, err = r.answer(req.Answers)
	if err != nil {
		return opening{}, err
	}
	if resuming {
		started.ByExpiry = r.startsByTime(len(start.ended))
		start.warnings = append(start.warnings, r.lostSafeguards()...)
		return start, r.resumeDriver(started)
	}
	start.ended, err = r.abandon(start.ended, req.Abandon)
	if err != nil {
		return opening{}, err
	}
	message, err := r.message()
	started.StartsFlow = r.root.driver != nil
	started.Prompt = message.Prompt
	started.Attachments = message.Attachments
	start.warnings = append(start.warnings, message.Hosting.Warnings...)
	return start, err
}

// runStarted returns the run's first event. The caller adds the prompt and the plan.
func (r *run) runStarted(inputs map[string]any) *RunStarted {
	plan := r.root.plan
	started := &RunStarted{
		Session:     r.base.Session,
		Spec:        plan.Spec.Name,
		Revision:    r.base.Revision,
		Woken:       r.isWake,
		CompactOnly: r.req.Mode == ModeCompact,
		By:          r.req.By,
		Tenant:      r.req.Tenant,
		Inputs:      inputs,
		Context:     map[string]any{},
		Answers:     maskAnswers(plan, r.secrets.Now(), r.req.Answers),
		AllowDrift:  r.req.AllowDrift,
		Limits:      r.req.Limits,
		Tools:       r.req.Tools,
		NeedsFields: r.req.safeguards(),
	}
	// The event says where the earlier messages are, so that the session can be replayed from
	// its events. It names the previous run, or holds the messages itself if there was none.
	if n := len(r.base.Lineage); n > 0 {
		started.AfterRunID = r.base.Lineage[n-1]
		started.SnapshotDigest = r.req.Hosting.SnapshotDigest
	} else if len(r.req.History) > 0 {
		started.History = maskHistory(plan, r.secrets.Now(), r.req.History)
	} else {
		started.History = r.base.Messages
	}
	if started.Tools == nil && !r.req.prompting() {
		started.Tools = r.base.Tools
	}
	maps.Copy(started.Context, r.req.Hosting.ContextValues)
	for _, labeler := range declared[Labeler](plan) {
		for key, value := range labeler.Labels(r.withCaller(plan, inputs)) {
			started.Context[key] = maskValue(plan, r.secrets.Now(), value)
		}
	}
	return started
}

// bindInputs returns the run's inputs: those that the session has, and the request's. An input
// keeps its first value for the whole session, so a request may repeat one or give one that the
// spec has gained, but cannot change one.
func (r *run) bindInputs() (map[string]any, error) {
	declared := r.root.plan.Inputs
	given := map[string]any{}
	for _, name := range declared.Names() {
		if value, ok := r.base.Inputs[name]; ok {
			given[name] = value
		}
	}
	maps.Copy(given, r.req.Inputs)
	inputs, err := declared.Bind(given)
	if err != nil {
		return nil, Errorf(CodeInvalidRequest, "%w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(r.req.Inputs)) {
		value := schema.Text(inputs[name])
		if was, ok := r.base.Inputs[name]; ok && schema.Text(was) != value {
			return nil, Errorf(CodeInvalidRequest, "the input %q was bound to %s when the session started, and stays", name, text.Line(schema.Text(was), 80))
		}
		if r.secrets.Redact(value) != value { // a masked one would reach the tools
			return nil, Errorf(CodeInvalidRequest, "the input %q holds one of the spec's secrets, and inputs are stored; read it from the environment instead", name)
		}
	}
	return inputs, nil
}

// message returns the user's message, checked and with secrets masked. If the request has no
// prompt, the layers' instructions give it. Only Prompt, Attachments and the warnings of the
// result are of use.
func (r *run) message() (Request, error) {
	prompt := r.req.Prompt
	if prompt == "" {
		_, prompt = prompts(declared[Instructor](r.root.plan), r.root.setup.inputs)
	}
	if strings.TrimSpace(prompt) == "" && r.root.driver == nil {
		return Request{}, Errorf(CodeInvalidRequest, `the user's message is blank; give a prompt, or "user" in a prompt layer`)
	}
	if err := checkPromptSize(prompt, r.req.Attachments); err != nil {
		return Request{}, Errorf(CodeInvalidRequest, "%w", err)
	}
	return maskMessage(r.root.plan, r.secrets.Now(), Request{Prompt: prompt, Attachments: r.req.Attachments}), nil
}

// recordOpening records the first event, the warnings, and the calls that the request closes.
func (r *run) recordOpening(start opening) {
	warnings := slices.Concat(start.warnings, r.req.Hosting.Warnings)
	if started, isNew := start.first.(*RunStarted); isNew {
		if differences := slices.Concat(r.drift.changes, r.drift.losses); len(differences) > 0 {
			warnings = append(warnings, "since the last run, "+summarize(differences))
		}
		if started.Prompt != "" && r.root.refused && r.root.answeredMessages() < len(r.root.messages) {
			warnings = append(warnings, "the last message was refused, so this prompt takes its place")
		}
	}
	started, isNew := start.first.(*RunStarted)
	abandonsFlow := isNew && r.root.flow != nil && (started.StartsFlow || started.Prompt != "")
	r.open(start.first)
	// If the prompt came from the mailbox, it is removed from there together with the run's
	// start.
	if r.opensWith != nil && start.blocked != nil {
		r.drop(r.opensWith, "it was "+start.blocked.Error())
	} else if r.opensWith != nil {
		r.take(r.opensWith, r.opensWith.delivered(""), nil)
	}
	// Signals that were sent to the old flow must not reach the new one.
	if abandonsFlow {
		r.dropSignals(func(m *Message) bool { return !m.Arrived.After(r.arrived) }, flowHasEnded)
	}
	for _, message := range warnings {
		r.root.warn(message)
	}
	for _, c := range start.ended {
		r.record(c.path, c.end)
	}
}
