package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/snapshot"
)

// ReasonModelChoice is the reason of a [CodeSpecDrift] for a run that began with a
// model swapped in, and would go on with the spec's own.
const ReasonModelChoice = "model_choice"

// drift is how a session and today's spec differ. A session goes on over the
// changes, with a warning. The losses refuse a request that does not allow them.
type drift struct{ changes, losses []string }

func (d *drift) lose(format string, args ...any) {
	d.losses = append(d.losses, fmt.Sprintf(format, args...))
}

func specOf(plan *compositor.Plan) snapshot.Spec {
	limits, _ := json.Marshal(plan.Spec.Limits) // plain values always encode
	return snapshot.Spec{Name: plan.Spec.Name, LimitsDigest: hash(6, limits), ModelChoice: plan.Spec.ModelChoice}
}

// compareSpec finds the drift that is known before any layer is entered.
func (r *run) compareSpec() error {
	d := &r.drift
	was := r.base.Spec
	r.spec = specOf(r.root.plan)
	if was.Name != "" && was.Name != r.spec.Name {
		d.changes = append(d.changes, fmt.Sprintf("the spec is %q in place of %q, whose conversation it sees", r.spec.Name, was.Name))
	}
	if err := d.rebase(r.root.state, r.root.plan); err != nil {
		return err
	}
	r.root.eachCall(nil, func(_ []string, c *call) {
		r.dismisses = r.dismisses || r.stakeIn(c) == dismissed
	})
	if err := r.compareDeclaredCalls(d, r.root.state, r.root.plan); err != nil {
		return err
	}
	if was.LimitsDigest != "" && was.LimitsDigest != r.spec.LimitsDigest {
		d.changes = append(d.changes, "the limits changed")
	}
	choice := r.modelUnderWay()
	if choice == "" || r.spec.ModelChoice != "" {
		return r.refuseDrift(d)
	}
	d.lose("the unfinished run has the model %q in place of the spec's own", choice)
	if r.req.AllowDrift {
		return nil
	}
	refusal := d.refusal()
	refusal.Reason = ReasonModelChoice
	return refusal
}

// modelUnderWay returns the choice of model of the run that the request carries on.
func (r *run) modelUnderWay() string {
	if r.recovered != nil {
		return r.recovered.ModelChoice
	}
	if r.unfinished() && !r.req.prompting() {
		return r.base.Spec.ModelChoice
	}
	return ""
}

// refuseDrift returns the error for losses that the request does not allow. A run
// that began by allowing them is recovered over them too, but its approvals are
// not: the spec may have changed once more. See approvalCovers.
func (r *run) refuseDrift(d *drift) error {
	if len(d.losses) == 0 || r.req.AllowDrift || r.recovered != nil && r.recovered.AllowDrift {
		return nil
	}
	return d.refusal()
}

func (d *drift) refusal() *Error {
	return Errorf(CodeSpecDrift, "the spec no longer fits this session: %s; restore it, or allow the drift (--allow-drift; over HTTP, allow_drift)", strings.Join(d.losses, "; "))
}

// rebase makes the state's layer records those of the plan, carrying over each
// saved state that still fits. It fails on a state that never could.
func (d *drift) rebase(s *state, plan *compositor.Plan) error {
	today := make([]snapshot.Layer, len(plan.Layers))
	for i, l := range plan.Layers {
		today[i] = snapshot.Layer{Name: l.Name, Type: l.Type.Name, Digest: l.Digest, Lifecycle: snapshot.LayerSuspended, StateVersion: l.Type.StateVersion}
	}
	changes, losses := compareLayers(s.records, today)
	d.changes, d.losses = append(d.changes, changes...), append(d.losses, losses...)
	for _, saved := range s.records {
		if saved.Lifecycle == snapshot.LayerClosed {
			return Errorf(CodeInvalidSnapshot, "this session is over: on_exit deleted its layer %q", saved.Name)
		}
	}
	for i, l := range plan.Layers {
		saved := s.layer(l.Name)
		if saved == nil || saved.Type != l.Type.Name {
			continue
		}
		if err := l.CheckState(stateOf(saved)); errors.Is(err, compositor.ErrDrift) {
			d.losses = append(d.losses, err.Error())
		} else if err != nil {
			return Errorf(CodeInvalidSnapshot, "the snapshot cannot be used: %w", err)
		} else if saved.HoldsState() {
			today[i].StateVersion, today[i].State = saved.StateVersion, saved.State
		}
	}
	s.records = today
	return nil
}

// compareLayers compares the layers that a snapshot saved with those of today's spec.
func compareLayers(saved, today []snapshot.Layer) (changes, losses []string) {
	if len(saved) == 0 {
		return nil, nil
	}
	position := make(map[string]int, len(today))
	for i, l := range today {
		position[l.Name] = i
	}
	previous, reordered := -1, false
	for _, old := range saved {
		i, kept := position[old.Name]
		delete(position, old.Name)
		var gone string
		switch {
		case !kept:
			gone = fmt.Sprintf("the layer %q was removed", old.Name)
		case today[i].Type != old.Type:
			gone = fmt.Sprintf("the layer %q had the type %s and now has %s", old.Name, old.Type, today[i].Type)
		case today[i].Digest != old.Digest:
			changes = append(changes, fmt.Sprintf("the layer %q changed", old.Name))
		}
		if gone != "" && old.HoldsState() {
			losses = append(losses, gone+", and it holds state")
		} else if gone != "" {
			changes = append(changes, gone)
		}
		if kept {
			previous, reordered = i, reordered || i < previous
		}
	}
	for _, l := range today {
		if _, added := position[l.Name]; added {
			changes = append(changes, fmt.Sprintf("the layer %q is new", l.Name))
		}
	}
	if reordered {
		changes = append(changes, "the layers are in another order")
	}
	return changes, losses
}

func stateOf(saved *snapshot.Layer) compositor.State {
	if !saved.HoldsState() {
		return compositor.State{Version: saved.StateVersion}
	}
	return compositor.State{Version: saved.StateVersion, Data: saved.State}
}
