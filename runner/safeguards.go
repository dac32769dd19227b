package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/internal/secret"
)

// A request may bring safeguards of its own for one run: a guard, secrets and screens.
// They cannot be stored, so the run's first event only names them. A recovery has to be
// given them again, and a resume without them gets a warning.

// The fields of a request that cannot be stored, by the names in [RunStarted.NeedsFields].
const (
	needsGuard   = "Guard"
	needsSecrets = "Secrets"
	needsScreens = "Middleware"
)

// safeguards names the request's fields that protect a run, and cannot be stored.
func (req *Request) safeguards() []string {
	var fields []string
	if req.Guard != nil {
		fields = append(fields, needsGuard)
	}
	if len(req.Secrets) > 0 {
		fields = append(fields, needsSecrets)
	}
	if slices.ContainsFunc(req.Middleware, func(m Middleware) bool { return m.Screen != nil }) {
		fields = append(fields, needsScreens)
	}
	return fields
}

// checkScreensAndSecrets refuses a screen of an unknown kind of text, and warns of a secret
// that is too short to be masked.
func (r *run) checkScreensAndSecrets() error {
	for _, m := range r.req.Middleware {
		if err := m.checkKinds(); err != nil {
			return Errorf(CodeInvalidRequest, "%w", err)
		}
	}
	if slices.ContainsFunc(r.req.Secrets, secret.TooShort) {
		const warning = "one of the request's secrets is shorter than 8 characters, so it is not masked"
		r.req.Hosting.Warnings = append(slices.Clip(r.req.Hosting.Warnings), warning)
	}
	return nil
}

// checkSafeguards refuses a recovery that lacks one that the run began with.
func (r *run) checkSafeguards() error {
	given := r.req.safeguards()
	missing := slices.DeleteFunc(slices.Clone(r.recovered.NeedsFields), func(field string) bool { return slices.Contains(given, field) })
	if len(missing) > 0 {
		return Errorf(CodeInvalidRequest, "the run %s began with a request's %s, and cannot go on without that", r.runID, strings.Join(missing, " and "))
	}
	return nil
}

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
