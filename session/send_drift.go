package session

import (
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// checkDrift refuses answers to a session that the spec no longer fits. Once stored they
// would take their calls off the list of those that wait, and no worker would deliver them.
//
// Only an edited spec costs a read of the whole session.
func (s *sending) checkDrift(head *Head, saved *snapshot.Snapshot) error {
	if s.plan == nil || s.Answers.IsZero() || s.Answers.OnlyClose() || head.OpenRun != "" {
		return nil
	}
	isUnchanged := func(record snapshot.Layer, layer *compositor.Layer) bool {
		return record.Name == layer.Name && record.Digest == layer.Digest
	}
	if slices.EqualFunc(saved.Layers, s.plan.Layers, isUnchanged) {
		return nil
	}
	_, err := s.host.checkResume(s.ctx, s.plan, s.Session)
	if err != nil && runner.AsError(err).Code == runner.CodeSpecDrift {
		return err
	}
	return nil // the run that takes the answers makes the other checks
}
