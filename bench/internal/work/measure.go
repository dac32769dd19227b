package work

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"time"
)

// An Agent makes one run. It hands the answer's pieces to show as they arrive,
// and approves a call that waits.
type Agent func(ctx context.Context, prompt string, show func(delta string)) error

// A Bench is what a contender builds its agent from.
type Bench struct {
	Job
	Key    string
	Client *http.Client

	report     Report
	replied    time.Time
	repliedCPU float64
}

// Lookup is the tool lookup.
func (*Bench) Lookup(_ context.Context, args Args) (string, error) { return Record(args.Number), nil }

// Ship is the tool ship.
func (b *Bench) Ship(context.Context, Args) (string, error) {
	b.report.Pauses = append(b.report.Pauses, time.Since(b.replied).Seconds())
	b.report.PauseCPU = append(b.report.PauseCPU, cpu()-b.repliedCPU)
	return Shipped, nil
}

// Saved notes the size of a suspended run.
func (b *Bench) Saved(bytes int) { b.report.Saved = bytes }

// stopwatch notes when each reply begins.
type stopwatch struct {
	http.RoundTripper
	bench *Bench
}

func (s stopwatch) RoundTrip(req *http.Request) (*http.Response, error) {
	defer func() { s.bench.replied, s.bench.repliedCPU = time.Now(), cpu() }()
	return s.RoundTripper.RoundTrip(req)
}

// Main does the job that is the program's argument, and prints the report.
func Main(build func(context.Context, *Bench) (Agent, error)) {
	log.SetFlags(0)
	b := &Bench{Key: os.Getenv(KeyEnv), Client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}}
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &b.Job) != nil {
		log.Fatal("this program is started by the benchmark; use go run . in bench/")
	}
	if b.Pause {
		b.Client.Transport = stopwatch{b.Client.Transport, b}
	}
	ctx := context.Background()
	agent, err := build(ctx, b)
	if err == nil {
		err = b.measure(ctx, agent)
	}
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(b.report)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (b *Bench) measure(ctx context.Context, agent Agent) (err error) {
	if b.Seconds == 0 {
		b.report.Runs = 1
		return b.play(ctx, agent, 1)
	}
	if err := play(ctx, agent, Script{Turns: 3, Deltas: 1, Pause: b.Pause}); err != nil {
		return err
	}
	b.report = Report{}
	if b.Profile != "" {
		stop, failure := profile(b.Profile)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	resident, err := memory("VmRSS")
	if err != nil {
		return err
	}
	allocs, began := mallocs(), cpu()
	if b.Crowd > 0 {
		err = b.together(ctx, agent)
	} else {
		for err == nil && cpu()-began < b.Seconds {
			b.report.Runs++
			err = b.play(ctx, agent, b.report.Runs)
		}
	}
	b.report.CPU, b.report.Allocs = cpu()-began, mallocs()-allocs
	peak, failure := memory("VmHWM")
	b.report.Memory = peak - resident
	return errors.Join(err, failure)
}

func (b *Bench) together(ctx context.Context, agent Agent) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var runs sync.WaitGroup
	for i := range b.Crowd {
		runs.Go(func() {
			if err := b.play(ctx, agent, i+1); err != nil {
				stop(err) // the others would wait for it
			}
		})
	}
	runs.Wait()
	b.report.Runs = b.Crowd
	return context.Cause(ctx)
}

func (b *Bench) play(ctx context.Context, agent Agent, run int) error {
	script := b.Script
	script.Run = run
	return play(ctx, agent, script)
}

func play(ctx context.Context, agent Agent, script Script) error {
	var answer strings.Builder
	pieces := 0
	err := agent(ctx, script.Prompt(), func(delta string) {
		if delta != "" {
			answer.WriteString(delta)
			pieces++
		}
	})
	if err == nil && (answer.String() != script.Answer() || pieces < script.Deltas) {
		err = fmt.Errorf("the answer came as %d bytes in %d pieces, not as it was sent", answer.Len(), pieces)
	}
	return err
}

func cpu() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func mallocs() float64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.Mallocs)
}

// memory reads one of Linux's figures for this process, in bytes.
func memory(name string) (kib float64, err error) {
	status, err := os.ReadFile("/proc/self/status")
	if err == nil {
		_, rest, _ := strings.Cut(string(status), name+":")
		_, err = fmt.Sscan(rest, &kib)
	}
	return kib * 1024, err
}

// profile starts the profile of the CPU. Stopping it also writes the heap's.
func profile(name string) (stop func() error, err error) {
	cpuFile, err := os.Create(name + ".cpu.prof")
	if err != nil {
		return nil, err
	}
	return func() error {
		pprof.StopCPUProfile()
		heapFile, err := os.Create(name + ".heap.prof")
		if err != nil {
			return err
		}
		return errors.Join(pprof.WriteHeapProfile(heapFile), heapFile.Close(), cpuFile.Close())
	}, pprof.StartCPUProfile(cpuFile)
}
