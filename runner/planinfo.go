package runner

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/snapshot"
)

// A PlanInfo is what a conversation's state takes from its plan. It is part of the
// event with which the conversation starts or goes on, so that the state follows
// from the events alone.
type PlanInfo struct {
	// These three are empty if they are as the session had them.
	Name         string      `json:"name,omitempty"`
	LimitsDigest string      `json:"limits_digest,omitempty"`
	Layers       []LayerInfo `json:"layers,omitempty"`

	// ModelChoice is the model that was swapped in for the spec's own, if one was.
	ModelChoice string `json:"model_choice,omitempty"`
	// Screened says that answers to waiting calls have to pass a screen.
	Screened bool `json:"screened,omitempty"`

	// What a run that succeeds destroys: the state of these layers, and the transcript.
	DeletesLayers   []string `json:"deletes_layers,omitempty"`
	DropsTranscript bool     `json:"drops_transcript,omitempty"`
}

// A LayerInfo is one layer of a plan.
type LayerInfo struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Digest  string `json:"digest"`
	Version int    `json:"state_version,omitempty"`
	// Reset says that the layer's saved state no longer fits, and is dropped.
	Reset bool `json:"reset,omitempty"`
}

func limitsDigest(plan *compositor.Plan) string {
	limits, _ := json.Marshal(plan.Spec.Limits) // plain values always encode
	return hash(6, limits)
}

// planInfo describes the main conversation's plan, given its layers as
// compareLayers returns them.
func (r *run) planInfo(layers []LayerInfo) *PlanInfo {
	plan := r.root.plan
	was := r.root.spec
	info := &PlanInfo{Layers: layers, ModelChoice: plan.Spec.ModelChoice, DropsTranscript: true}
	info.Screened = screensAnswers(plan, r.req.Middleware)
	if plan.Spec.Name != was.Name {
		info.Name = plan.Spec.Name
	}
	if digest := limitsDigest(plan); digest != was.LimitsDigest {
		info.LimitsDigest = digest
	}
	for _, layer := range plan.Layers {
		if plan.Spec.OnExit.Deletes(layer.Name) {
			info.DeletesLayers = append(info.DeletesLayers, layer.Name)
		} else if compositor.Provides[Keeper](layer) {
			info.DropsTranscript = false
		}
	}
	return info
}

// takePlan folds a PlanInfo, which may be nil.
func (s *state) takePlan(info *PlanInfo) {
	if info == nil {
		return
	}
	s.spec.Name = cmp.Or(info.Name, s.spec.Name)
	s.spec.LimitsDigest = cmp.Or(info.LimitsDigest, s.spec.LimitsDigest)
	s.spec.ModelChoice = info.ModelChoice
	s.spec.Screened = info.Screened
	s.records = recordsUnder(info.Layers, s.records)
	s.deletes = info.DeletesLayers
	s.forgets = info.DropsTranscript
}

// recordsUnder returns a record for each of today's layers, with the state that it
// saved if that still fits. With no layers, the records stay as they are.
func recordsUnder(layers []LayerInfo, saved []snapshot.Layer) []snapshot.Layer {
	if len(layers) == 0 {
		return saved
	}
	records := make([]snapshot.Layer, len(layers))
	for i, layer := range layers {
		records[i] = snapshot.Layer{
			Name: layer.Name, Type: layer.Type, Digest: layer.Digest,
			Lifecycle: snapshot.LayerSuspended, StateVersion: layer.Version,
		}
		old := findRecord(saved, layer.Name)
		if old != nil && old.Type == layer.Type && old.HoldsState() && !layer.Reset {
			records[i].StateVersion = old.StateVersion
			records[i].State = old.State
		}
	}
	return records
}

func findRecord(records []snapshot.Layer, name string) *snapshot.Layer {
	i := slices.IndexFunc(records, func(record snapshot.Layer) bool { return record.Name == name })
	if i < 0 {
		return nil
	}
	return &records[i]
}
