// Package transport makes the HTTP connections of providers, HTTP tools and MCP
// servers. Which redirects to follow is for each of their clients to decide.
package transport

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// New returns an empty pool of connections, which uses the proxies that the
// environment names.
func New() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSHandshakeTimeout: 15 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, a dead HTTP/2 connection would stall every request that shares it.
		HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
		// Each of many concurrent runs keeps its connection. The default keeps two in all.
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     90 * time.Second,
	}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 30 * time.Second}
	c, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &conn{c}, nil
}

// A conn sends bodies through a pooled buffer. A bare connection allocates one
// for each request, which is most of a turn's garbage.
type conn struct{ net.Conn }

var sendBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func (c *conn) ReadFrom(r io.Reader) (int64, error) {
	buf := sendBuffers.Get().(*[64 << 10]byte)
	defer sendBuffers.Put(buf)
	// The wrapper hides the connection's own ReadFrom, which would ignore buf.
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, r, buf[:])
}
