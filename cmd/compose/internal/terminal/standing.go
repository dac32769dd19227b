package terminal

import (
	"strings"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// StandingApprovals are the tools that the person has approved until they leave. They are
// never stored. The zero value has none, and is not safe for concurrent use.
type StandingApprovals struct {
	tools map[approvedTool]bool
}

// An approvedTool is one tool of one conversation, and the reason for which its calls wait.
// A sub-agent's tool of the same name is another one.
type approvedTool struct {
	path, name, digest, reason string
}

// toolOf reports false for a call that always needs the person: it may have taken effect,
// it is the tool's own question, or others have a say in it.
func toolOf(call runner.DeferredCall) (approvedTool, bool) {
	isOrdinary := call.Kind == snapshot.KindApproval && !call.AskedByTool && call.Resumed == nil
	hasOthers := len(call.Approvers) > 0 || call.EditedArgs != nil || call.UnusedEditedArgs != nil
	tool := approvedTool{path: strings.Join(call.Path, "\x00"), name: call.Name, digest: call.ToolDigest, reason: call.Reason}
	return tool, isOrdinary && !hasOthers
}

func (s *StandingApprovals) add(call runner.DeferredCall) {
	tool, _ := toolOf(call)
	if s.tools == nil {
		s.tools = map[approvedTool]bool{}
	}
	s.tools[tool] = true
}

func (s *StandingApprovals) covers(call runner.DeferredCall) bool {
	tool, canStand := toolOf(call)
	return canStand && s.tools[tool]
}

// Any reports whether there are any.
func (s *StandingApprovals) Any() bool { return len(s.tools) > 0 }

// Clear ends them all. It reports whether there were any.
func (s *StandingApprovals) Clear() bool {
	hadSome := s.Any()
	s.tools = nil
	return hadSome
}
