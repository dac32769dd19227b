// Package proc runs child processes in groups of their own, so that each can be
// ended with all that it started.
package proc

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"
)

// linger is how long a process has between being asked to stop and being
// killed, and how long its descendants may hold its pipes after it has exited.
const linger = time.Second

// Env returns the environment of a child: a few harmless variables, and its own.
func Env(own map[string]string) []string {
	inherited := []string{"PATH", "HOME", "LANG", "TMPDIR"}
	if runtime.GOOS == "windows" { // without these, few programs start
		inherited = append(inherited, "SYSTEMROOT", "PATHEXT", "COMSPEC", "TEMP", "USERPROFILE")
	}
	env := []string{}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env = append(env, name+"="+own[name])
	}
	return env
}

// A Group identifies a process group well enough to end it after a crash.
type Group struct {
	PID int `json:"pid"`
	// Born tells the leader from a later process with the same id. It is empty
	// where the system does not say.
	Born string `json:"born,omitempty"`
}

type recorderKey struct{}

// WithRecorder returns a context under which [Start] reports each group.
func WithRecorder(ctx context.Context, record func(Group)) context.Context {
	return context.WithValue(ctx, recorderKey{}, record)
}

// Start starts cmd, which must come from [exec.CommandContext], as the leader of
// a new group. When cmd's context is done the whole group is asked to stop.
func Start(ctx context.Context, cmd *exec.Cmd) error {
	isolate(cmd)
	cmd.Cancel = func() error { return terminate(cmd.Process) }
	cmd.WaitDelay = linger
	if err := cmd.Start(); err != nil {
		return err
	}
	if record, ok := ctx.Value(recorderKey{}).(func(Group)); ok {
		record(Group{cmd.Process.Pid, Born(cmd.Process.Pid)})
	}
	return nil
}

// Wait waits for a command from [Start], and then kills what is left of its group.
func Wait(cmd *exec.Cmd) error {
	err := cmd.Wait()
	killGroup(cmd.Process.Pid)
	if errors.Is(err, exec.ErrWaitDelay) { // it succeeded; a background child held the pipe
		return nil
	}
	return err
}

// Kill ends a recorded group, unless its id has passed to another process. The
// id of a group that has lost its leader is not handed out while it has members.
func (g Group) Kill() {
	if now := Born(g.PID); g.Born != "" && g.PID > 1 && (now == g.Born || now == "" && sameBoot(g.Born)) {
		killGroup(g.PID)
	}
}
