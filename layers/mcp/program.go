package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/proc"
)

const (
	maxMessage = 16 << 20
	// keptOutput is how many bytes of a server's other output are kept for errors.
	keptOutput = 2 << 10
	// exitTimeout is how long a server has to exit once its input is closed.
	exitTimeout = 500 * time.Millisecond
)

var errTooLarge = fmt.Errorf("the server sent a message of more than %d MiB", maxMessage>>20)

// A program is a server that speaks on its standard input and output.
type program struct {
	path string
	args []string
	env  func(secret string) map[string]string
	dir  string
}

func (p *program) key() string { return fmt.Sprintf("%q %q", p.args, p.env("")) }

// open starts the program. It is not recorded as a process of the run that
// needed it first, since it outlives that run.
func (p *program) open(_ context.Context, with *access) (sdk.Connection, error) {
	env := p.env(with.latest())
	secrets := with.secrets()
	processCtx, stop := context.WithCancel(context.Background())
	output, written := io.Pipe()
	running := &process{
		output: output, lines: bufio.NewScanner(output), stop: stop, exited: make(chan struct{}),
		stray:  &proc.Buffer{Tail: keptOutput, Secrets: secrets},
		stderr: &proc.Buffer{Tail: keptOutput, Secrets: secrets},
	}
	running.lines.Buffer(nil, maxMessage+len("\n"))
	cmd := exec.CommandContext(processCtx, p.path, p.args...)
	cmd.Dir = p.dir
	cmd.Env = proc.Env(env)
	cmd.Stdout = written
	cmd.Stderr = running.stderr
	var err error
	running.input, err = cmd.StdinPipe()
	if err == nil {
		err = proc.Start(processCtx, cmd)
	}
	if err != nil {
		stop()
		return nil, err
	}
	go func() {
		defer close(running.exited)
		_ = proc.Wait(cmd) // cmd.ProcessState says how it ended
		written.CloseWithError(fmt.Errorf("the server ended (%v)", cmd.ProcessState))
	}()
	return running, nil
}

// A process is the connection to a running program. Unlike the SDK's own, it
// survives stray output and ends the program's whole group.
type process struct {
	input   io.WriteCloser
	writing sync.Mutex
	output  *io.PipeReader
	lines   *bufio.Scanner
	stray   *proc.Buffer          // the lines of standard output that are not messages
	stderr  *proc.Buffer          // kept apart from stray, or a line could split a secret and defeat its masking
	readErr atomic.Pointer[error] // why no more can be read
	stop    context.CancelFunc
	exited  chan struct{}
}

func (*process) SessionID() string { return "" }

func (p *process) Read(context.Context) (jsonrpc.Message, error) {
	for p.lines.Scan() {
		line := p.lines.Bytes()
		// A banner with no line break of its own may stand before a message.
		if message, err := jsonrpc.DecodeMessage(line[max(0, bytes.IndexByte(line, '{')):]); err == nil {
			return message, nil
		}
		fmt.Fprintf(p.stray, "%s\n", line)
	}
	err := p.lines.Err() // never nil, since the pipe is closed with a reason
	if errors.Is(err, bufio.ErrTooLong) {
		err = errTooLarge
	}
	if !errors.Is(err, io.ErrClosedPipe) {
		p.readErr.Store(&err)
	}
	return nil, err
}

func (p *process) Write(ctx context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	x := exchangeOf(ctx)
	x.sent.Store(true)
	done := make(chan error, 1)
	go func() { // a server that does not read must not hold up a cancel
		p.writing.Lock()
		defer p.writing.Unlock()
		n, err := p.input.Write(append(data, '\n'))
		if n < len(data) {
			x.sent.Store(false)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *process) Close() error {
	_ = p.input.Close() // it may be closed already
	select {
	case <-p.exited:
	case <-time.After(exitTimeout):
		p.output.Close()
	}
	p.stop()
	<-p.exited
	return nil
}

// explain adds to an error why reading stopped, and the program's last output.
func (p *process) explain(err error) error {
	if readErr := p.readErr.Load(); readErr != nil && !errors.Is(err, *readErr) {
		err = fmt.Errorf("%w; %w", err, *readErr)
	}
	output := strings.TrimSpace(p.stray.String() + p.stderr.String())
	if output != "" {
		return fmt.Errorf("%w; its last output:\n%s", err, output)
	}
	return err
}
