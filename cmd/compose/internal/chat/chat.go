// Package chat holds a conversation with a spec in a terminal.
package chat

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/compose/compose/cmd/compose/internal/attach"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// Help lists the keys and the commands.
const Help = `Enter         send
Alt-Enter     new line (or Ctrl-J)
Up, Down      earlier messages
Ctrl-C        stop the answer
Ctrl-D        leave (or /exit)
/attach FILE  add to the next message
/resume       go on after a stop`

// A Chat is one conversation.
type Chat struct {
	Plan *compositor.Plan
	Host *session.Host
	// Base has what each request shares. Its Session is set once there is one, unless NoStore.
	Base    session.Request
	NoStore bool

	In         io.Reader
	Out, Notes io.Writer // for the answers, and for all else

	last        *snapshot.Snapshot
	attachments []llm.Attachment
}

// Interactive reports whether there is a person to edit messages and fill in forms.
func (c *Chat) Interactive() bool { return terminal.IsTerminal(c.In) && terminal.IsTerminal(c.Notes) }

// Open finds the session, and refuses one that could take no message.
func (c *Chat) Open(ctx context.Context) (err error) {
	if name := c.Base.Session; name != "" {
		if c.last, err = c.Host.Snapshot(ctx, name); err != nil && !errors.Is(err, session.ErrNotFound) {
			return err
		}
	}
	trial := c.Base.Request
	trial.Prompt, trial.Snapshot, trial.Abandon = "Hello.", c.last, true
	return runner.Validate(c.Plan, trial)
}

// Talk reads and answers messages until the person leaves or ctx is done.
func (c *Chat) Talk(ctx context.Context) error {
	// While this is registered, Ctrl-C never ends the process.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	c.greet()
	if c.waiting() {
		c.resume(ctx)
	}
	for input := (&editor{in: c.In, out: c.Notes}); ctx.Err() == nil; {
		terminal.Line(c.Notes, terminal.Plain, "")
		message, err := input.read(ctx)
		if errors.Is(err, io.EOF) || err == nil && c.handle(ctx, message) {
			return nil
		} else if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	return ctx.Err()
}

// handle acts on a message or a command. It reports whether that was to leave.
func (c *Chat) handle(ctx context.Context, message string) (leave bool) {
	commands := []string{"/attach", "/exit", "/help", "/quit", "/resume"}
	switch word, rest, _ := strings.Cut(strings.TrimSpace(message), " "); {
	case word == "/attach":
		c.attach(strings.Trim(rest, ` "'`)) // a dropped file comes in quotes
	case rest != "" || !strings.HasPrefix(word, "/") || text.Closest(word, commands) == "":
		req := runner.Request{Mode: runner.ModePrompt, Prompt: message, Attachments: c.attachments, Abandon: c.waiting()}
		if result := c.turn(ctx, req); result.RunID != "" {
			c.attachments = nil
		}
	case word == "/exit" || word == "/quit":
		return true
	case word == "/resume":
		c.resume(ctx)
	case word == "/help":
		terminal.Line(c.Notes, terminal.Plain, "%s", Help)
	default:
		terminal.Line(c.Notes, terminal.Caution, "There is no command %s%s", word, text.Hint(word, commands))
	}
	return false
}

// Pipe sends each line of In as a message, and stops at a run that does not
// succeed. It returns the last result, or nil if there was no message.
func (c *Chat) Pipe(ctx context.Context) (result *runner.Result, err error) {
	lines := bufio.NewScanner(text.NewReader(c.In))
	lines.Buffer(nil, runner.MaxMessageSize)
	lines.Split(scanLines())
	for result == nil || result.Status == runner.Succeeded {
		scanned := make(chan bool, 1)
		go func() { scanned <- lines.Scan() }()
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case more := <-scanned:
			if !more {
				if err = lines.Err(); errors.Is(err, bufio.ErrTooLong) {
					err = fmt.Errorf("a line is longer than %d MiB", runner.MaxMessageSize>>20)
				}
				return result, err
			}
		}
		if strings.TrimSpace(lines.Text()) != "" {
			result = c.turn(ctx, runner.Request{Mode: runner.ModePrompt, Prompt: lines.Text()})
		}
	}
	return result, nil
}

// scanLines is [bufio.ScanLines], but does not search a long line again after each read.
func scanLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

func (c *Chat) waiting() bool { return c.last != nil && len(c.last.Deferred) > 0 }

func (c *Chat) attach(path string) {
	files, err := attach.Read(os.Open, path)
	if path == "" {
		err = errors.New("name a file: /attach FILE")
	}
	if err != nil {
		terminal.Line(c.Notes, terminal.Failure, "%v", err)
		return
	}
	c.attachments = append(c.attachments, files...)
	terminal.Line(c.Notes, terminal.Faint, "%s goes with the next message.", files[0].Name)
}

// resume looks the session up again, since another process may have answered its calls.
func (c *Chat) resume(ctx context.Context) {
	req, interrupted := runner.Request{Mode: runner.ModeResume}, false
	if latest, err := c.Host.Snapshot(ctx, c.Base.Session); err == nil {
		open, _ := c.Host.Runs(ctx, session.RunFilter{Session: c.Base.Session, Open: true}) // the run reports a store that fails
		c.last, interrupted = latest, len(open) > 0
	}
	switch {
	case interrupted:
	case c.last == nil || c.last.Status == runner.Succeeded:
		terminal.Line(c.Notes, terminal.Caution, "There is nothing to resume.")
		return
	case c.waiting():
		if req.Answers, _ = terminal.Ask(ctx, c.In, c.Notes, c.last.Deferred); req.Answers.IsZero() {
			c.showWaiting()
			return
		}
	}
	c.turn(ctx, req)
}

// turn makes a request, and goes on for as long as the person answers what it waits for.
func (c *Chat) turn(ctx context.Context, req runner.Request) *runner.Result {
	var used, retrieval llm.Usage
	asking := c.Interactive()
	for {
		result := c.run(ctx, req)
		used = used.Add(result.Usage)
		retrieval = retrieval.Add(result.RetrievalUsage)
		req = runner.Request{Mode: runner.ModeResume}
		if asking && result.Status == runner.Suspended {
			req.Answers, asking = terminal.Ask(ctx, c.In, c.Notes, result.Deferred)
		}
		if req.Answers.IsZero() {
			c.showEnd(result, used, retrieval)
			return result
		}
	}
}

// run makes one run, which Ctrl-C cancels.
func (c *Chat) run(ctx context.Context, asked runner.Request) *runner.Result {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	req, screen := c.Base, c.newScreen()
	req.Request = asked
	if req.Inputs, req.AllowDrift, req.OnEvent = c.Base.Inputs, c.Base.AllowDrift, screen.show; c.NoStore {
		req.Snapshot = c.last
	}
	result, err := c.Host.Run(ctx, c.Plan, req)
	if result == nil {
		return runner.Refused(err)
	}
	if c.last = cmp.Or(result.Snapshot, c.last); !c.NoStore {
		c.Base.Session = result.Session
	}
	screen.answer(result)
	return result
}
