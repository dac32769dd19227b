package mcpserver

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

const (
	// heartbeatInterval is how often the last message is repeated, so that neither a client
	// nor a proxy takes a long call for a dead one.
	heartbeatInterval = 15 * time.Second
	// textInterval is the least time between two messages with the model's text.
	textInterval = 200 * time.Millisecond

	maxProgressMessage = 200 // characters
)

// A progress sends a request's notifications of progress, if its client has asked for them.
// Each message takes the place of the one before.
type progress struct {
	ctx       context.Context
	stop      context.CancelFunc
	req       *mcp.CallToolRequest
	heartbeat sync.WaitGroup

	said     string // the end of the model's text in this turn
	lastText time.Time

	mu   sync.Mutex
	last mcp.ProgressNotificationParams
}

func newProgress(ctx context.Context, req *mcp.CallToolRequest) *progress {
	p := &progress{req: req}
	p.ctx, p.stop = context.WithCancel(ctx)
	p.last.ProgressToken = req.Params.GetProgressToken()
	return p
}

func (p *progress) isWanted() bool { return p.req.Params.GetProgressToken() != nil }

// start names the session, so that a client that loses its connection can ask about it.
func (p *progress) start(run *session.Run) {
	if !p.isWanted() {
		return
	}
	p.last.Meta = mcp.Meta{metaKey: map[string]string{"session": run.Session}}
	p.send("Session " + run.Session)

	p.heartbeat.Go(func() {
		for {
			select {
			case <-time.After(heartbeatInterval):
				p.send("")
			case <-p.ctx.Done():
				return
			}
		}
	})
}

// close returns once nothing more will be sent.
func (p *progress) close() {
	p.stop()
	p.heartbeat.Wait()
}

func (p *progress) show(event runner.Event) {
	switch data := event.Data.(type) {
	case *runner.ModelStarted:
		p.said = ""
		p.lastText = time.Time{}
		p.send("Asking the model")
	case *runner.TextDelta:
		if len(event.Path) == 0 { // the text of several sub-agents would be mixed up
			p.showText(data.Text)
		}
	case *runner.StepStarted:
		p.send("Step " + data.Step)
	case *runner.ToolStarted:
		p.send("Running " + data.Name)
	case *runner.ToolProgress:
		p.send(data.Name + ": " + data.Message)
	}
}

func (p *progress) showText(delta string) {
	p.said = text.Tail(p.said+delta, maxProgressMessage)
	if time.Since(p.lastText) >= textInterval && strings.TrimSpace(p.said) != "" {
		p.lastText = time.Now()
		p.send(p.said)
	}
}

// send repeats the last message if this one is empty.
func (p *progress) send(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.last.Progress++
	if message != "" {
		p.last.Message = text.Line(message, maxProgressMessage)
	}
	params := p.last
	_ = p.req.Session.NotifyProgress(p.ctx, &params) // the run goes on without its client
}
