package mcp_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

const token = "q7Xw2LmP9vRt4Zc8-Hn3Bd6Ks-1Yf5Gj0UaE8oVi"

// failure returns the error of a run whose server does not start, which must
// have no part of the token.
func failure(t *testing.T, layer string) string {
	t.Helper()
	t.Setenv("TOKEN", token)
	message := rig.Run(t, files(layer).Plan(t), start, runner.Failed).Error.Message
	if strings.Contains(message, token[2:10]) || strings.Contains(message, token[30:]) {
		t.Errorf("a part of the token is in %q", strings.ReplaceAll(message, "..", ""))
	}
	return message
}

func TestAServersLastOutputIsMaskedBeforeItIsCut(t *testing.T) {
	got := failure(t, `{type: mcp, config: {command: ["${env.SELF}"], env: {FAKE_MCP: leak, TOKEN: "${env.TOKEN}"}}}`)
	rig.Equal(t, strings.Count(got, "[redacted]"), 2)
}

func TestAReplyIsMaskedBeforeAnErrorQuotesIt(t *testing.T) {
	for name, test := range map[string]struct {
		status           int
		kind, body, want string
	}{
		"a refusal":         {http.StatusUnauthorized, "text/plain", strings.Repeat(".", 480) + token, ".[redacted]"},
		"malformed JSON":    {http.StatusOK, "application/json", "bad key: " + token, "not valid JSON"},
		"a malformed event": {http.StatusOK, "text/event-stream", "data: bad key: " + token + "\n\n", "not valid JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", test.kind)
				w.WriteHeader(test.status)
				fmt.Fprint(w, test.body)
			})
			contains(t, failure(t, remote), test.want)
		})
	}
}
