package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/terminal"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// runFlags are the flags that run and resume share.
type runFlags struct {
	viewFlags
	model      modelFlag
	snapshot   string
	allowDrift bool
	noInput    bool
}

func (f *runFlags) register(cmd *cobra.Command) {
	f.viewFlags.register(cmd)
	f.model.register(cmd)
	cmd.Flags().StringVar(&f.snapshot, "snapshot", "", "keep the session in `FILE`: read if it exists, replaced when the run ends")
	cmd.Flags().BoolVar(&f.allowDrift, "allow-drift", false, "go on even if a change of the spec loses state or alters a waiting call's tool")
	cmd.Flags().BoolVar(&f.noInput, "no-input", false, "never ask on the terminal; suspend instead")
}

// drive makes the request that prepare returns. On a terminal it then asks for
// what the run waits for and resumes it, for as long as it gets answers.
func (f *runFlags) drive(cmd *cobra.Command, path string, prepare func(*compositor.Plan, *snapshot.Snapshot) (runner.Request, error)) error {
	plan, err := loadPlan(cmd, path, f.model.swap())
	if err != nil {
		return err
	}
	defer plan.Close()
	var file *snapshot.File
	var saved *snapshot.Snapshot
	if f.snapshot != "" {
		if file, err = snapshot.OpenFile(f.snapshot); errors.Is(err, snapshot.ErrLocked) {
			return err
		} else if err != nil {
			return badRequest("%w", err)
		}
		defer file.Close()
		if saved, err = file.Read(); err != nil {
			return runner.Errorf(runner.CodeInvalidSnapshot, "%w", err)
		}
	}
	req, err := prepare(plan, saved)
	if err != nil {
		return err
	}
	view := f.view(cmd)
	for asking := f.canAsk(cmd); ; {
		req.Snapshot, req.AllowDrift, req.OnEvent = saved, f.allowDrift, view.show
		result, err := runner.Run(cmd.Context(), plan, req)
		if result == nil {
			return err
		}
		saved = result.Snapshot
		if file == nil && result.Status != runner.Succeeded {
			if file, err = f.stateFile(saved.Session); err != nil {
				return err
			}
			defer file.Close()
		}
		if file != nil {
			if err := file.Write(saved); err != nil {
				return runner.Errorf(runner.CodeStoreError, "%w", err)
			}
		}
		req = runner.Request{Mode: runner.ModeResume}
		if asking && result.Status == runner.Suspended {
			req.Answers, asking = terminal.Ask(cmd.Context(), cmd.InOrStdin(), cmd.ErrOrStderr(), result.Deferred)
		}
		if req.Answers.IsZero() {
			return view.finish(result, append([]string{"compose", "resume", path, "--snapshot", f.snapshot}, f.model.words()...))
		}
	}
}

func (f *runFlags) canAsk(cmd *cobra.Command) bool {
	return !f.noInput && !f.json && !f.events && terminal.IsTerminal(cmd.InOrStdin()) && terminal.IsTerminal(cmd.ErrOrStderr())
}

// stateFile opens a place for the snapshot of a run that was given none.
func (f *runFlags) stateFile(session string) (*snapshot.File, error) {
	dir := os.Getenv("XDG_STATE_HOME")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(home, ".local", "state")
	}
	f.snapshot = filepath.Join(dir, "compose", session+".json")
	if err := os.MkdirAll(filepath.Dir(f.snapshot), 0o700); err != nil {
		return nil, err
	}
	return snapshot.OpenFile(f.snapshot)
}
