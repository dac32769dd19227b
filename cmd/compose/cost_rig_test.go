//go:build linux

package main

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/compose/compose/internal/testkit/rig"
)

// A process that passes either cap is killed, and its benchmark fails.
const (
	memoryCap = 2 << 30
	timeCap   = 2 * time.Minute
)

// A cost is what the measured processes took for one input.
type cost struct {
	cpu     time.Duration
	peak    int // bytes resident
	input   int // bytes
	refused bool
}

// A trial is a folder with a store of its own, in which one input is measured.
type trial struct {
	*testing.B
	dir string
	cost
}

func newTrial(b *testing.B) *trial {
	b.Setenv("MODEL_KEY", "sk-0123456789abcdef")
	return &trial{B: b, dir: b.TempDir()}
}

func (t *trial) write(name string, content []byte) {
	t.Helper()
	rig.Must(t, os.WriteFile(filepath.Join(t.dir, name), content, 0o600))
}

// spec writes agent.yaml, whose model gives the replies in turn and then says "done".
// The model has a key, as most do, so that every input is searched for a secret.
func (t *trial) spec(tool, limits string, replies ...http.HandlerFunc) {
	var asked atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		reply := answerWith(`"content": "done"`)
		if turn := int(asked.Add(1)); turn <= len(replies) {
			reply = replies[turn-1]
		}
		reply(w, r)
	}))
	t.Cleanup(provider.Close)
	t.write("agent.yaml", fmt.Appendf(nil, `
limits: {%s}
layers:
  - type: history
  - {type: tools, config: {tools: [{name: act, description: Act., parameters: {type: object}, %s}]}}
  - {type: model, config: {provider: openai, model: m, base_url: %q, api_key_env: MODEL_KEY, context_window: 200000, retries: 0}}
`, limits, tool, provider.URL))
}

// answerWith replies with a chat completion whose message has these members.
func answerWith(members string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices": [{"finish_reason": "stop", "message": {"role": "assistant", %s}}]}`, members)
	}
}

// run runs the command under the caps, and returns its cost and its exit code.
func (t *trial) run(args ...string) (cost, int) {
	t.Helper()
	cmd := exec.Command("compose", args...)
	cmd.Dir = t.dir
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+t.dir, "COMPOSE_STORE=", "COMPOSE_MODEL=")
	rig.Must(t, cmd.Start())
	stop := t.watch(cmd.Process)
	_ = cmd.Wait() // the exit code tells
	state := cmd.ProcessState
	return cost{cpu: state.UserTime() + state.SystemTime(), peak: stop()}, state.ExitCode()
}

// prepare runs a command that is not measured.
func (t *trial) prepare(want int, args ...string) {
	t.Helper()
	if _, code := t.run(args...); code != want {
		t.Fatalf("compose %v exited with %d, want %d", args, code, want)
	}
}

// measure adds a command to the trial's cost. Any exit code but 0 is a refusal.
func (t *trial) measure(args ...string) {
	t.Helper()
	spent, code := t.run(args...)
	t.cpu += spent.cpu
	t.peak = max(t.peak, spent.peak)
	t.refused = t.refused || code != 0
}

// serve starts a server on the trial's folder and store.
func (t *trial) serve(flags ...string) *nodeProcess {
	return startNode(t.B, t.dir, filepath.Join(t.dir, "sessions.db"), flags...)
}

// measureServer takes as the trial's cost what a server spends while use runs.
func (t *trial) measureServer(node *nodeProcess, use func()) {
	stop := t.watch(node.cmd.Process)
	defer func() { t.peak = stop() }()
	before := t.cpuOf(node.cmd.Process)
	use()
	t.cpu = t.cpuOf(node.cmd.Process) - before
}

// cpuOf reads a live process's CPU clock, whose id is as clock_getcpuclockid makes it.
func (t *trial) cpuOf(process *os.Process) time.Duration {
	var spent unix.Timespec
	rig.Must(t, unix.ClockGettime(int32(^process.Pid<<3|2), &spent))
	return time.Duration(spent.Nano())
}

var highWater = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// watch holds a process to the caps until stop is called, which returns its peak
// memory. The peak in a child's rusage would start at that of this process.
func (t *trial) watch(process *os.Process) (stop func() int) {
	done := make(chan struct{})
	result := make(chan int)
	go func() {
		peak := 0
		deadline := time.Now().Add(timeCap)
		for stopped := false; !stopped; {
			select {
			case <-done:
				stopped = true
			case <-time.After(2 * time.Millisecond):
			}
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid)) // it may have ended
			if found := highWater.FindSubmatch(status); found != nil {
				kibibytes, _ := strconv.Atoi(string(found[1]))
				peak = max(peak, kibibytes<<10)
			}
			if peak > memoryCap || time.Now().After(deadline) {
				t.Errorf("killed at %d MB, past the cap on memory or time", peak/1e6)
				_ = process.Kill()
				break
			}
		}
		result <- peak
	}()
	return func() int {
		close(done)
		return <-result
	}
}

// noise returns a PNG of about side × side bytes.
func noise(t testing.TB, side int, seed byte) []byte {
	picture := image.NewGray(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(picture.Pix) // it never fails
	var out bytes.Buffer
	encoder := png.Encoder{CompressionLevel: png.NoCompression}
	rig.Must(t, encoder.Encode(&out, picture))
	return out.Bytes()
}
