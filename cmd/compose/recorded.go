package main

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// A record is what the store knows of how a session was last run. It never comes
// from a snapshot file, which is not trusted to choose a spec or a model.
type record struct {
	specPath string
	model    string // the --model of the last run, unless that run left nothing to go on with
}

// load returns the plan of the spec at path. A resume takes what its flags leave
// out from the store's record. The plan is nil if the recorded spec cannot be
// loaded and the command may do without.
func (f *runFlags) load(cmd *cobra.Command, path string) (*compositor.Plan, string, error) {
	if !f.resuming {
		plan, err := loadPlan(cmd, path, f.model.swap())
		return plan, path, err
	}
	last, err := f.lastRecord(cmd.Context())
	if err != nil && path == "" { // with a spec, the run itself says what is wrong
		return nil, "", err
	}
	f.model.choice = cmp.Or(f.model.choice, last.model)
	f.specIsRecorded = path == ""
	path = cmp.Or(path, last.specPath)

	var plan *compositor.Plan
	if path == "" {
		err = badRequest("no spec file is recorded for this session; name it: %s SPEC", cmd.CommandPath())
	} else {
		plan, err = loadPlan(cmd, path, f.model.swap())
	}
	if err != nil && f.denying && absolute(path) == last.specPath {
		terminal.Warn(cmd.ErrOrStderr(), "without the spec, calls can only be denied, and the model is not asked to go on: %v", err)
		return nil, path, nil
	}
	return plan, path, err
}

// hasUnreadMessages reports whether the session has messages that no run has looked at.
// They may be denials. After an error it reports false, and the run says what is wrong.
func (f *runFlags) hasUnreadMessages(ctx context.Context) bool {
	name, err := f.sessionName()
	if err != nil {
		return false
	}
	host, closeStore, err := f.store.open(ctx)
	if err != nil {
		return false
	}
	defer closeStore()
	unread, _ := host.Unread(ctx, session.UnreadFilter{Session: name})
	return len(unread) > 0
}

// absolute returns a spec's path as the store records it, or "" for none.
func absolute(path string) string {
	if path == "" {
		return ""
	}
	full, _ := filepath.Abs(path) // on failure no path is recorded, and a resume must name the spec
	return full
}

func (f *runFlags) lastRecord(ctx context.Context) (record, error) {
	name, err := f.sessionName()
	if err != nil {
		return record{}, err
	}
	last, err := f.store.recordOf(ctx, name)
	if err != nil && f.snapshot != "" && runner.AsError(err).Code == runner.CodeInvalidRequest {
		return record{}, badRequest("no store has a record of the spec for %s; name it: compose resume SPEC", f.snapshot)
	}
	return last, err
}

func (f *storeFlag) recordOf(ctx context.Context, name string) (record, error) {
	host, closeStore, err := f.open(ctx)
	if err != nil {
		return record{}, err
	}
	defer closeStore()
	runs, err := host.Runs(ctx, session.RunFilter{Session: name, Limit: 100})
	if err != nil {
		return record{}, err
	}
	if len(runs) == 0 {
		_, err = host.Snapshot(ctx, name) // it says why the session is unknown
		return record{}, err
	}
	var last record
	for _, run := range runs {
		last.specPath = cmp.Or(last.specPath, run.SpecPath)
	}
	last.model, err = unfinishedModel(ctx, host, runs)
	return last, err
}

// unfinishedModel returns the model that was chosen for the latest run that started,
// or "" if that run succeeded and left no call in the background. The runs are the newest first.
func unfinishedModel(ctx context.Context, host *session.Host, runs []session.Run) (string, error) {
	for _, run := range runs {
		if run.Status == runner.Succeeded {
			result, err := host.Result(ctx, run.ID)
			if err != nil || len(result.BackgroundCalls) == 0 {
				return "", err
			}
		}
		events, err := host.Events(ctx, run.ID, 0, 1)
		if err != nil {
			return "", err
		}
		for _, e := range events {
			if started, ok := e.Data.(*runner.RunStarted); ok && started.Plan != nil {
				return started.Plan.ModelChoice, nil
			}
		}
	}
	return "", nil
}
