package transport

import (
	"net/http"
	"time"
)

// RetryAfter returns how long the headers of a reply ask a client to wait, or 0.
func RetryAfter(h http.Header) time.Duration {
	for _, text := range []string{h.Get("Retry-After-Ms") + "ms", h.Get("Retry-After") + "s"} {
		if wait, err := time.ParseDuration(text); err == nil {
			return wait
		}
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	return 0
}
