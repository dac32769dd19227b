package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// maxBody leaves room for the largest message, in base64.
const maxBody = 48 << 20

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard does what every request gets, whatever its route.
func (n *node) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(plain http.ResponseWriter, r *http.Request) {
		w := &response{ResponseWriter: plain, control: http.NewResponseController(plain), patience: n.Patience}
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		start := time.Now()
		if err := n.screen(r); err != nil {
			n.fail(w, r, err)
		} else {
			next.ServeHTTP(w, r)
		}
		w.extend() // for what is still buffered
		n.metrics.answered(r.Pattern, w.status)
		n.Log.Debug("request", "method", r.Method, "path", r.URL.Path, "status", w.status, "took", time.Since(start))
	})
}

func (n *node) screen(r *http.Request) error {
	// A page elsewhere can point a name of its own at this address, but not an address.
	if name := hostname(r.Host); !n.named(name) && name != "localhost" && !isAddress(name) {
		return refuse(http.StatusForbidden, "host", "this server does not answer to the name %q; start it with --host to add a name", name)
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || !strings.EqualFold(u.Host, r.Host) && !n.named(hostname(u.Host)) {
			return refuse(http.StatusForbidden, "origin", "pages from another origin may not call this server")
		}
	}
	query, err := url.QueryUnescape(r.URL.RawQuery)
	if target := r.URL.Path + query; err != nil || !utf8.ValidString(target) || strings.ContainsRune(target, 0) {
		return refuse(http.StatusBadRequest, "", "the URL is not percent-encoded UTF-8, or holds a NUL")
	}
	if r.ContentLength > maxBody {
		return &http.MaxBytesError{Limit: maxBody}
	}
	return nil
}

func (n *node) named(name string) bool {
	return slices.ContainsFunc(n.Hosts, func(host string) bool { return name != "" && hostname(host) == name })
}

func hostname(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}

// private lets only the holders of the token through.
func (n *node) private(next handler) handler {
	want := sha256.Sum256([]byte(n.Token)) // digests are of one length, so that stays unknown too
	return func(w http.ResponseWriter, r *http.Request) error {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(token)))
		if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refuse(http.StatusUnauthorized, "token", `send the server's token, as "Authorization: Bearer TOKEN"`)
		}
		return next(w, r)
	}
}

// A response notes its status, and gives up on a client that stops reading.
type response struct {
	http.ResponseWriter
	control  *http.ResponseController
	patience time.Duration
	status   int
}

func (w *response) extend() {
	_ = w.control.SetWriteDeadline(time.Now().Add(w.patience)) // if the connection is gone, the write says so
}

func (w *response) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(data []byte) (written int, err error) {
	if w.status == 0 {
		w.status = http.StatusOK
	}
	for piece := range slices.Chunk(data, 64<<10) {
		w.extend()
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// FlushError is for [http.ResponseController].
func (w *response) FlushError() error {
	w.extend()
	return w.control.Flush()
}
