package proc

import (
	"errors"
	"os"
	"sync"
	"syscall"
)

// A Process identifies a process well enough for another to tell that it has ended.
type Process struct {
	PID  int    `json:"pid"`
	Born string `json:"born,omitempty"`
	// Machine is the host's name, where the system has no Born.
	Machine string `json:"machine,omitempty"`
}

// Self returns this process.
func Self() Process { return self() }

var self = sync.OnceValue(func() Process {
	p := Process{PID: os.Getpid(), Born: Born(os.Getpid())}
	if p.Born == "" {
		p.Machine, _ = os.Hostname() // without a name, nobody can tell
	}
	return p
})

// Gone reports whether the process is known to have ended, which it can be only
// on its own machine.
func (p Process) Gone() bool {
	if p.Born != "" { // /proc may hide the processes of other users
		return sameBoot(p.Born) && Born(p.PID) != p.Born && !errors.Is(probe(p.PID), os.ErrPermission)
	}
	return p.Machine != "" && p.Machine == Self().Machine && errors.Is(probe(p.PID), os.ErrProcessDone)
}

// probe returns [os.ErrProcessDone] if no process has the id.
func probe(pid int) error {
	process, err := os.FindProcess(pid) // only Windows fails here
	if errors.Is(err, os.ErrPermission) {
		return err
	} else if err != nil {
		return os.ErrProcessDone
	}
	defer process.Release() //nolint:errcheck // it frees a handle
	return process.Signal(syscall.Signal(0))
}
