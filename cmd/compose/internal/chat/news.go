package chat

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

const (
	// lookTimeout bounds a look for news, during which the editor takes no key.
	lookTimeout = time.Second
	// retryNewsAfter is how long the chat leaves news alone that it could not take.
	retryNewsAfter = time.Minute
)

// hasNews reports whether the editor should make way for [Chat.catchUp].
func (c *Chat) hasNews(ctx context.Context) bool {
	if time.Since(c.newsFailed) < retryNewsAfter {
		return false
	}
	ctx, stop := context.WithTimeout(ctx, lookTimeout)
	defer stop()
	return c.HasNews(ctx)
}

// catchUp shows the runs that other processes have made, and makes the one that is due. It
// reports whether there were any, and whether the person has stopped it with Ctrl-C.
func (c *Chat) catchUp(ctx context.Context) (hadNews, wasStopped bool) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	for ctx.Err() == nil {
		screen := c.newScreen()
		screen.ShowsPrompts = true
		outcome, isNews := c.CatchUp(ctx, screen.show)
		if !isNews {
			break
		}
		hadNews = true
		if outcome.Result == nil && ctx.Err() != nil {
			terminal.Line(c.Notes, terminal.Caution, "Stopped. The run of the other process goes on.")
			break
		}
		c.finish(screen, outcome)
		if outcome.Result == nil || outcome.Result.Error != nil && outcome.Result.Error.Code == runner.CodeStoreError {
			c.newsFailed = time.Now()
			break
		}
	}
	return hadNews, ctx.Err() != nil
}

// isPaused reports whether the session waits for a time or a signal, other than in the background.
func (c *Chat) isPaused() bool {
	return c.Last != nil && slices.ContainsFunc(c.Last.Deferred, func(call runner.DeferredCall) bool { return !call.Kind.TakesAnswer() })
}

// hold leaves a message in the session's mailbox, until what waits is done.
func (c *Chat) hold(ctx context.Context, message string) {
	if c.NoStore {
		terminal.Line(c.Notes, terminal.Caution, "The message is not sent: the session waits, and there is no store to hold it meanwhile. Up brings it back.")
		return
	}
	_, err := c.Host.Send(ctx, c.Plan, session.Message{Session: c.Session, Prompt: message, Attachments: c.attachments})
	if err != nil {
		terminal.Line(c.Notes, terminal.Failure, "The message is not sent: %v", err)
		return
	}
	c.attachments = nil
	if c.inFlow() {
		terminal.Line(c.Notes, terminal.Caution, "The message is held until the flow has finished.")
	} else {
		terminal.Line(c.Notes, terminal.Caution, "The message is held while those calls wait.")
	}
}
