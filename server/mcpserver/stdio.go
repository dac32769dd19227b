package mcpserver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

// replyGrace is how long the last replies get once the worker has drained.
const replyGrace = 5 * time.Second

// A StdioConfig describes the server of [ServeStdio].
type StdioConfig struct {
	Config

	// In has the client's messages, and Out gets the server's. Neither is closed.
	In  io.Reader
	Out io.Writer

	// Principal is whom the client acts as.
	Principal session.Principal

	// ElicitApprovals lets the client's user decide on approvals and on uncertain calls.
	// Nothing shows whether a person or a program answers, so it is off by default.
	ElicitApprovals bool

	// SpecPaths has, by the names of specs, what their runs record as [session.Request.SpecPath].
	SpecPaths map[string]string
}

// ServeStdio runs a worker and answers one client, and closes the worker before it returns.
//
// When the input ends, it answers the requests that it has read, and then drains the worker.
// When ctx ends it drains at once, and tells the open calls that their sessions are still
// running. Neither cancels a run: the next worker on the store goes on with it.
func ServeStdio(ctx context.Context, w *worker.Worker, config StdioConfig) error {
	defer w.Close()
	view, err := w.As(config.Principal)
	if err != nil {
		return err
	}
	workCtx, drain := context.WithCancel(ctx)
	defer drain()
	listening, stopListening := context.WithCancel(workCtx)
	defer stopListening()
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()

	s := &service{
		Config: config.withDefaults(), worker: view, elicitsApprovals: config.ElicitApprovals, specPaths: config.SpecPaths,
		connected: connected, listening: listening, stdio: &config,
	}
	streams := &lines{in: bufio.NewReader(config.In), out: config.Out}
	transport := &drainingTransport{
		inner:      &mcp.IOTransport{Reader: streams, Writer: streams, MaxLineLength: -1},
		listening:  listening,
		onInputEnd: stopListening,
	}
	client, err := s.newServer(ctx, "").Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() {
		served <- client.Wait()
		drain()
	}()

	runErr := w.Run(workCtx)
	stopListening()
	w.Close() // the open calls now say where their sessions stand

	select {
	case err = <-served:
	case <-time.After(replyGrace): // the client has stopped reading
	}
	if err != nil {
		err = fmt.Errorf("the connection to the MCP client failed: %w", err)
	}
	return errors.Join(runErr, err)
}
