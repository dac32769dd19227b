package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/compose/compose/internal/proc"
)

// A Sandbox starts processes that see a view and no more.
type Sandbox struct {
	Network bool   // they share the host's
	Home    string // the folder that is their home
	Limits  Limits
	// GitIdentity gives their commits the user's name and email.
	GitIdentity bool

	mu        sync.Mutex
	reserved  []string
	gitConfig string // once it is needed
}

// A Process is a started command, with all that it starts in turn.
type Process struct {
	cmd        *exec.Cmd
	undertaker *proc.Undertaker
	// inner is the first process in a sandbox. It leads the command's group, and
	// the kernel ends all the others before it.
	inner proc.Group

	ended     chan struct{} // closed to end the watch on its limits
	watching  sync.WaitGroup
	whyKilled error // by that watch
}

// Start starts cmd, which comes from [exec.CommandContext], in the view's
// writable folder. A nil sandbox does not confine it.
func (s *Sandbox) Start(ctx context.Context, v *View, cmd *exec.Cmd) (*Process, error) {
	cmd.Dir = v.dir
	if s == nil || cmd.Err != nil {
		return startUnconfined(ctx, cmd)
	}
	bwrap, err := findBubblewrap(v)
	if err != nil {
		return nil, err
	}
	options, err := s.options(v, cmd.Env)
	if err != nil {
		return nil, err
	}
	return bwrap.start(ctx, cmd, options, s.gitConfigFor(v), s.Limits)
}

func (s *Sandbox) gitConfigFor(v *View) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.GitIdentity && s.gitConfig == "" {
		s.gitConfig = gitIdentity(v)
	}
	return s.gitConfig
}

func startUnconfined(ctx context.Context, cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, undertaker: proc.NewUndertaker()}
	if err := proc.Start(ctx, cmd); err != nil {
		p.undertaker.Dismiss()
		return nil, err
	}
	p.undertaker.Add(cmd.Process.Pid)
	return p, nil
}

// start wraps cmd in bwrap, with which it talks through pipes.
//
// The options go through one: on the command line anyone could read the secrets,
// and in bwrap's own environment LD_LIBRARY_PATH would act outside the sandbox.
//
// A sandbox dies with its parent only once it is set up, which takes some
// milliseconds. So bwrap tells the id of its child, which waits at a gate until
// the undertaker knows it too.
func (b bubblewrap) start(ctx context.Context, cmd *exec.Cmd, options []string, gitConfig string, limits Limits) (_ *Process, err error) {
	var args, info, gate, config struct{ r, w *os.File }
	for _, pipe := range []*struct{ r, w *os.File }{&args, &info, &gate, &config} {
		pipe.r, pipe.w, err = os.Pipe()
		if err != nil {
			return nil, err
		}
		defer pipe.r.Close()
		defer pipe.w.Close()
	}
	cmd.Args = slices.Concat([]string{b.path}, b.options, strings.Fields("--args 3 --info-fd 4 --block-fd 5 --"), []string{cmd.Path}, cmd.Args[1:])
	cmd.Path = b.path
	cmd.Env = []string{}
	cmd.ExtraFiles = []*os.File{args.r, info.w, gate.r, config.r}
	p := &Process{cmd: cmd, undertaker: proc.NewUndertaker(gate.w)} // so that our death does not open the gate
	if err := proc.Start(ctx, cmd); err != nil {
		p.undertaker.Dismiss()
		return nil, err
	}
	p.undertaker.Add(cmd.Process.Pid)
	for _, theirs := range cmd.ExtraFiles {
		theirs.Close()
	}
	// If bwrap fails from here on, it says why on the command's standard error.
	_, _ = io.WriteString(config.w, gitConfig) // it is short enough for the pipe to hold
	config.w.Close()
	options = slices.Concat([]string{"--file", "6", gitConfigPath}, options, []string{lastOption})
	_, _ = io.WriteString(args.w, strings.Join(options, "\x00")+"\x00")
	args.w.Close()
	var child struct {
		PID int `json:"child-pid"`
	}
	if json.NewDecoder(info.r).Decode(&child) == nil {
		p.inner = proc.Group{PID: child.PID, Born: proc.Born(child.PID)}
		p.undertaker.Add(child.PID)
		if err := p.limit(limits); err != nil {
			p.kill()
			_ = p.Wait() // it fails, having been killed
			return nil, fmt.Errorf("the workspace's limits cannot be held on this machine: %w", err)
		}
		_, _ = gate.w.WriteString("go")
	}
	return p, nil
}

// limit holds a sandbox to the limits from now on.
func (p *Process) limit(limits Limits) error {
	if limits == (Limits{}) {
		return nil
	}
	if err := limits.impose(p.inner.PID); err != nil && p.alive() { // else bwrap has failed, and says why
		return err
	}
	p.ended = make(chan struct{})
	p.watching.Go(func() {
		p.whyKilled = limits.watch(p.inner.PID, p.ended)
		if p.whyKilled != nil && p.alive() {
			p.kill()
		}
	})
	return nil
}

// kill ends a sandbox's first process, and with that all the others.
func (p *Process) kill() {
	if inner, err := os.FindProcess(p.inner.PID); err == nil {
		_ = inner.Kill() // it may have ended
		_ = inner.Release()
	}
}

func (s *Sandbox) options(v *View, env []string) ([]string, error) {
	if v.loose != nil {
		return nil, v.loose
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	made, err := v.reserve()
	s.reserved = append(s.reserved, made...)
	if err != nil {
		return nil, err
	}
	options := append([]string{"--bind", s.Home, home}, v.mounts()...)
	if s.Network {
		options = append(options, "--share-net")
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if strings.ContainsRune(variable, 0) { // it would start another option
			return nil, fmt.Errorf("the variable %q holds a NUL byte", name)
		}
		if inside, ok := map[string]string{"HOME": home, "TMPDIR": "/tmp"}[name]; ok && value == os.Getenv(name) {
			value = inside
		}
		options = append(options, "--setenv", name, value)
	}
	return append([]string{"--setenv", "HOME", home}, options...), nil
}

// Close removes what the sandbox put in the writable folder. Its processes must
// have ended.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, path := range s.reserved {
		if info, err := os.Lstat(path); err == nil && info.Size() == 0 {
			errs = append(errs, os.Remove(path))
		}
	}
	s.reserved = nil
	return errors.Join(errs...)
}

// Interrupt does what Ctrl-C would.
func (p *Process) Interrupt() {
	if p.inner.PID == 0 {
		proc.Interrupt(p.cmd.Process.Pid)
	} else if p.alive() {
		proc.Interrupt(p.inner.PID)
	}
}

func (p *Process) alive() bool { return p.inner.Born != "" && proc.Born(p.inner.PID) == p.inner.Born }

// Wait is [exec.Cmd.Wait]. When it returns, what the command started is gone too.
// If a limit has ended the command, its standard error gets a line that says so.
func (p *Process) Wait() error {
	defer p.undertaker.Dismiss()
	err := proc.Wait(p.cmd)
	for limit := time.Now().Add(5 * time.Second); p.alive() && time.Now().Before(limit); time.Sleep(time.Millisecond) {
		// A bwrap that was stopped just as it started had not yet tied this to itself.
		p.kill()
	}
	if p.ended != nil {
		close(p.ended)
		p.watching.Wait()
	}
	if p.whyKilled != nil && p.cmd.Stderr != nil {
		fmt.Fprintf(p.cmd.Stderr, "\ncompose: killed, because %v\n", p.whyKilled)
	}
	return err
}
