package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/layers/workspace"
)

// A job is one script, from its start until it is forgotten.
type job struct {
	id       int
	log      *log
	reported bool // under the instance's lock

	process workspace.Process
	stdin   io.WriteCloser
	kill    func()
	sending atomic.Bool

	abandoned atomic.Bool // the run ended before it did
	done      chan struct{}
	exit      *int // once done; nil if it was abandoned
}

// earlierJob restores a job of an earlier run, which has always ended.
func earlierJob(saved jobState, path string) *job {
	j := &job{id: saved.ID, log: earlierLog(path, saved.Offset), reported: true, done: make(chan struct{}), exit: saved.Exit}
	close(j.done)
	return j
}

func (j *job) start(ctx context.Context, s *instance, script string) (err error) {
	ctx, j.kill = context.WithCancel(context.WithoutCancel(ctx)) // it outlives the call
	cmd := exec.CommandContext(ctx, s.layer.program, "-c", script)
	cmd.Env = proc.Env(s.layer.env)
	cmd.Stdout = j.log
	cmd.Stderr = j.log
	stdin, writer, err := os.Pipe()
	if err != nil {
		j.kill()
		return err
	}
	defer stdin.Close()
	cmd.Stdin = stdin
	j.stdin = writer
	j.done = make(chan struct{})
	j.process, err = s.workspace.Start(ctx, cmd)
	if err != nil {
		j.kill()
		return errors.Join(err, writer.Close())
	}
	go func() {
		defer close(j.done)
		defer j.kill()
		_ = j.process.Wait() // the process's state says all that the model needs
		writer.Close()
		j.log.close()
		if !j.abandoned.Load() {
			j.exit = new(exitCode(cmd.ProcessState))
		}
	}()
	return nil
}

// exitCode counts a signal as shells do.
func exitCode(state *os.ProcessState) int {
	if state != nil {
		if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return 128 + int(status.Signal())
		}
	}
	return state.ExitCode()
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// abandon kills the job, if it still runs, because its run is ending.
func (j *job) abandon() {
	if !j.ended() {
		j.abandoned.Store(true)
		j.kill()
	}
}

func (j *job) state() jobState {
	saved := jobState{ID: j.id, Offset: j.log.offset()}
	if j.ended() {
		saved.Exit = j.exit
	}
	return saved
}

func (j *job) status() (status string, ended bool) {
	switch {
	case !j.ended():
		return fmt.Sprintf("still running as job %d; use shell_wait, shell_input or shell_interrupt", j.id), false
	case j.exit == nil:
		return fmt.Sprintf("job %d has ended: it was stopped when an earlier run ended; start it again if need be", j.id), true
	case j.process == nil:
		return fmt.Sprintf("job %d ended in an earlier run, with exit code %d", j.id, *j.exit), true
	}
	return fmt.Sprintf("exit code %d", *j.exit), true
}

// send writes text to the job's input, and closes that if last is set. If the job
// has not read it within timeout, send fails but the writing goes on.
func (j *job) send(ctx context.Context, text string, last bool, timeout time.Duration) error {
	if j.ended() {
		return errors.New("nothing was sent, since the job has ended")
	}
	if !j.sending.CompareAndSwap(false, true) {
		return errors.New("nothing was sent, since the job has not read its last input yet")
	}
	sent := make(chan error, 1)
	go func() {
		_, err := io.WriteString(j.stdin, text)
		if last {
			j.stdin.Close()
		}
		j.sending.Store(false)
		sent <- err
	}()
	select {
	case err := <-sent:
		if err != nil {
			return errors.New("the job's input is closed")
		}
		return nil
	case <-time.After(timeout):
		return errors.New("the job is not reading its input; the text waits for it")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
