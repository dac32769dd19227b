package server

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

const (
	webhookTimeout = 15 * time.Second
	giveUpAfter    = 72 * time.Hour
)

// A Webhook receives terminal events, as the Standard Webhooks specification has it.
type Webhook struct {
	url    string
	key    []byte
	client http.Client
}

// NewWebhook checks an address and its secret, which is "whsec_" and a key in base64.
func NewWebhook(address, secret string) (*Webhook, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--webhook must be an http:// or https:// URL")
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
	if err != nil || len(key) < 24 {
		return nil, errors.New(`--webhook needs COMPOSE_WEBHOOK_SECRET: whsec_ and at least 24 random bytes in base64, as from: echo "whsec_$(openssl rand -base64 32)"`)
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Webhook{address, key, http.Client{Timeout: webhookTimeout, CheckRedirect: stay}}, nil
}

// post sends an event. Its run's id names the message, since a run ends once.
func (h *Webhook) post(ctx context.Context, e runner.Event) error {
	body, err := schema.Encode(e)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, h.key)
	fmt.Fprintf(mac, "%s.%s.%s", e.RunID, now, body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Webhook-Id", e.RunID)
	req.Header.Set("Webhook-Timestamp", now)
	req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	resp, err := h.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // the URL may hold a secret
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, _ = io.CopyN(io.Discard, resp.Body, 4096); resp.StatusCode/100 != 2 { // reading keeps the connection
		return fmt.Errorf("it answered with status %d", resp.StatusCode)
	}
	return nil
}

// announce tries once to deliver a run's end. The sweep brings up the next try.
func (n *node) announce(ctx context.Context, run *session.Run) {
	if !run.Announce || run.Ended.IsZero() {
		return
	}
	events, err := n.host.Events(ctx, run.ID, run.Events-1, 1)
	if err != nil || len(events) == 0 {
		return
	}
	failure := errors.New("this node has no --webhook")
	if n.Webhook != nil {
		failure = n.Webhook.post(ctx, events[0])
	}
	outcome := session.Signal{Announced: true}
	switch age := time.Since(run.Ended); {
	case failure == nil:
		n.metrics.count("webhooks_total", 1, "outcome", "delivered")
	case age > giveUpAfter:
		n.metrics.count("webhooks_total", 1, "outcome", "dropped")
		n.Log.Error("the webhook was given up", "run", run.ID, "error", failure)
	default:
		wait := min(max(age, time.Second), time.Hour) // as long again as it is overdue
		wait -= rand.N(wait / 4)
		n.metrics.count("webhooks_total", 1, "outcome", "failed")
		n.Log.Warn("the webhook failed", "run", run.ID, "error", failure, "next_try_in", wait.Round(time.Second))
		outcome = session.Signal{Postpone: wait}
	}
	if err := n.Store.Signal(ctx, run.ID, outcome); err != nil && !errors.Is(err, session.ErrNotFound) {
		n.Log.Warn("the webhook will be sent again", "run", run.ID, "error", err)
	}
}
