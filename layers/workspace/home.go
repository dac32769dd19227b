package workspace

import (
	"path/filepath"

	"github.com/compose/compose/runner"
)

// home returns the folder that sandboxed processes have as ~. Each run of the
// session finds the same one, until one succeeds.
func (w *Workspace) home() string {
	return filepath.Join(w.session, "home-"+hash(w.path, w.layer.name))
}

// Report removes the home, since the run has succeeded. It adds nothing to the result.
func (w *Workspace) Report(*runner.Result) {
	_ = w.removeHome() // pruning the session tries again, and says why it cannot
}

func (w *Workspace) removeHome() error {
	err := removeAll(w.home())
	if len(w.path) == 0 {
		removeEmptyFolders(w.session)
	}
	return err
}
