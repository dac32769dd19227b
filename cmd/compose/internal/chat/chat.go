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
	"github.com/compose/compose/cmd/compose/internal/driver"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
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
	driver.Driver
	Inputs map[string]any
	// Advice returns what follows an error's message, or "".
	Advice func(*runner.Error) string

	In         io.Reader
	Out, Notes io.Writer // for the answers, and for all else

	attachments []llm.Attachment
}

// Interactive reports whether there is a person to edit messages and fill in forms.
func (c *Chat) Interactive() bool { return terminal.IsTerminal(c.In) && terminal.IsTerminal(c.Notes) }

// Open finds the session, and refuses one that could take no message.
func (c *Chat) Open(ctx context.Context) (err error) {
	if c.Session != "" {
		c.Last, err = c.Host.Snapshot(ctx, c.Session)
		if err != nil && !errors.Is(err, session.ErrNotFound) {
			return err
		}
	}
	trial := runner.Request{Prompt: "Hello.", Inputs: c.Inputs, Snapshot: c.Last, Abandon: true, AllowDrift: c.AllowDrift}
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
	} else if c.inFlow() {
		terminal.Line(c.Notes, terminal.Caution, "The flow has not finished.")
		c.showWaysOn()
	}
	input := &editor{in: c.In, out: c.Notes}
	for ctx.Err() == nil {
		terminal.Line(c.Notes, terminal.Plain, "")
		message, err := input.read(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		leave := c.handle(ctx, message)
		if leave {
			return nil
		}
	}
	return ctx.Err()
}

// handle acts on a message or a command. It reports whether that was to leave.
func (c *Chat) handle(ctx context.Context, message string) (leave bool) {
	commands := []string{"/attach", "/exit", "/help", "/quit", "/resume"}
	word, rest, _ := strings.Cut(strings.TrimSpace(message), " ")
	switch {
	case word == "/attach":
		c.attach(strings.Trim(rest, ` "'`)) // a dropped file comes in quotes
	case rest != "" || !strings.HasPrefix(word, "/") || text.Closest(word, commands) == "":
		req := runner.Request{Mode: runner.ModePrompt, Prompt: message, Attachments: c.attachments, Abandon: c.waiting() || c.inFlow()}
		result := c.turn(ctx, req)
		if result.RunID != "" {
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
				err = lines.Err()
				if errors.Is(err, bufio.ErrTooLong) {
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

func (c *Chat) waiting() bool { return c.Last != nil && len(c.Last.Deferred) > 0 }

// inFlow reports whether the session has a flow that has begun and not succeeded.
func (c *Chat) inFlow() bool {
	return c.Last != nil && c.Last.Flow != nil && c.Last.Status != runner.Succeeded
}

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
	interrupted := false
	latest, err := c.Host.Snapshot(ctx, c.Session)
	if err == nil {
		c.Last = latest
		open, _ := c.Host.Runs(ctx, session.RunFilter{Session: c.Session, Open: true}) // the run reports a store that fails
		interrupted = len(open) > 0
	}
	if !interrupted && (c.Last == nil || c.Last.Status == runner.Succeeded) {
		terminal.Line(c.Notes, terminal.Caution, "There is nothing to resume.")
		return
	}
	req := runner.Request{Mode: runner.ModeResume}
	// Drift may alter a call, so with it a run comes first and shows the call as it is today.
	if !interrupted && c.waiting() && !c.AllowDrift {
		req.Answers, _ = c.Ask(ctx, c.Last.Deferred)
		if req.Answers.IsZero() {
			c.showWaiting()
			return
		}
	}
	c.turn(ctx, req)
}

// turn makes a request, and goes on for as long as the person answers what it waits
// for. Ctrl-C cancels it.
func (c *Chat) turn(ctx context.Context, req runner.Request) *runner.Result {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	screen := c.newScreen()
	req.Inputs = c.Inputs
	req.OnEvent = screen.show
	outcome := c.Drive(ctx, session.Request{Request: req})
	result := outcome.Result
	if result == nil {
		result = runner.Refused(outcome.Err)
	}
	screen.answer(result)
	c.showEnd(result, outcome.Usage, outcome.RetrievalUsage)
	return result
}
