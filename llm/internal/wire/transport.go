package wire

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// transport keeps a connection for each of many concurrent runs, where the
// default one keeps two.
var transport = sync.OnceValue(func() http.RoundTripper {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSHandshakeTimeout: 15 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     90 * time.Second,
	}
})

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
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, r, buf[:])
}
