package eval

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
)

const (
	commandTimeout = 5 * time.Minute
	// failingStatus is the exit status by which a command fails a try.
	failingStatus = 1
	// maxReason is how many characters of a scorer's reason are kept.
	maxReason = 1000
)

// A commandStage has the user's command mark the tries.
type commandStage struct {
	command     string
	concurrency int
	results     *results
	kept        *keptMarks

	total         int
	done, earlier atomic.Int64
}

func (e *Evaluation) scoreByCommand(ctx context.Context, r *results) error {
	name := commandDigest(e.Command)
	// The command itself stays out of the report, since it may hold a key.
	r.Scorers = append(r.Scorers, scorer{Name: "the scorer", Digest: name})
	kept, err := openKeptMarks(e.workPath("scorer-" + name + ".jsonl"))
	if err != nil {
		return err
	}
	defer kept.close()
	stage := &commandStage{command: e.Command, concurrency: e.Batch.Concurrency, results: r, kept: kept}
	for range r.scored() {
		stage.total++
	}
	return e.Show(ctx, "scorer", stage)
}

// shellWord matches a word of a command, with the sign that sends output to it if it has one.
var shellWord = lazy.Regexp(`(>\s*)?("[^"]*"|'[^']*'|[^\s;|&<>()]+)`)

// commandDigest covers a command and the files that it names, but for those that it writes to.
func commandDigest(command string) string {
	parts := []any{command}
	for _, word := range shellWord().FindAllStringSubmatch(command, -1) {
		path := os.ExpandEnv(strings.Trim(word[2], `"'`))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && word[1] == "" {
			parts = append(parts, fileDigest(path))
		}
	}
	return digest(parts...)
}

func (s *commandStage) Progress() batch.Progress {
	return batch.Progress{Total: s.total, Succeeded: int(s.done.Load()), Earlier: int(s.earlier.Load())}
}

func (s *commandStage) Run(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(s.concurrency)
	for row, t := range s.results.scored() {
		group.Go(func() error {
			m, err := s.mark(running, row, t)
			t.Marks = append(t.Marks, m)
			s.done.Add(1)
			return err
		})
	}
	return group.Wait()
}

// mark returns the mark that an earlier command has kept, or else gets one and keeps it.
func (s *commandStage) mark(ctx context.Context, row batch.Row, t *try) (mark, error) {
	type resultWithCalls struct {
		*runner.Result
		Calls []*call `json:"calls"`
	}
	input, err := schema.Encode(map[string]any{"row": row.Cells, "result": resultWithCalls{t.result, t.calls}})
	if err != nil {
		return mark{}, err
	}
	key := digest(input)
	if m, ok := s.kept.earlier[key]; ok {
		s.earlier.Add(1)
		return m, nil
	}
	m := runScorer(ctx, s.command, append(input, '\n'))
	if ctx.Err() != nil || m.Outcome == broken {
		return m, ctx.Err()
	}
	return m, s.kept.add(key, m)
}

func runScorer(ctx context.Context, command string, input []byte) mark {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	if runtime.GOOS == "windows" {
		cmd = exec.CommandContext(ctx, "cmd", "/C", command)
	}
	stdout := &proc.Buffer{Head: maxReason}
	stderr := &proc.Buffer{Tail: maxReason}
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	err := proc.Start(ctx, cmd)
	if err == nil {
		err = proc.Wait(cmd)
	}

	said := cmp.Or(strings.TrimSpace(stdout.String()), strings.TrimSpace(stderr.String()))
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return mark{Outcome: broken, Reason: fmt.Sprintf("it did not end within %s", commandTimeout)}
	case err == nil:
		return mark{Outcome: pass, Reason: said}
	case exited && exit.ExitCode() == failingStatus:
		return mark{Outcome: fail, Reason: said}
	}
	return mark{Outcome: broken, Reason: strings.TrimSuffix(fmt.Sprintf("%v: %s", err, strings.TrimSpace(stderr.String())), ": ")}
}
