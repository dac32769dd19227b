package server

import (
	"context"
	"net"
	"sync"
	"testing"
	"testing/synctest"
)

// onFakeClock runs a test of a timeout in a bubble, whose time passes only while all of it
// waits. That cannot be known of a socket, so the site's nodes are reached through pipes.
func onFakeClock(t *testing.T, test func(*site)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, "")
		s.listen = listenOnPipes
		test(s)
	})
}

// A dialer connects to one listener. It ignores the network and the address.
type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// pipes is a listener whose connections are in memory, and have no buffer.
type pipes struct {
	incoming chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func listenOnPipes() (net.Listener, dialer) {
	l := &pipes{incoming: make(chan net.Conn), closed: make(chan struct{})}
	return l, l.dial
}

func (l *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.incoming <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipes) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (*pipes) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
