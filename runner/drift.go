package runner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/snapshot"
)

// ReasonModelChoice is the reason of a [CodeSpecDrift] for a run that began with a
// model swapped in, and would go on with the spec's own.
const ReasonModelChoice = "model_choice"

// drift is how a session and today's spec differ. A session goes on over the
// changes, with a warning. The losses refuse a request that does not allow them.
type drift struct {
	changes, losses []string
	edited          map[*compositor.Layer]bool // the layers whose config is not known to be as it was
}

func (d *drift) change(format string, args ...any) {
	d.changes = append(d.changes, fmt.Sprintf(format, args...))
}

func (d *drift) lose(format string, args ...any) {
	d.losses = append(d.losses, fmt.Sprintf(format, args...))
}

// compareSpec finds the drift that is known before any layer is entered, and
// returns what the state is to take from today's plan. It changes no state.
func (r *run) compareSpec() (*PlanInfo, error) {
	d := &r.drift
	plan := r.root.plan
	was := r.root.spec
	if was.Name != "" && was.Name != plan.Spec.Name {
		d.change("the spec is %q in place of %q, whose conversation it sees", plan.Spec.Name, was.Name)
	}
	layers, err := d.compareLayers(r.root.records, plan)
	if err != nil {
		return nil, err
	}
	r.root.eachCall(nil, func(_ []string, c *openCall) {
		r.dismisses = r.dismisses || r.treatmentOf(c) == closed
	})
	if err := r.compareDeclaredCalls(d, r.root.state, plan); err != nil {
		return nil, err
	}
	if r.recovered != nil || !r.req.prompting() {
		d.compareFlow(r.root.state, plan)
	}
	info := r.planInfo(layers)
	if was.LimitsDigest != "" && info.LimitsDigest != "" {
		d.change("the limits changed")
	}

	carriesOn := r.recovered != nil || (r.unfinished() || len(r.base.BackgroundCalls) > 0) && !r.req.prompting()
	if !carriesOn || was.ModelChoice == "" || info.ModelChoice != "" {
		return info, r.refuseDrift(d)
	}
	d.lose("the unfinished run has the model %q in place of the spec's own", was.ModelChoice)
	if r.req.AllowDrift {
		return info, nil
	}
	refusal := d.refusal()
	refusal.Reason = ReasonModelChoice
	return nil, refusal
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
	return Errorf(CodeSpecDrift, "the spec no longer fits this session: %s; restore it, or allow the drift", summarize(d.losses))
}

// maxDifferences is how many a message lists. A wide flow may have one for each item.
const maxDifferences = 20

// summarize joins differences, each once.
func summarize(differences []string) string {
	var distinct []string
	for _, difference := range differences {
		if slices.Contains(distinct, difference) {
			continue
		}
		if len(distinct) == maxDifferences {
			return strings.Join(distinct, "; ") + "; and more"
		}
		distinct = append(distinct, difference)
	}
	return strings.Join(distinct, "; ")
}

// compareLayers compares a conversation's saved layers with a plan's. It returns
// the plan's, or nil if the records need no change. It fails on a saved state
// that no plan could take.
func (d *drift) compareLayers(saved []snapshot.Layer, plan *compositor.Plan) ([]LayerInfo, error) {
	for _, record := range saved {
		if record.Lifecycle == snapshot.LayerClosed {
			return nil, Errorf(CodeInvalidSnapshot, "this session is over: on_exit deleted its layer %q", record.Name)
		}
	}
	today := make([]LayerInfo, len(plan.Layers))
	for i, layer := range plan.Layers {
		today[i] = LayerInfo{Name: layer.Name, Type: layer.Type.Name, Digest: layer.Digest, Version: layer.Type.StateVersion}
	}
	if len(saved) > 0 {
		d.describeLayers(saved, today)
	}
	for i, layer := range plan.Layers {
		record := findRecord(saved, layer.Name)
		if record == nil || record.Digest != layer.Digest {
			d.edited = with(d.edited, layer, true)
		}
		if record == nil || record.Type != layer.Type.Name {
			continue
		}
		err := layer.CheckState(stateOf(record))
		if errors.Is(err, compositor.ErrDrift) {
			d.lose("%v", err)
			today[i].Reset = true
		} else if err != nil {
			return nil, Errorf(CodeInvalidSnapshot, "the snapshot cannot be used: %w", err)
		}
	}
	if slices.EqualFunc(saved, today, isRecordOf) {
		return nil, nil
	}
	return today, nil
}

func isRecordOf(record snapshot.Layer, layer LayerInfo) bool {
	sameVersion := record.StateVersion == layer.Version || record.HoldsState()
	return record.Name == layer.Name && record.Type == layer.Type && record.Digest == layer.Digest && sameVersion && !layer.Reset
}

// describeLayers notes each layer that is gone, changed, new or moved.
func (d *drift) describeLayers(saved []snapshot.Layer, today []LayerInfo) {
	unmatched := make(map[string]int, len(today)) // positions, by name
	for i, layer := range today {
		unmatched[layer.Name] = i
	}
	var kept []int // the positions of the saved layers today
	for _, old := range saved {
		i, exists := unmatched[old.Name]
		if !exists {
			d.layerGone(old, fmt.Sprintf("the layer %q was removed", old.Name))
			continue
		}
		delete(unmatched, old.Name)
		kept = append(kept, i)
		if today[i].Type != old.Type {
			d.layerGone(old, fmt.Sprintf("the layer %q had the type %s and now has %s", old.Name, old.Type, today[i].Type))
		} else if today[i].Digest != old.Digest && !isGuessed(old) {
			d.change("the layer %q changed", old.Name)
		}
	}
	if slices.ContainsFunc(saved, isGuessed) { // which other layers there were is not known
		return
	}
	for _, layer := range today {
		if _, added := unmatched[layer.Name]; added {
			d.change("the layer %q is new", layer.Name)
		}
	}
	if !slices.IsSorted(kept) {
		d.change("the layers are in another order")
	}
}

// isGuessed reports whether a record was rebuilt from events that did not list the layers.
func isGuessed(record snapshot.Layer) bool { return record.Digest == "" }

func (d *drift) layerGone(old snapshot.Layer, how string) {
	if old.HoldsState() {
		d.lose("%s, and it holds state", how)
	} else {
		d.change("%s", how)
	}
}

func stateOf(saved *snapshot.Layer) compositor.State {
	if !saved.HoldsState() {
		return compositor.State{Version: saved.StateVersion}
	}
	return compositor.State{Version: saved.StateVersion, Data: saved.State}
}
