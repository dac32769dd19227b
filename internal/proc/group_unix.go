//go:build unix

package proc

import (
	"os"
	"os/exec"
	"syscall"
)

func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // also keeps it from the terminal
	dieWithParent(cmd.SysProcAttr)
}

func terminate(leader *os.Process) error {
	if err := syscall.Kill(-leader.Pid, syscall.SIGTERM); err != nil {
		return os.ErrProcessDone
	}
	return nil
}

func killGroup(pid int) {
	_ = syscall.Kill(-pid, syscall.SIGKILL) // the group is usually empty by now
}

// Interrupt sends a group what Ctrl-C would.
func Interrupt(leader int) {
	_ = syscall.Kill(-leader, syscall.SIGINT) // it may have ended already
}
