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

	mu       sync.Mutex
	reserved []string
}

// A Process is a started command, with all that it starts in turn.
type Process struct {
	cmd *exec.Cmd
	// inner is the first process in a sandbox. It leads the command's group, and
	// the kernel ends all the others before it.
	inner proc.Group
}

// Start starts cmd, which comes from [exec.CommandContext], in the view's
// writable folder. A nil sandbox does not confine it.
func (s *Sandbox) Start(ctx context.Context, v *View, cmd *exec.Cmd) (*Process, error) {
	if cmd.Dir = v.dir; s == nil || cmd.Err != nil {
		return &Process{cmd: cmd}, proc.Start(ctx, cmd)
	}
	bwrap, err := findBubblewrap()
	if err != nil {
		return nil, err
	}
	options, err := s.options(v, cmd.Env)
	if err != nil {
		return nil, err
	}
	// The options go through a pipe. On the command line anyone could read the
	// secrets, and in bwrap's own environment a variable such as LD_LIBRARY_PATH
	// would act outside the sandbox.
	optionsIn, optionsOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer optionsOut.Close()
	infoIn, infoOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, optionsIn.Close())
	}
	defer infoIn.Close()
	cmd.Args = slices.Concat([]string{bwrap.path}, bwrap.options, []string{"--args", "3", "--info-fd", "4", "--", cmd.Path}, cmd.Args[1:])
	cmd.Path, cmd.Env, cmd.ExtraFiles = bwrap.path, []string{}, []*os.File{optionsIn, infoOut}
	err = proc.Start(ctx, cmd)
	optionsIn.Close()
	infoOut.Close()
	if err != nil {
		return nil, err
	}
	// If bwrap fails from here on, it says why on the command's standard error.
	_, _ = io.WriteString(optionsOut, strings.Join(options, "\x00")+"\x00")
	optionsOut.Close()
	var info struct {
		PID int `json:"child-pid"`
	}
	_ = json.NewDecoder(infoIn).Decode(&info)
	return &Process{cmd, proc.Group{PID: info.PID, Born: proc.Born(info.PID)}}, nil
}

func (s *Sandbox) options(v *View, env []string) ([]string, error) {
	if v.loose != nil {
		return nil, v.loose
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	made, err := v.reserve()
	if s.reserved = append(s.reserved, made...); err != nil {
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
func (p *Process) Wait() error {
	err := proc.Wait(p.cmd)
	for limit := time.Now().Add(5 * time.Second); p.alive() && time.Now().Before(limit); time.Sleep(time.Millisecond) {
		// A bwrap that was stopped just as it started had not yet tied this to itself.
		if inner, err := os.FindProcess(p.inner.PID); err == nil {
			_, _ = inner.Kill(), inner.Release()
		}
	}
	return err
}
