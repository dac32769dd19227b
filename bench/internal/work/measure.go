package work

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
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
	b.report.PauseCPU = append(b.report.PauseCPU, CPU()-b.repliedCPU)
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
	defer func() { s.bench.replied, s.bench.repliedCPU = time.Now(), CPU() }()
	return s.RoundTripper.RoundTrip(req)
}

// Main does the job that is the program's argument with an agent, and prints the report.
func Main(build func(context.Context, *Bench) (Agent, error)) {
	Do(func(ctx context.Context, job Job) (Report, error) {
		b := &Bench{Job: job, Key: os.Getenv(KeyEnv), Client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}}
		if b.Pause {
			b.Client.Transport = stopwatch{b.Client.Transport, b}
		}
		agent, err := build(ctx, b)
		if err != nil {
			return Report{}, err
		}
		err = b.measure(ctx, agent)
		return b.report, err
	})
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
	stopProfile, err := b.StartProfile()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopProfile()) }()
	resident, err := memory("VmRSS")
	if err != nil {
		return err
	}
	allocs, began := mallocs(), CPU()
	if b.Crowd > 0 {
		err = b.together(ctx, agent)
	} else {
		for err == nil && CPU()-began < b.Seconds {
			b.report.Runs++
			err = b.play(ctx, agent, b.report.Runs)
		}
	}
	b.report.CPU, b.report.Allocs = CPU()-began, mallocs()-allocs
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
