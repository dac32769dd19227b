package mcpserver

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const (
	maxNotes        = 16
	maxNote         = 600 // characters
	maxRequestState = 128 << 10
)

// An exchange is what a call of a tool keeps from one round of elicitations to the next.
// Since 2026-07-28 each round is a request of its own, which may reach any node, and the
// client holds the exchange meanwhile as its requestState.
//
// So it is the client's data, and grants nothing. An answer counts only if the principal may
// give it, and if the call waits in the store just as it was shown. The store takes one answer
// for each call. That is why nodes need no key to sign an exchange with.
type exchange struct {
	Session string `json:"session"`
	// IsInquiry says that the call has started no run, and asks about a session that exists.
	IsInquiry bool `json:"inquiry,omitempty"`
	// FirstRun is the number of the first run that the call has followed.
	FirstRun int64 `json:"first_run"`
	Rounds   int   `json:"rounds"`
	// Shown has the fingerprints of the waiting calls of this round, by their ids.
	Shown map[string]string `json:"shown"`
	// Notes are for the final result, and say which answers were not used.
	Notes []string `json:"notes,omitempty"`
}

func (e *exchange) note(format string, args ...any) {
	if len(e.Notes) < maxNotes {
		e.Notes = append(e.Notes, text.Line(fmt.Sprintf(format, args...), maxNote))
	} else {
		e.Notes[maxNotes-1] = "More answers were not used."
	}
}

// fingerprint changes with anything about a waiting call, and whenever it begins to wait anew.
func fingerprint(call runner.DeferredCall) string {
	encoded, _ := json.Marshal(call) // it was read from JSON
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}

// requestState returns the exchange as the client holds it.
func (c *toolCall) requestState() string {
	encoded, _ := json.Marshal(c.exchange) // plain values always encode
	payload := base64.RawURLEncoding.EncodeToString(encoded)
	return payload + "." + c.checksum(payload)
}

// checksum shows that a requestState is damaged, or was given for another tool or to someone else.
func (c *toolCall) checksum(payload string) string {
	p := c.principal()
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", p.Tenant, p.Name, c.tool.spec, payload))
	return hex.EncodeToString(sum[:16])
}

// readRequestState restores the exchange, if the request is a retry.
func (c *toolCall) readRequestState() error {
	params := c.req.Params
	if params.RequestState == "" && len(params.InputResponses) > 0 {
		// Taken for a new call, this would run its prompt a second time.
		return invalidParams("inputResponses need the requestState that came with their requests")
	}
	if params.RequestState == "" {
		return nil
	}

	refusal := invalidParams(`this requestState was not given to this caller for this tool; call the tool with only "session" to go on`)
	payload, checksum, _ := strings.Cut(params.RequestState, ".")
	if len(payload) > maxRequestState || checksum != c.checksum(payload) {
		return refusal
	}
	encoded, err := base64.RawURLEncoding.DecodeString(payload)
	if err != nil || json.Unmarshal(encoded, &c.exchange) != nil || len(c.Shown) > maxQuestions {
		return refusal
	}
	return nil
}

func invalidParams(message string) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
}
