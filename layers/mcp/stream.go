package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A server that asks inside an open request sends its question over HTTP in one of two
// streams of events: the reply to that call, or one that the client opens for all the rest.

const (
	// maxEvent is the size of the largest event that is read here. A larger one is no question.
	maxEvent = 1 << 20
	// listenWait is how long a call waits for the stream to open. Some servers send
	// no header before their first event.
	listenWait = 250 * time.Millisecond
)

func isEventStream(resp *http.Response) bool {
	return strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
}

// watchForQuestions returns the body of a call's reply, and notes the questions that
// are read from it as that call's.
func (c *remoteConnection) watchForQuestions(body io.ReadCloser, call *openCall) io.ReadCloser {
	watcher := &requestScanner{found: func(req *jsonrpc.Request) {
		if req.Method == elicitMethod && req.IsCall() {
			c.askedIn.Store(req.ID, call)
		}
	}}
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(body, watcher), body}
}

// A listener holds the stream of what a server sends outside any reply.
type listener struct {
	mu     sync.Mutex
	stop   context.CancelFunc // nil unless the stream is open
	opened chan struct{}
	done   bool // the server offers none, or the connection is closed
}

// listen opens that stream unless it is open. It is called before each call, so a
// stream that has ended is opened again when it is next needed.
func (c *remoteConnection) listen() {
	l := &c.listener
	l.mu.Lock()
	if l.stop == nil && !l.done && c.SessionID() != "" {
		ctx, stop := context.WithCancel(context.Background())
		opened := make(chan struct{})
		markOpened := sync.OnceFunc(func() { close(opened) })
		time.AfterFunc(listenWait, markOpened)
		l.stop = stop
		l.opened = opened
		go func() {
			defer markOpened()
			l.end(!c.readStream(ctx, markOpened))
		}()
	}
	opened := l.opened
	l.mu.Unlock()
	if opened != nil {
		<-opened
	}
}

// end closes the stream, if it is open.
func (l *listener) end(forGood bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stop != nil {
		l.stop()
	}
	l.stop = nil
	l.done = l.done || forGood
}

// readStream returns when the stream has ended, and reports whether to try again.
func (c *remoteConnection) readStream(ctx context.Context, markOpened func()) (again bool) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.remote.url.String(), nil)
	if err != nil {
		return false
	}
	req.Header.Set("Accept", "text/event-stream")
	req.Header.Set("Mcp-Session-Id", c.SessionID())
	resp, err := c.RoundTrip(req)
	if err != nil {
		return true
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || !isEventStream(resp) {
		return resp.StatusCode == http.StatusConflict // it has yet to notice that the last one has ended
	}
	markOpened()
	_, _ = io.Copy(&requestScanner{found: c.unrelated}, resp.Body) // however it ends, the next call opens another
	return true
}

func (c *remoteConnection) Close() error {
	c.listener.end(true)
	return c.Connection.Close()
}

// A requestScanner is written a stream of events, and finds the server's requests and
// notifications in it.
type requestScanner struct {
	found func(*jsonrpc.Request)
	line  []byte
	data  []byte // of the event so far
}

func (s *requestScanner) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if len(s.line) < maxEvent {
			s.line = append(s.line, part...)
		}
		if bytes.HasSuffix(part, []byte("\n")) {
			s.endLine()
		}
	}
	return len(p), nil
}

func (s *requestScanner) endLine() {
	line := bytes.TrimRight(s.line, "\r\n")
	s.line = s.line[:0]
	if data, isData := bytes.CutPrefix(line, []byte("data:")); isData && len(s.data) < maxEvent {
		s.data = append(s.data, data...)
	}
	if len(line) > 0 {
		return
	}
	if len(s.data) < maxEvent && bytes.Contains(s.data, []byte(`"method"`)) {
		message, _ := jsonrpc.DecodeMessage(s.data) // nil if it is none
		if req, ok := message.(*jsonrpc.Request); ok {
			s.found(req)
		}
	}
	s.data = nil
}
