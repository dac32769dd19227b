package workspace

import (
	"fmt"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/runner"
)

// Target says where the workspace's tools work and what they can reach, for the
// [runner.Tool.Target] of each. It has no path of this machine's storage, and
// does not change when a tool calls [Workspace.Expose].
func (w *Workspace) Target() runner.Target {
	shown := w.folderName()
	switch {
	case !w.layer.sandboxed():
		shown += ", with no sandbox"
	case w.layer.config.Network:
		shown += ", with the network"
	}
	return runner.Target{Shown: shown, Details: w.reach()}
}

// folderName names the folder for a person.
func (w *Workspace) folderName() string {
	switch {
	case w.lender != nil:
		return w.lender.folderName()
	case w.layer.kind() == "root":
		return target.Folder(w.layer.portableRoot)
	case w.layer.kind() == "shared":
		return fmt.Sprintf("the workspace with the key %q", w.key)
	}
	return "the session's private workspace"
}

// reach lists the folder and all else that tools may come to read or change.
func (w *Workspace) reach() []string {
	details := []string{target.Exact(w.folderName())}
	if w.lender != nil {
		details = w.lender.reach()
	}
	paths := slices.Clone(w.layer.portableReadable)
	for _, mounter := range compositor.All[target.Mounter](w.layers) {
		paths = append(paths, mounter.Mounts(w)...)
	}
	slices.Sort(paths)
	for _, path := range paths {
		details = append(details, target.Exact(path))
	}
	for _, path := range slices.Sorted(slices.Values(w.layer.portableWritable)) {
		details = append(details, "writable "+target.Exact(path))
	}
	return details
}
