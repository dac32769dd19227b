//go:build unix

package proc

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// An Undertaker is a small process that kills others if this one dies, in
// whatever way. It knows by the end of its input. A nil one does nothing.
type Undertaker struct {
	cmd  *exec.Cmd
	list io.Writer
}

// NewUndertaker starts one, which keeps the given files open until its work is
// done. It returns nil if it cannot, as on a system with no shell.
func NewUndertaker(keep ...*os.File) *Undertaker {
	cmd := exec.Command("/bin/sh", "-c", `while read -r id; do ids="$ids $id"; done; kill -s KILL -- $ids`)
	cmd.Env, cmd.ExtraFiles, cmd.SysProcAttr = []string{}, keep, &syscall.SysProcAttr{Setsid: true}
	list, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return nil
	}
	return &Undertaker{cmd, list}
}

// Add names a process, and with it the group that it leads or will lead.
func (u *Undertaker) Add(pid int) {
	if u != nil && pid > 1 {
		fmt.Fprintf(u.list, "%d -%[1]d\n", pid)
	}
}

// Dismiss ends the undertaker, which then kills nothing.
func (u *Undertaker) Dismiss() {
	if u != nil {
		_, _ = u.cmd.Process.Kill(), u.cmd.Wait() // that it was killed is no news
	}
}
