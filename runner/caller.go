package runner

import (
	"maps"
	"slices"

	"github.com/compose/compose/compositor"
)

// CallerInput is a key among the inputs that a plan's layers get, if one of them is a
// [CallerUser]. No declared input can have this name. Its value is a map with "name", who
// started the session, and "tenant". Either may be empty.
const CallerInput = "$caller"

// A CallerUser is a layer's value that may need [CallerInput].
type CallerUser interface {
	// UsesCaller reports whether the layer, as it is configured, reads [CallerInput]. The runner
	// calls it before the layer is entered, several times in a run and for several runs at once.
	// It should always give the same answer.
	UsesCaller() bool
}

// withCaller returns a conversation's inputs as its layers are to get them.
func (r *run) withCaller(plan *compositor.Plan, inputs map[string]any) map[string]any {
	usesCaller := func(l *compositor.Layer) bool {
		user, ok := l.Value.(CallerUser)
		return ok && user.UsesCaller()
	}
	if !slices.ContainsFunc(plan.Layers, usesCaller) {
		return inputs
	}
	name := r.root.startedBy
	if r.base.Revision == 0 && r.recovered == nil {
		name = r.req.By
	}
	return with(maps.Clone(inputs), CallerInput, any(map[string]any{"name": name, "tenant": r.req.Tenant}))
}

// addParticipant folds that someone has prompted, steered or signalled.
func (s *state) addParticipant(name string) {
	if name != "" && !slices.Contains(s.participants, name) {
		s.participants = append(slices.Clip(s.participants), name)
	}
}

// requesters returns those who may not approve a call: the ones who have had a say since
// its turn or its flow began.
func (r *run) requesters(open *openCall) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := slices.Clone(r.root.participants)
	if open.waits != nil {
		names = append(names, open.waits.Requesters...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
