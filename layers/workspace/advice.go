package workspace

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/compose/compose/layers/workspace/internal/sandbox"
	"github.com/compose/compose/runner"
)

// Instructions tells the model where its tools work. That comes last in the system prompt,
// since a private folder differs from session to session.
func (w *Workspace) Instructions(map[string]any) runner.Instructions {
	told := "The workspace's folder is " + w.described().Dir + "."
	if limits := describeLimits(w.limits); limits != "" {
		told += " A script may have at most " + limits + "."
	}
	return runner.Instructions{Suffix: told}
}

// MissingProgramHint returns advice if this machine has a program on PATH that the sandbox does not
// show, and otherwise "".
func (w *Workspace) MissingProgramHint(program string) string {
	path, err := exec.LookPath(program)
	if err != nil || w.sandbox == nil {
		return ""
	}
	folder := w.unseenFolder(path)
	if folder == "" {
		return ""
	}
	return fmt.Sprintf(`%s needs %s, which the sandbox does not show; the user can name that under "readable" in the spec's workspace layer`, program, folder)
}

// warnOfVirtualenv says so if scripts cannot use the virtualenv that is active. They might
// otherwise get the system's Python, and fail for no plain reason.
func (w *Workspace) warnOfVirtualenv(ctx context.Context) {
	active := os.Getenv("VIRTUAL_ENV")
	python := filepath.Join(active, "bin", "python")
	if _, err := os.Stat(python); err != nil || active == "" {
		return
	}
	if folder := w.unseenFolder(python); folder != "" {
		runner.Warnf(ctx, `scripts cannot use the active virtualenv, since the sandbox does not show %s; name that under "readable" in the workspace layer`, folder)
	}
}

// unseenFolder returns the folder that a sandboxed process lacks to run a program, or "".
func (w *Workspace) unseenFolder(program string) string {
	unseen := w.seen().Unseen(program)
	if unseen == "" {
		return ""
	}
	if info, err := os.Stat(unseen); err == nil && info.IsDir() { // a link on the way
		return unseen
	}
	// An installation has its libraries beside its bin. A home has much else there.
	folder := filepath.Dir(unseen)
	above := filepath.Dir(folder)
	home, _ := os.UserHomeDir()
	if filepath.Base(folder) == "bin" && !sandbox.Within(above, filepath.Join(home, ".local")) {
		return above
	}
	return folder
}
