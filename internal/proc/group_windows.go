package proc

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func terminate(leader *os.Process) error {
	if exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run() != nil {
		return leader.Kill()
	}
	return nil
}

// Windows cannot find the descendants of a process that has exited.
func killGroup(int) {}

// Interrupt ends a group, since Windows has no signal that asks it to stop.
func Interrupt(leader int) {
	if process, err := os.FindProcess(leader); err == nil {
		_ = terminate(process) // it may have ended already
	}
}
