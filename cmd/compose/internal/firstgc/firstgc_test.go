package firstgc

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const childVariable = "FIRSTGC_CHILD"

// TestMain lets the test program stand for a command, in a process of its own.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	allocate(6 << 20)
	fmt.Println("collected:", metric("/gc/cycles/total:gc-cycles") > 0)

	runtime.GC()
	deadline := time.Now().Add(10 * time.Second)
	for metric("/gc/gogc:percent") == percent && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond) // a cleanup runs on another goroutine
	}
	fmt.Println("percent afterwards:", metric("/gc/gogc:percent"))
}

var garbage []byte

func allocate(size int) {
	for range size >> 10 {
		garbage = make([]byte, 1<<10)
	}
}

func metric(name string) uint64 {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

func TestOnlyTheFirstCollectionIsPutOffAndOnlyWithoutGOGC(t *testing.T) {
	for gogc, want := range map[string]string{
		"":   "collected: false\npercent afterwards: 100\n",
		"10": "collected: true\npercent afterwards: 10\n",
	} {
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env = append(os.Environ(), childVariable+"=1", "GOGC="+gogc, "GOMEMLIMIT=off")
		got, err := child.Output()
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, string(got)); diff != "" {
			t.Errorf("with GOGC=%s (-want +got):\n%s", gogc, diff)
		}
	}
}
