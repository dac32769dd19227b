package work

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"
)

// Do hands the job that is the program's argument to do, and prints its report.
// After an error it ends the program.
func Do(do func(context.Context, Job) (Report, error)) {
	log.SetFlags(0)
	var job Job
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &job) != nil {
		log.Fatal("this program is started by the benchmark; use go run . in bench/")
	}
	report, err := do(context.Background(), job)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(report)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// CPU returns the seconds that this process has used.
func CPU() float64 {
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

// StartProfile starts the profile of the CPU, if the job wants one. Stopping it also writes the heap's.
func (j Job) StartProfile() (stop func() error, err error) {
	if j.Profile == "" {
		return func() error { return nil }, nil
	}
	cpuFile, err := os.Create(j.Profile + ".cpu.prof")
	if err != nil {
		return nil, err
	}
	return func() error {
		pprof.StopCPUProfile()
		heapFile, err := os.Create(j.Profile + ".heap.prof")
		if err != nil {
			return err
		}
		return errors.Join(pprof.WriteHeapProfile(heapFile), heapFile.Close(), cpuFile.Close())
	}, pprof.StartCPUProfile(cpuFile)
}
