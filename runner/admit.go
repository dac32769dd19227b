package runner

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// MaxMessageSize bounds, in bytes, a prompt together with its attachments.
const MaxMessageSize = 32 << 20

// Validate returns the error with which [Run] would refuse a request, as far as
// that is known without entering a layer. It has no side effect.
func Validate(plan *compositor.Plan, req Request) error {
	_, _, err := admit(context.Background(), func(error) {}, plan, req)
	return err
}

// An opening is the events that a run begins with.
type opening struct {
	first    EventData
	closures []closure
}

// admit checks a request, with no side effect, and prepares its run.
func admit(ctx context.Context, stop context.CancelCauseFunc, plan *compositor.Plan, req Request) (*run, opening, error) {
	r := &run{req: req, base: req.Snapshot, secrets: secret.Set(plan.Secrets)}
	if r.base == nil {
		r.base = snapshot.Start(ids.New("s-"))
	}
	if err := r.base.Validate(); err != nil {
		return nil, opening{}, Errorf(CodeInvalidSnapshot, "%w", err)
	}
	r.root = &conversation{run: r, plan: plan, state: restore(&r.base.Conversation, r.base.Deferred)}
	r.root.overflowed = r.base.Overflowed
	r.root.adaptations = slices.Clip(r.base.Adaptations)
	r.log = log{
		runID: req.RunID, state: r.root.state, journal: req.Journal, onEvent: req.OnEvent,
		ctx: context.WithoutCancel(ctx), stop: stop,
	}
	err := r.replay(req.Recover)
	if r.runID == "" {
		r.runID = ids.New("r-")
	}
	if err == nil {
		err = r.compareSpec()
	}
	start := opening{first: &RunRecovered{}}
	if err == nil && len(req.Recover) == 0 {
		start, err = r.opening()
	}
	if err != nil {
		return nil, opening{}, r.redactError(err)
	}
	return r, start, nil
}

// replay folds the events of an interrupted run over its snapshot.
func (r *run) replay(events []Event) error {
	var since time.Time
	for i, e := range events {
		started, isStart := e.Data.(*RunStarted)
		if e.Seq != i+1 || e.Data == nil || e.Terminal() || isStart != (i == 0) {
			return Errorf(CodeInvalidSnapshot, "the run cannot be recovered: its event %d is out of place", i+1)
		}
		if err := r.root.apply(e.Path, e.Data); err != nil {
			return Errorf(CodeInvalidSnapshot, "the run cannot be recovered: it has %w", err)
		}
		if _, wasDead := e.Data.(*RunRecovered); isStart {
			r.req.AllowDrift = r.req.AllowDrift || started.AllowDrift
		} else if !wasDead {
			r.spent += max(e.Time.Sub(since), 0)
		}
		r.runID, r.seq, since = e.RunID, e.Seq, e.Time
	}
	return nil
}

func specOf(plan *compositor.Plan) snapshot.Spec {
	limits, _ := json.Marshal(plan.Spec.Limits) // plain values always encode
	return snapshot.Spec{Name: plan.Spec.Name, LimitsDigest: hash(6, limits)}
}

func (r *run) compareSpec() error {
	if err := r.drift.rebase(r.root.state, r.root.plan); err != nil {
		return err
	}
	if was := r.base.Spec.LimitsDigest; was != "" && was != specOf(r.root.plan).LimitsDigest {
		r.drift.changes = append(r.drift.changes, "the limits changed")
	}
	return r.drift.refuse(r.req.AllowDrift)
}

// opening works out what a request asks for: a prompt, or a resume.
func (r *run) opening() (opening, error) {
	req, plan := r.req, r.root.plan
	unfinished := r.base.Status != Succeeded && r.base.Status != snapshot.New && len(r.base.Messages) > 0
	prompting := req.Mode == ModePrompt || req.Prompt != "" || len(req.Attachments) > 0 || req.Abandon
	resuming := req.Mode == ModeResume || !req.Answers.IsZero() || unfinished && !prompting
	switch {
	case prompting && resuming:
		return opening{}, Errorf(CodeInvalidRequest, "a request has either a prompt or answers; resume first, then prompt")
	case resuming && !unfinished:
		return opening{}, Errorf(CodeInvalidRequest, "there is nothing to resume: the session's status is %s; give it a prompt", r.base.Status)
	}
	inputs, err := r.bindInputs()
	if err != nil {
		return opening{}, err
	}
	r.root.inputs = inputs // the layers are entered with them, before the event is recorded
	started := &RunStarted{
		Session: r.base.Session, Spec: plan.Spec.Name, Revision: r.base.Revision,
		Inputs: inputs, Context: map[string]any{}, Answers: r.redactAnswers(req.Answers), AllowDrift: req.AllowDrift,
	}
	for _, labeler := range declared[Labeler](plan) {
		for key, value := range labeler.Labels(inputs) {
			started.Context[key] = r.redactValue(value)
		}
	}
	closures, err := r.answer(req.Answers)
	if err != nil || resuming {
		return opening{started, closures}, err
	}
	if closures, err = r.abandon(closures, req.Abandon); err == nil {
		started.Prompt, started.Attachments, err = r.message()
	}
	return opening{started, closures}, err
}

// bindInputs returns the session's inputs, with those that the spec has gained.
func (r *run) bindInputs() (map[string]any, error) {
	declared, given := r.root.plan.Inputs, map[string]any{}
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
		if was, ok := r.base.Inputs[name]; ok && schema.Text(was) != schema.Text(inputs[name]) {
			return nil, Errorf(CodeInvalidRequest, "the input %q was bound to %s when the session started, and stays", name, text.Line(schema.Text(was), 80))
		}
		if value := schema.Text(inputs[name]); r.secrets.Redact(value) != value { // a masked one would reach the tools
			return nil, Errorf(CodeInvalidRequest, "the input %q holds one of the spec's secrets, and inputs are stored; read it from the environment instead", name)
		}
	}
	return inputs, nil
}

func (r *run) message() (string, []llm.Attachment, error) {
	prompt := r.req.Prompt
	if prompt == "" {
		_, prompt = prompts(declared[Instructor](r.root.plan), r.root.inputs)
	}
	if strings.TrimSpace(prompt) == "" {
		return "", nil, Errorf(CodeInvalidRequest, `the user's message is blank; give a prompt, or "user" in a prompt layer`)
	}
	size, attachments := len(prompt), slices.Clone(r.req.Attachments)
	for _, a := range attachments {
		if size += len(a.Data); a.MediaType == "" {
			return "", nil, Errorf(CodeInvalidRequest, "the attachment %q has no media type", a.Name)
		}
	}
	if size > MaxMessageSize {
		return "", nil, Errorf(CodeInvalidRequest, "the prompt and its attachments are larger than %d MiB", MaxMessageSize>>20)
	}
	return r.clean(prompt), r.redactAttachments(attachments), nil
}

// begin records the opening.
func (r *run) begin(start opening) {
	r.open(start.first)
	if differences := slices.Concat(r.drift.changes, r.drift.losses); len(differences) > 0 && len(r.req.Recover) == 0 {
		r.root.warn("since the last run, " + strings.Join(differences, "; "))
	}
	for _, c := range start.closures {
		r.record(c.path, c.result)
	}
}
