package shell

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/layers/workspace"
)

const (
	maxRunning = 16
	maxJobs    = 32 // the most jobs that are remembered, each with its log
)

type state struct {
	Started int        `json:"started"` // the number of the last job
	Jobs    []jobState `json:"jobs,omitempty"`
}

type jobState struct {
	ID     int   `json:"id"`
	Offset int64 `json:"offset"` // how much of its log the model has been given
	Exit   *int  `json:"exit_code,omitempty"`
}

func (*layer) CheckState(saved compositor.State) error {
	var previous state
	if err := saved.Decode(&previous); err != nil {
		return err
	}
	if previous.Started < 0 || previous.Started > 1<<30 || len(previous.Jobs) > maxJobs {
		return fmt.Errorf("it cannot have started %d jobs and kept %d", previous.Started, len(previous.Jobs))
	}
	last := 0
	for _, j := range previous.Jobs {
		if j.ID <= last || j.ID > previous.Started {
			return fmt.Errorf("the job %d is out of order, or was never started", j.ID)
		}
		last = j.ID
		if j.Offset < 0 || j.Offset > maxLog {
			return fmt.Errorf("the job %d has the offset %d, which no log has", j.ID, j.Offset)
		}
	}
	return nil
}

// An instance is the layer in one run.
type instance struct {
	layer     *layer
	workspace *workspace.Workspace
	scope     *compositor.Scope
	logs      string // the folder

	mu      sync.Mutex
	started int
	jobs    []*job
	exited  bool
}

func (l *layer) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	var previous state
	err := entry.State.Decode(&previous)
	if err != nil {
		return nil, err
	}
	s := &instance{layer: l, workspace: entry.Dep("workspace").(*workspace.Workspace), scope: entry.Scope, started: previous.Started}
	s.logs, err = s.workspace.Annex(l.name)
	if err != nil {
		return nil, err
	}
	for _, saved := range previous.Jobs {
		s.jobs = append(s.jobs, earlierJob(saved, s.logPath(saved.ID)))
	}
	return s, nil
}

func (s *instance) logPath(id int) string {
	return filepath.Join(s.logs, fmt.Sprintf("job-%d.log", id))
}

func (s *instance) State() any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started == 0 {
		return nil
	}
	now := state{Started: s.started}
	for _, j := range s.jobs {
		now.Jobs = append(now.Jobs, j.state())
	}
	return now
}

// Exit ends the jobs that still run.
func (s *instance) Exit(ctx context.Context) error {
	s.mu.Lock()
	jobs := slices.Clone(s.jobs)
	s.exited = true
	s.mu.Unlock()
	for _, j := range jobs {
		j.abandon()
	}
	for _, j := range jobs {
		select {
		case <-j.done:
		case <-ctx.Done():
			return fmt.Errorf("the job %d does not end", j.id)
		}
	}
	return nil
}

func (s *instance) Delete(context.Context) error {
	err := os.RemoveAll(s.logs)
	_ = os.Remove(filepath.Dir(s.logs)) // the session's folder, unless it holds more
	return err
}

func (s *instance) start(ctx context.Context, script string) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.exited {
		return nil, context.Canceled
	}
	if running := slices.DeleteFunc(slices.Clone(s.jobs), (*job).ended); len(running) >= maxRunning {
		return nil, fmt.Errorf("%d jobs are running, which is the limit; stop one, such as job %d", maxRunning, running[0].id)
	}
	log, err := newLog(s.logPath(s.started+1), newRedactor(s.scope.AllSecrets(), s.layer.patterns))
	if err != nil {
		return nil, err
	}
	j := &job{id: s.started + 1, log: log}
	if err := j.start(ctx, s, script); err != nil {
		log.close()
		log.remove()
		return nil, err
	}
	if len(s.jobs) == maxJobs {
		s.forget(s.jobs[slices.IndexFunc(s.jobs, (*job).ended)])
	}
	s.started = j.id
	s.jobs = append(s.jobs, j)
	return j, nil
}

func (s *instance) forget(j *job) {
	j.log.remove()
	s.jobs = slices.DeleteFunc(s.jobs, func(other *job) bool { return other == j })
}

func (s *instance) job(id int) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.jobs, func(j *job) bool { return j.id == id }); i >= 0 {
		return s.jobs[i], nil
	}
	if id >= 1 && id <= s.started {
		return nil, fmt.Errorf("job %d has ended, and its output is no longer kept", id)
	}
	return nil, fmt.Errorf("there is no job %d; shell_run gives a job's number if its script outlasts the timeout", id)
}

// report returns a job's status and what it has printed since the last report. If a
// job's first report has its end and all its output, the job and its log are removed.
func (s *instance) report(j *job) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, ended := j.status()
	output, whole := j.log.take()
	if ended && whole && !j.reported {
		s.forget(j)
	} else if !whole {
		status += "\nlog: " + j.log.path
	}
	j.reported = true
	if output == "" {
		return status + "\n(no new output)"
	}
	return status + s.hint(output) + "\n" + output
}

// notFound matches what bash, sh and env say of a program that is not on PATH.
var notFound = lazy.Regexp(`(?m)(?:: ([\w.+-]+): (?:command )?not found|env: \W+([\w.+-]+)\W+ No such file or directory)$`)

// hint returns a line that says why a program in a script's output was not found, or "".
func (s *instance) hint(output string) string {
	for _, match := range notFound().FindAllStringSubmatch(output, 5) {
		if why := s.workspace.MissingProgramHint(match[1] + match[2]); why != "" {
			return "\nhint: " + why
		}
	}
	return ""
}
