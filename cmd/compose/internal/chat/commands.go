package chat

import (
	"context"
	"strings"
	"unicode"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// Help lists the keys and the commands.
const Help = `Enter          send
Alt-Enter      new line (or Ctrl-J)
Up, Down       earlier messages
Ctrl-C         stop the answer
Ctrl-D         leave (or /exit, /quit)
/attach FILE   add to the next message
/resume        go on after a stop, or answer what waits
/model [NAME]  show the model, or change to a layer or PROVIDER/NAME
/clear         start a new session
/compact       replace the conversation so far by a summary
/cost          show what the session has used
//TEXT         send a message that begins with one slash`

// handle acts on a message or a command. It reports whether that was to leave.
func (c *Chat) handle(ctx context.Context, message string) (leave bool) {
	line := strings.TrimSpace(message)
	switch {
	case strings.HasPrefix(line, "//"):
		c.say(ctx, line[1:])
	case !strings.HasPrefix(line, "/"):
		c.say(ctx, message)
	case line == "/exit" || line == "/quit":
		return true
	default:
		c.runCommand(ctx, line)
	}
	return false
}

func (c *Chat) runCommand(ctx context.Context, line string) {
	word := line
	if end := strings.IndexFunc(line, unicode.IsSpace); end >= 0 {
		word = line[:end]
	}
	argument := strings.TrimSpace(line[len(word):])
	switch {
	case word == "/attach":
		c.attach(strings.Trim(argument, `"'`)) // a dropped file comes in quotes
	case word == "/model":
		c.changeModel(argument)
	case line == "/resume":
		c.resume(ctx)
	case line == "/clear":
		c.clear()
	case line == "/compact":
		c.compact(ctx)
	case line == "/cost":
		c.showCost()
	case line == "/help":
		terminal.Line(c.Notes, terminal.Plain, "%s", Help)
	default:
		c.refuseCommand(word)
	}
}

func (c *Chat) refuseCommand(word string) {
	commands := []string{"/attach", "/clear", "/compact", "/cost", "/exit", "/help", "/model", "/quit", "/resume"}
	switch closest := text.Closest(word, commands); closest {
	case word:
		terminal.Line(c.Notes, terminal.Caution, "%s takes nothing after it.", word)
	case "":
		terminal.Line(c.Notes, terminal.Caution, "There is no command %s.", text.Line(word, 60))
	default:
		terminal.Line(c.Notes, terminal.Caution, "There is no command %s; did you mean %s?", word, closest)
	}
	terminal.Line(c.Notes, terminal.Faint, "Nothing was sent. /help lists the commands. To send such a line, begin it with //.")
}

// changeModel goes on with another main model. With no choice it only names the model.
func (c *Chat) changeModel(choice string) {
	if choice != "" {
		if err := c.swapModel(choice); err != nil {
			terminal.Line(c.Notes, terminal.Failure, "%v", err)
		}
	}
	layer := c.Plan.Layer(runner.MainModel)
	if layer == nil {
		terminal.Line(c.Notes, terminal.Plain, "The spec has no main model.")
		return
	}
	model, _ := layer.Value.(llm.Model)
	info := llm.Describe(model)
	terminal.Line(c.Notes, terminal.Plain, "The model is %s.", strings.Trim(info.Provider+"/"+info.Name, "/"))
}

func (c *Chat) swapModel(choice string) error {
	plan, err := c.LoadPlan(choice)
	if err != nil {
		return err
	}
	if err := c.checkFit(plan); err != nil {
		plan.Close()
		return err
	}
	c.Plan.Close()
	c.Plan = plan
	c.hasSwapped = true
	c.Swapped(choice)
	if c.Standing.Clear() { // the spec may have been edited, and its tools may now reach other places
		terminal.Line(c.Notes, terminal.Faint, `The spec was read anew, so "always" no longer holds: each tool asks for its approval again.`)
	}
	return nil
}

// clear leaves the session as it is, and goes on in a new one.
func (c *Chat) clear() {
	if c.Last != nil && !c.NoStore {
		c.Farewell()
	}
	c.Leave()
	c.attachments = nil
	terminal.Line(c.Notes, terminal.Plain, "The next message starts a new session.")
	if c.Standing.Any() {
		terminal.Line(c.Notes, terminal.Faint, `Where you said "always", that still holds until you leave.`)
	}
}

func (c *Chat) compact(ctx context.Context) {
	if _, wasStopped := c.catchUp(ctx); wasStopped {
		return
	}
	if c.Last == nil {
		terminal.Line(c.Notes, terminal.Plain, "There is no conversation to compact yet.")
		return
	}
	isShorter := false
	notice := func(e runner.Event) {
		if _, ok := e.Data.(*runner.Compacted); ok {
			isShorter = true
		}
	}
	result := c.turn(ctx, runner.Request{Mode: runner.ModeCompact, OnEvent: notice})
	if result.Status == runner.Succeeded && !isShorter {
		terminal.Line(c.Notes, terminal.Plain, "The conversation is as it was: no summary came out shorter.")
	}
}

func (c *Chat) showCost() {
	if c.Last == nil || c.Last.Usage.Requests == 0 {
		terminal.Line(c.Notes, terminal.Plain, "This session has not called a model yet.")
		return
	}
	used := c.Last.Usage
	calls := text.Count(used.Requests, "model call")
	terminal.Line(c.Notes, terminal.Plain, "This session: %s, %s.", calls, terminal.Usage(used))
	if used.Cost == nil {
		terminal.Line(c.Notes, terminal.Faint, "The cost is unknown, since a model had no price.")
	}
}
