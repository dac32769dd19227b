package worker

import (
	"context"

	"github.com/compose/compose/session"
)

// Delete is [session.Host.Delete], with [Config.CleanUp]. The log gets a record of each
// session, and of who has deleted it.
func (w *Worker) Delete(ctx context.Context, sessions ...string) (session.DeleteResult, error) {
	deleted, err := w.host.Delete(ctx, sessions, w.cleanUp())
	w.logDeleted(deleted)
	return deleted, err
}

// DeleteByContext is [session.Host.DeleteByContext], as [Worker.Delete] is Host.Delete. The
// value is not logged.
func (w *Worker) DeleteByContext(ctx context.Context, key, value string) (session.DeleteResult, error) {
	deleted, err := w.host.DeleteByContext(ctx, key, value, w.cleanUp())
	w.logDeleted(deleted)
	return deleted, err
}

func (w *Worker) logDeleted(deleted session.DeleteResult) {
	log := w.log
	if p := w.host.Principal(); p != nil {
		log = log.With("by", p.Name)
	}
	if tenant := w.tenant(); tenant != "" {
		log = log.With("tenant", tenant)
	}
	for _, name := range deleted.Sessions {
		log.Info("session deleted", "session", name)
	}
	if deleted.Memories > 0 {
		log.Info("memories deleted", "count", deleted.Memories)
	}
}
