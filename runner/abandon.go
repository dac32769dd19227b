package runner

import (
	"fmt"
	"strings"

	"github.com/compose/compose/snapshot"
)

// abandon closes the calls that answer has left open, to make way for a prompt.
func (r *run) abandon(ended []endedWait, insist bool) ([]endedWait, error) {
	var waiting []string
	closed := endedIDs(ended)
	r.root.eachCall(nil, func(path []string, c *openCall) {
		if closed[c.ID] || c.inBackground {
			return
		}
		message := mayHaveRun
		if c.waits != nil && c.waits.Kind != snapshot.KindUncertain && !r.wasCutShort(c) {
			waiting = append(waiting, fmt.Sprintf("%s (%s)", c.ID, c.waits.Name))
			message = "The user moved on without answering, so this call was abandoned."
		}
		ended = append(ended, endedWait{path, c.ID, failed(c.ID, c.name(), message)})
	})
	if r.root.flow != nil && !insist {
		return nil, Errorf(CodePendingCalls, "the session's flow has not finished; resume it, or abandon it and run all its steps anew")
	}
	if len(waiting) > 0 && !insist {
		return nil, Errorf(CodePendingCalls, "these calls still wait: %s; resume with their answers, or abandon them", strings.Join(waiting, ", "))
	}
	return ended, nil
}

// wasCutShort reports whether a cancel came between the end of a call's wait and its tool.
// Such a call waits for nobody, so it does not stand in the way of a prompt.
func (r *run) wasCutShort(c *openCall) bool { return c.isWoken() && r.base.Status == Cancelled }

func endedIDs(ended []endedWait) map[string]bool {
	closed := make(map[string]bool, len(ended))
	for _, c := range ended {
		closed[c.id] = true
	}
	return closed
}
