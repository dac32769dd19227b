package workspace

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/compose/compose/layers/workspace/internal/sandbox"
)

// This file has what other layers can do in a workspace: read, write and start processes.

// Expose lets tools and sandboxed processes read files or folders, under the
// same absolute paths as outside. They cannot change them.
func (w *Workspace) Expose(paths ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, path := range paths {
		if !slices.Contains(w.paths.Readable, path) {
			w.paths.Readable = append(slices.Clip(w.paths.Readable), path)
			w.view = nil
		}
	}
}

func (w *Workspace) described() sandbox.Paths {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.paths
}

func (w *Workspace) seen() *sandbox.View {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.view == nil {
		w.view = sandbox.NewView(w.paths)
	}
	return w.view
}

// Dir returns the absolute path of the workspace's folder.
func (w *Workspace) Dir() string { return w.seen().Dir() }

// Annex makes a folder for a layer's own files, such as logs, and returns its
// path. It lies outside the workspace and lasts as long as the session. Tools
// can read it.
func (w *Workspace) Annex(layer string) (string, error) {
	dir := filepath.Join(w.session, hash(w.path, layer)[:8])
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	w.Expose(dir)
	return dir, nil
}

// Open opens a regular file or a folder for reading.
func (w *Workspace) Open(name string) (*os.File, error) { return w.seen().Open(name) }

// WriteFile makes or replaces a file in one step, with the folders above it.
func (w *Workspace) WriteFile(name string, data []byte) error { return w.seen().WriteFile(name, data) }

// Walk visits a file, or a folder and all below it, in order of name. It follows
// no link below the start. visit may return [fs.SkipDir] or [fs.SkipAll].
func (w *Workspace) Walk(name string, visit func(name string, info fs.FileInfo, open func() (*os.File, error)) error) error {
	return w.seen().Walk(name, visit)
}

// A Process is a command that runs in a workspace.
type Process interface {
	// Interrupt does what Ctrl-C would, and does not wait for the command to end. It may be
	// called while another goroutine is in Wait.
	Interrupt()
	// Wait is [exec.Cmd.Wait], and returns the same errors. It also ends all that the command
	// has started. Whoever started the command must call it, once.
	Wait() error
}

// Start starts cmd in the workspace's folder and, unless that is off, in the
// sandbox. cmd comes from [exec.CommandContext] and has all its variables in Env.
// It alone can also read the given files, such as its own program.
func (w *Workspace) Start(ctx context.Context, cmd *exec.Cmd, readable ...string) (Process, error) {
	view := w.seen()
	if len(readable) > 0 {
		paths := w.described()
		paths.Readable = slices.Concat(paths.Readable, readable)
		view = sandbox.NewView(paths)
	}
	if w.sandbox != nil {
		w.advised.Do(func() { w.warnOfVirtualenv(ctx) })
		if err := os.MkdirAll(w.sandbox.Home, 0o700); err != nil {
			return nil, err
		}
	}
	process, err := w.sandbox.Start(ctx, view, cmd)
	if err != nil {
		return nil, err
	}
	return process, nil
}
