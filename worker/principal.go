package worker

import (
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/session"
)

// As returns a worker that submits, sends, follows and cancels for a principal, as
// [session.Host.As] describes. It shares all with w, and costs next to nothing to make. The
// work itself is done by w, whoever it is for: Run, RunOnce and Close are for w alone.
//
// A spec that is not among the principal's is [session.ErrNotFound].
func (w *Worker) As(p session.Principal) (*Worker, error) {
	host, err := w.host.As(p)
	if err != nil {
		return nil, err
	}
	return &Worker{shared: w.shared, host: host}, nil
}

// inTenant returns the worker that acts by itself for the sessions of a tenant, which may be none.
func (w *Worker) inTenant(tenant string) (*Worker, error) {
	if tenant == "" {
		return w.root, nil
	}
	return w.root.As(session.Principal{Tenant: tenant, Local: true})
}

// tenant returns that of the sessions which the worker names.
func (w *Worker) tenant() string {
	if p := w.host.Principal(); p != nil {
		return p.Tenant
	}
	return ""
}

// checkSpec refuses a spec that is not among the principal's, before anything tells whether it exists.
func (w *Worker) checkSpec(spec string) error {
	if spec == "" || w.host.Principal().MayUse(spec) {
		return nil
	}
	return invalid("the spec %q was %w", text.Line(spec, 80), session.ErrNotFound)
}

// isRestricted reports whether the worker acts for a principal who may do or see less than all.
func (w *Worker) isRestricted() bool {
	p := w.host.Principal()
	return p != nil && !p.Local && (p.Tenant != "" || len(p.Specs) > 0 || !p.May(session.CanAdmin))
}
