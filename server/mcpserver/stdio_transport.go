package mcpserver

import (
	"context"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A drainingTransport keeps the end of its input from the SDK until every request has its
// reply. The SDK would drop those replies. It is its own connection, and connects once.
type drainingTransport struct {
	inner      mcp.Transport
	listening  context.Context // once this ends, no more is read
	onInputEnd func()

	mcp.Connection
	mu      sync.Mutex
	open    map[jsonrpc.ID]bool // the requests that have no reply yet
	changed chan struct{}       // gets a value after a reply
	closed  chan struct{}
	once    sync.Once
}

func (t *drainingTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	var err error
	t.Connection, err = t.inner.Connect(ctx)
	t.open = map[jsonrpc.ID]bool{}
	t.changed = make(chan struct{}, 1)
	t.closed = make(chan struct{})
	return t, err
}

func (t *drainingTransport) Read(ctx context.Context) (jsonrpc.Message, error) {
	ctx, cancel := endingWith(ctx, t.listening)
	defer cancel()

	message, err := t.Connection.Read(ctx)
	if err == nil {
		// A subscription has no reply until its connection ends.
		if req, ok := message.(*jsonrpc.Request); ok && req.IsCall() && req.Method != "subscriptions/listen" {
			t.mu.Lock()
			t.open[req.ID] = true
			t.mu.Unlock()
		}
		return message, nil
	}

	if ctx.Err() != nil {
		err = io.EOF
	}
	t.onInputEnd()
	for t.hasOpenRequests() {
		select {
		case <-t.changed:
		case <-t.closed:
			return nil, err
		}
	}
	return nil, err
}

func (t *drainingTransport) hasOpenRequests() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.open) > 0
}

func (t *drainingTransport) Write(ctx context.Context, message jsonrpc.Message) error {
	err := t.Connection.Write(ctx, message)
	if reply, ok := message.(*jsonrpc.Response); ok {
		t.mu.Lock()
		delete(t.open, reply.ID)
		t.mu.Unlock()
		select {
		case t.changed <- struct{}{}:
		default: // Read has yet to take the last value
		}
	}
	return err
}

func (t *drainingTransport) Close() error {
	t.once.Do(func() { close(t.closed) })
	return t.Connection.Close()
}
