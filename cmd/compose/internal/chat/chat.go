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
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"

	"github.com/compose/compose/cmd/compose/internal/attach"
	"github.com/compose/compose/cmd/compose/internal/foreground"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// A Chat is one conversation.
type Chat struct {
	foreground.Controller
	Inputs map[string]any
	// Encoding is that of attached texts that are not Unicode, or nil.
	Encoding encoding.Encoding
	// Advice returns what follows an error's message, or "".
	Advice func(*runner.Error) string
	// LoadPlan reads the spec anew, with another main model.
	LoadPlan func(model string) (*compositor.Plan, error)
	// Swapped is told the model that the chat has changed to.
	Swapped func(model string)
	// Farewell says how to pick the session up.
	Farewell func()

	Out io.Writer // for the answers; all else goes to Notes

	attachments []llm.Attachment
	hasSwapped  bool      // the person has changed the model since the last run
	newsFailed  time.Time // when news last could not be taken
}

// Interactive reports whether there is a person to edit messages and fill in forms.
func (c *Chat) Interactive() bool { return terminal.IsTerminal(c.In) && terminal.IsTerminal(c.Notes) }

// Open finds the session, and refuses one that could take no message.
func (c *Chat) Open(ctx context.Context) (err error) {
	if c.Session != "" {
		err = c.Load(ctx)
		if err != nil && !errors.Is(err, session.ErrNotFound) {
			return err
		}
	}
	return c.checkFit(c.Plan)
}

// checkFit refuses a plan with which the session could take no message.
func (c *Chat) checkFit(plan *compositor.Plan) error {
	trial := runner.Request{Prompt: "Hello.", Inputs: c.Inputs, Snapshot: c.Last, Abandon: true, AllowDrift: c.AllowDrift}
	return runner.Validate(plan, trial)
}

// Talk reads and answers messages until the person leaves or ctx is done.
func (c *Chat) Talk(ctx context.Context) error {
	// While this is registered, Ctrl-C never ends the process.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	c.greet()
	c.pickUp(ctx)
	input := &editor{in: c.In, out: c.Notes, hasNews: func() bool { return c.hasNews(ctx) }}
	hasShownMore := true
	for ctx.Err() == nil {
		if hasShownMore {
			terminal.Line(c.Notes, terminal.Plain, "")
		}
		message, err := input.read(ctx)
		if errors.Is(err, errNews) {
			hasShownMore, _ = c.catchUp(ctx)
			continue
		}
		hasShownMore = true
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

// pickUp deals with what the session was left with.
func (c *Chat) pickUp(ctx context.Context) {
	if c.hasNews(ctx) {
		if hadNews, _ := c.catchUp(ctx); hadNews { // that has said what waits
			return
		}
	}
	switch {
	case c.waiting():
		c.resume(ctx)
	case c.inFlow():
		terminal.Line(c.Notes, terminal.Caution, "The flow has not finished.")
		c.showWaysOn()
	case c.Last != nil:
		c.showBackground()
	}
}

// say sends the person's message. It abandons only what the person was told that it would.
func (c *Chat) say(ctx context.Context, message string) {
	known := c.Last
	_, wasStopped := c.catchUp(ctx)
	isUnfinished := c.waiting() || c.inFlow()
	switch {
	case wasStopped:
		terminal.Line(c.Notes, terminal.Caution, "The message is not sent. Up brings it back.")
	case c.isPaused() || isUnfinished && c.Last != known:
		c.hold(ctx, message)
	default:
		result := c.turn(ctx, runner.Request{Mode: runner.ModePrompt, Prompt: message, Attachments: c.attachments, Abandon: isUnfinished})
		if result.RunID != "" {
			c.attachments = nil
		}
	}
}

// Pipe sends each line of In as a message, and stops at a run that does not
// succeed. It returns the last result, or nil if there was no message.
func (c *Chat) Pipe(ctx context.Context) (result *runner.Result, err error) {
	lines := newLineScanner(c.In)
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
			c.catchUp(ctx)
			result = c.turn(ctx, runner.Request{Mode: runner.ModePrompt, Prompt: lines.Text()})
		}
	}
	return result, nil
}

// newLineScanner reads lines of up to the size of a message.
func newLineScanner(in io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(text.NewReader(in))
	lines.Buffer(nil, runner.MaxMessageSize+len("\n"))
	lines.Split(scanLines())
	return lines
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
	files, err := attach.ReadAs(c.Encoding, os.Open, path)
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

// resume asks about the calls that wait, or goes on with a run that has stopped short.
// Another process may have done so, which is shown first.
func (c *Chat) resume(ctx context.Context) {
	known := c.Last
	_, wasStopped := c.catchUp(ctx)
	if wasStopped {
		return
	}
	open, _ := c.Host.Runs(ctx, session.RunFilter{Session: c.Session, Open: true}) // the run reports a store that fails
	interrupted := c.Session != "" && len(open) > 0
	hasSucceeded := c.Last == nil || c.Last.Status == runner.Succeeded
	req := runner.Request{Mode: runner.ModeResume}
	switch {
	case interrupted:
		c.turn(ctx, req)
	case hasSucceeded && (c.Last == nil || len(c.Last.BackgroundCalls) == 0):
		if c.Last == known {
			terminal.Line(c.Notes, terminal.Caution, "There is nothing to resume.")
		}
	case c.AllowDrift && !hasSucceeded:
		// Drift may alter a call, so a run comes first and shows the call as it is today.
		c.turn(ctx, req)
	default:
		c.answer(ctx)
	}
}

// answer asks about the calls that wait, in the background too, and resumes with the answers.
func (c *Chat) answer(ctx context.Context) {
	answers := c.AskBetweenRuns(ctx, slices.Concat(c.Last.Deferred, c.Last.BackgroundCalls))
	hasStopped := c.Last.Status != runner.Succeeded && !c.waiting() || c.Last.Status == runner.Failed && c.isPaused()
	if answers.IsZero() && !hasStopped {
		if !c.hasNews(ctx) {
			c.showWaiting()
			c.showBackground()
		}
		return
	}
	// What was approved must be what was shown.
	defer func(allowed bool) { c.AllowDrift = allowed }(c.AllowDrift)
	c.AllowDrift = false
	c.turn(ctx, runner.Request{Mode: runner.ModeResume, Answers: answers})
}

// turn makes a request, and asks the person for what its run waits for. Ctrl-C cancels it.
func (c *Chat) turn(ctx context.Context, req runner.Request) *runner.Result {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	screen := c.newScreen()
	req.Inputs = c.Inputs
	screen.listen = req.OnEvent
	req.OnEvent = screen.show
	return c.finish(screen, c.Run(ctx, session.Request{Request: req}))
}

// finish shows how a run has ended, and returns its result or one for its refusal.
func (c *Chat) finish(screen *screen, outcome foreground.Outcome) *runner.Result {
	result := outcome.Result
	if result == nil {
		result = runner.Refused(outcome.Err)
	}
	if result.RunID != "" {
		c.hasSwapped = false
	}
	screen.answer(result)
	c.showEnd(result)
	return result
}
