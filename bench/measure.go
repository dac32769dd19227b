package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/bench/internal/fake"
	"github.com/compose/compose/bench/internal/work"
)

// processTimeout is the longest that one contender's process may run.
const processTimeout = 15 * time.Minute

// measureAll lets the contenders take turns within each round, so that a busy
// spell of the machine falls on all of them.
func (l *lab) measureAll(ctx context.Context, entered []contender, chosen []trial) (results, error) {
	measured := results{}
	for _, t := range chosen {
		if slices.ContainsFunc(entered, t.admits) {
			log.Print("measuring ", t)
		}
		for round := range l.rounds {
			for _, c := range entered {
				if !t.admits(c) || round > 0 && (t.once || !c.isGo()) {
					continue
				}
				samples, err := l.samples(ctx, c, t)
				if err != nil {
					return nil, err
				}
				measured.add(c, t, samples)
			}
		}
	}
	return measured, nil
}

// checkAll runs a brief form of each distinct trial, to check that every contender
// does the work. It keeps no measurements.
func (l *lab) checkAll(ctx context.Context, entered []contender, chosen []trial) error {
	for _, c := range entered {
		var done []trial
		for _, t := range chosen {
			t = t.brief()
			if !t.admits(c) || slices.ContainsFunc(done, t.sameJob) {
				continue
			}
			if _, err := l.samples(ctx, c, t); err != nil {
				return err
			}
			done = append(done, t)
		}
		fmt.Println("ok", c, done)
	}
	return nil
}

// samples takes one round's samples, which share a folder. If there are several,
// the first is dropped, because it also creates the store.
func (l *lab) samples(ctx context.Context, c contender, t trial) (samples []sample, err error) {
	dir, err := os.MkdirTemp(l.dir, "store")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if !c.isGo() {
		t.starts = min(t.starts, 1)
	}
	for range max(t.starts, 1) {
		s, err := l.sample(ctx, c, t, dir)
		if err != nil {
			return nil, fmt.Errorf("%s in the trial %s: %w", c, t, err)
		}
		samples = append(samples, s)
	}
	return samples[min(len(samples)-1, 1):], nil
}

// sample starts one process, with a server of its own, and checks its work.
func (l *lab) sample(ctx context.Context, c contender, t trial, dir string) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, processTimeout)
	defer cancel()
	server := fake.Start()
	defer server.Close()
	job := work.Job{Script: t.script, Flow: t.flow, Past: t.past, URL: server.URL + "/v1", Dir: dir}
	job.Run = 1
	if t.starts == 0 {
		job.Seconds = l.seconds
	}
	if l.profiles != "" {
		job.Profile = filepath.Join(l.profiles, c.name+"-"+t.name)
	}
	if t.table == postgresTable {
		job.Database, err = l.newDatabase(ctx)
		if err != nil {
			return s, err
		}
		job.DatabasePID = l.postgres.PID()
	}
	cmd := l.prepare(ctx, c, t, job)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return s, fmt.Errorf("%w\n%s", cmp.Or(ctx.Err(), server.Err(), err), stderr.Bytes())
	}
	if t.table != agentTable && stderr.Len() > 0 {
		log.Printf("%s warned: %.1000s", c, stderr.Bytes())
	}
	switch {
	case !t.command:
		err = json.Unmarshal(output, &s.Report)
	case strings.TrimSpace(string(output)) != strings.TrimSpace(job.Answer()):
		err = fmt.Errorf("it printed %q", output)
	}
	if err == nil && job.Pause && len(s.Pauses) != s.Runs {
		err = fmt.Errorf("the approved tool ran %d times in %d runs", len(s.Pauses), s.Runs)
	}
	s.processCPU = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	if program, err := os.Stat(cmd.Path); err == nil && c.isGo() {
		s.binarySize = program.Size()
	}
	return s, cmp.Or(err, server.Verify(job.Script, s.Runs))
}

// prepare returns the command for a job. Of the user's environment it gets only
// PATH, since the rest might turn on a proxy, tracing or a setting of the garbage collector.
func (l *lab) prepare(ctx context.Context, c contender, t trial, job work.Job) *exec.Cmd {
	argument, _ := json.Marshal(job) // plain values always encode
	var cmd *exec.Cmd
	switch {
	case t.command:
		cmd = exec.CommandContext(ctx, l.command(), "run", "agent.yaml", job.Prompt(), "--store", filepath.Join(job.Dir, "sessions.db"))
	case c.isGo():
		cmd = exec.CommandContext(ctx, l.program(c), string(argument))
	default:
		cmd = exec.CommandContext(ctx, l.program(c), "-B", filepath.Join(pythonFolder, c.script), string(argument))
	}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + job.Dir, "BENCH_URL=" + job.URL, work.KeyEnv + "=" + fake.Key}
	return cmd
}
