package proc_test

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/internal/testkit/rig"
)

// start runs a shell with a child, both deaf to SIGTERM, and returns the child's id.
func start(ctx context.Context, t *testing.T) (cmd *exec.Cmd, group proc.Group, child int) {
	cmd = exec.CommandContext(ctx, "sh", "-c", `trap "" TERM; sleep 60 & echo $!; wait`)
	out, _ := cmd.StdoutPipe()
	if err := proc.Start(proc.WithRecorder(ctx, func(g proc.Group) { group = g }), cmd); err != nil {
		t.Fatal(err)
	}
	if _, err := fmt.Fscanln(bufio.NewReader(out), &child); err != nil {
		t.Fatal(err)
	}
	return cmd, group, child
}

func awaitEnd(t *testing.T, pid int) {
	for deadline := time.Now().Add(10 * time.Second); proc.Born(pid) != ""; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the process %d lives on", pid)
		}
	}
}

func TestCancelEndsTheWholeGroup(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cmd, _, child := start(ctx, t)
	cancel()
	rig.Equal(t, fmt.Sprint(proc.Wait(cmd)), "signal: killed")
	awaitEnd(t, child)
}

func TestKillSparesAnotherProcessWithTheSameID(t *testing.T) {
	cmd, group, child := start(t.Context(), t)
	proc.Group{PID: group.PID, Born: group.Born + "0"}.Kill()
	proc.Group{PID: group.PID}.Kill()
	time.Sleep(50 * time.Millisecond) // a signal takes a moment to arrive
	rig.Equal(t, proc.Born(group.PID), group.Born)
	group.Kill()
	awaitEnd(t, child)
	rig.Equal(t, fmt.Sprint(proc.Wait(cmd)), "signal: killed")
}
