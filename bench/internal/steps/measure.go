package steps

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/compose/compose/bench/internal/work"
	"github.com/compose/compose/internal/testkit/pgserver"
)

// measuredShare is how many times longer the measuring is than the warming up.
const measuredShare = 3

// readBack is about how many of the measured runs are read back from the database.
const readBack = 50

// A finished run has the benchmark's name for it, and the engine's id.
type finished struct{ name, id string }

// Main does the job that is the program's argument, and prints the report.
func Main(build func(context.Context, *Bench) (Engine, error)) {
	work.Do(func(ctx context.Context, job work.Job) (work.Report, error) {
		b := &Bench{Job: job, calls: map[string][]int{}}
		engine, err := build(ctx, b)
		if err != nil {
			return work.Report{}, err
		}
		return b.measure(ctx, engine)
	})
}

func (b *Bench) measure(ctx context.Context, engine Engine) (work.Report, error) {
	warmUp := time.Duration(b.Seconds * float64(time.Second))
	if _, err := b.keepRunning(ctx, engine, "warm-up", warmUp); err != nil {
		return work.Report{}, err
	}
	stopProfile, err := b.StartProfile()
	if err != nil {
		return work.Report{}, err
	}

	databaseBefore := b.databaseCPU()
	cpuBefore := work.CPU()
	began := time.Now()
	runs, err := b.keepRunning(ctx, engine, "run", measuredShare*warmUp)
	report := work.Report{Runs: len(runs), Elapsed: time.Since(began).Seconds(), CPU: work.CPU() - cpuBefore}
	report.DatabaseCPU = b.databaseCPU() - databaseBefore

	err = errors.Join(err, stopProfile())
	for i := len(runs) - 1; i >= 0 && err == nil; i -= 1 + len(runs)/readBack {
		err = b.checkStored(ctx, engine, runs[i])
	}
	return report, err
}

func (b *Bench) databaseCPU() float64 {
	if b.Database == "" {
		return 0
	}
	return pgserver.CPU(b.DatabasePID).Seconds()
}

// keepRunning has each client make one run after another until the time is up, and at least one.
func (b *Bench) keepRunning(ctx context.Context, engine Engine, prefix string, duration time.Duration) ([]finished, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	deadline := time.Now().Add(duration)
	var (
		clients sync.WaitGroup
		mu      sync.Mutex
		runs    []finished
	)
	for client := range b.Flow.Clients {
		clients.Go(func() {
			for n := 0; n == 0 || time.Now().Before(deadline); n++ {
				name := fmt.Sprintf("%s %d.%d", prefix, client, n)
				id, output, err := engine.Run(ctx, name)
				if err == nil {
					err = b.checkRun(name, output)
				}
				if err != nil {
					stop(err)
					return
				}
				mu.Lock()
				runs = append(runs, finished{name, id})
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	return runs, context.Cause(ctx)
}
