package worker

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/transport"
	"github.com/compose/compose/runner"
)

// minWebhookKey is the shortest key, in bytes, that Standard Webhooks allows.
const minWebhookKey = 24

// Webhook returns a function for [Config.Announce] that posts each event to an
// address as JSON, signed as https://www.standardwebhooks.com describes. The
// secret is "whsec_" and at least 24 random bytes in base64.
//
// The header webhook-id is the run's id, by which the receiver can drop repeats.
// Any status but 2xx is a failure, and a redirect is not followed. After a Retry-After,
// nothing is sent for that long. After 410 Gone, the event is given up, and nothing is
// sent for an hour.
func Webhook(address, secret string) (func(context.Context, runner.Event) error, error) {
	target, err := url.Parse(address)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, invalid("a webhook's address must be an http:// or https:// URL")
	}
	encodedKey := strings.TrimPrefix(strings.TrimSpace(secret), "whsec_")
	key, err := base64.StdEncoding.DecodeString(encodedKey)
	if err != nil || len(key) < minWebhookKey {
		return nil, invalid(`a webhook's secret must be whsec_ and at least %d random bytes in base64, as from: echo "whsec_$(openssl rand -base64 32)"`, minWebhookKey)
	}
	signer, err := standardwebhooks.NewWebhookRaw(key)
	if err != nil {
		return nil, invalid("%w", err)
	}

	hook := &webhook{address: address, signer: signer}
	hook.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return hook.post, nil
}

type webhook struct {
	address string
	signer  *standardwebhooks.Webhook
	client  http.Client

	mu          sync.Mutex
	pausedUntil time.Time
}

// maxPause is the longest that one reply holds up the other events.
const maxPause = time.Hour

// pause sends nothing for a while, unless a longer pause has begun.
func (h *webhook) pause(wait time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if until := time.Now().Add(min(wait, maxPause)); until.After(h.pausedUntil) {
		h.pausedUntil = until
	}
}

func (h *webhook) pauseLeft() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Until(h.pausedUntil)
}

func (h *webhook) post(ctx context.Context, event runner.Event) error {
	if left := h.pauseLeft(); left > 0 {
		return &refusal{message: "it was not sent, since the receiver has asked for a pause", retryAfter: left}
	}
	req, err := h.signedRequest(ctx, event)
	if err != nil {
		return err
	}
	resp, err := h.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the URL, which may hold a secret
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()

	_, _ = io.CopyN(io.Discard, resp.Body, 4096) // so that the connection can be used again
	if resp.StatusCode/100 == 2 {
		return nil
	}
	refused := &refusal{
		message:    fmt.Sprintf("it answered with status %d", resp.StatusCode),
		retryAfter: transport.RetryAfter(resp.Header),
		forGood:    resp.StatusCode == http.StatusGone,
	}
	if refused.forGood {
		h.pause(maxPause)
	} else {
		h.pause(refused.retryAfter)
	}
	return refused
}

func (h *webhook) signedRequest(ctx context.Context, event runner.Event) (*http.Request, error) {
	body, err := schema.Encode(event)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := h.signer.Sign(event.RunID, now, body)
	if err != nil {
		return nil, err
	}

	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(standardwebhooks.HeaderWebhookID, event.RunID)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return req, nil
}
