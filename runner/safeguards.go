package runner

import (
	"fmt"
	"slices"
	"strings"
)

// noteSafeguards folds which safeguards a run was given. The session remembers them
// until its prompt is answered, so that each resume that lacks one can say so.
func (s *state) noteSafeguards(started *RunStarted) {
	if started.Prompt != "" || started.StartsFlow {
		s.safeguards = nil
	}
	for _, field := range started.NeedsFields {
		if !slices.Contains(s.safeguards, field) {
			s.safeguards = append(slices.Clip(s.safeguards), field)
		}
	}
}

// lostSafeguards returns a warning if a resume lacks a safeguard that an earlier run
// for the same prompt had. It is no refusal: the one who answers a call may be a
// person at a command line, who cannot give a program's guard.
func (r *run) lostSafeguards() []string {
	given := r.req.safeguards()
	var lost []string
	for _, field := range []string{needsGuard, needsSecrets, needsScreens} {
		if slices.Contains(r.base.Safeguards, field) && !slices.Contains(given, field) {
			lost = append(lost, field)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("an earlier run for this prompt was protected by a request's %s, and this run goes on without that", strings.Join(lost, " and "))}
}
