package runner

import (
	"errors"
	"fmt"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/snapshot"
)

// drift is how a session and today's spec differ.
type drift struct{ changes, losses []string }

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
	return d.rebaseCalls(s, plan)
}

// compareLayers compares the layers that a snapshot saved with those of today's spec.
// A session can go on over the changes. Over the losses it would drop state.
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

func (d *drift) rebaseCalls(s *state, plan *compositor.Plan) error {
	for _, c := range s.batch {
		switch tool := declaredTool(plan, c.Name); {
		case c.result != nil:
		case c.agent != nil && (tool == nil || tool.Agent == nil):
			d.losses = append(d.losses, fmt.Sprintf("the sub-agent %q was removed in the middle of the call %s", c.Name, c.ID))
		case c.agent != nil:
			if err := d.rebase(c.agent, tool.Agent); err != nil {
				return err
			}
		case c.waits != nil && !strings.HasPrefix(c.waits.ToolDigest, livePrefix):
			d.compareTool(c, tool, "")
		}
	}
	return nil
}

// compareLiveTools does for an entered conversation's tools what rebase could not.
func (d *drift) compareLiveTools(c *conversation) {
	for _, open := range c.batch {
		if open.result == nil && open.waits != nil && strings.HasPrefix(open.waits.ToolDigest, livePrefix) {
			d.compareTool(open, c.tools.byName[open.Name].Tool, livePrefix)
		}
	}
}

func (d *drift) compareTool(c *call, today *Tool, prefix string) {
	if today == nil {
		d.losses = append(d.losses, fmt.Sprintf("the tool %q was removed while the call %s waits", c.waits.Name, c.ID))
	} else if prefix+today.compile().digest != c.waits.ToolDigest {
		d.losses = append(d.losses, fmt.Sprintf("the tool %q changed while the call %s waits", c.waits.Name, c.ID))
	}
}

func (d *drift) refuse(allowed bool) error {
	if len(d.losses) == 0 || allowed {
		return nil
	}
	return Errorf(CodeSpecDrift, "the spec no longer fits this session: %s; restore it, or allow the drift (--allow-drift; over HTTP, allow_drift)", strings.Join(d.losses, "; "))
}

func stateOf(saved *snapshot.Layer) compositor.State {
	if !saved.HoldsState() {
		return compositor.State{Version: saved.StateVersion}
	}
	return compositor.State{Version: saved.StateVersion, Data: saved.State}
}
