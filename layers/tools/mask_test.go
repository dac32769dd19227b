//go:build unix

package tools_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

const key = "q7Xw2LmP9vRt4Zc8/Hn3Bd6Ks+1Yf5Gj0UaE8oVi"

func expectNoPartOfKey(t *testing.T, got string) {
	t.Helper()
	if strings.Contains(got, key[:10]) || strings.Contains(got, key[30:]) {
		t.Errorf("a part of the key is in %q", strings.ReplaceAll(got, "..", ""))
	}
}

func TestACommandsOutputIsMaskedBeforeItIsCut(t *testing.T) {
	t.Setenv("KEY", key)
	const dots = `dots() { head -c $1 /dev/zero | tr "\0" .; }; `
	for name, script := range map[string]string{
		"the end of errors":   `{ dots 99; printf %s "$KEY"; dots 4076; } >&2; exit 1`,
		"the start of output": `dots 524268; printf %s "$KEY"; dots 600000`,
		"the end of output":   `dots 600000; printf %s "$KEY"; dots 524268`,
	} {
		t.Run(name, func(t *testing.T) {
			s := rig.StartIn(t, t.TempDir(),
				`- {type: tools, config: {tools: [{name: t, command: [sh, -c, '`+dots+script+`'], env: {KEY: "${env.KEY}"}}]}}`,
				"limits: {max_result_chars: 2000000}")
			got := s.Use(rig.Call("t"))
			rig.Match(t, got, "….[redacted].…")
			expectNoPartOfKey(t, got[0])
		})
	}
}

func TestAReplyThatIsNotWholeEndsInNoPartOfASecret(t *testing.T) {
	t.Setenv("KEY", key)
	serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/long" {
			fmt.Fprint(w, strings.Repeat(".", 4<<20-20), key)
			return
		}
		w.Header().Set("Content-Length", "100")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, "bad key: ", key[:30])
	})
	got := callAPI(t, `http: {url: "${env.API}/${args.a}", headers: {Key: "${env.KEY}"}}`, "{a: long}", "{a: broken}")
	rig.Match(t, got, "….\n[cut: the reply is longer than 4 MiB]", "error: HTTP 401 Unauthorized\nbad key:")
}

func TestAnEchoedBasicHeaderIsMasked(t *testing.T) {
	var sent string
	server := serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		sent = r.Header.Get("Authorization")
		fmt.Fprint(w, sent)
	})
	t.Setenv("PASSWORD", "short")
	address := strings.Replace(server.URL, "//", "//shop:${env.PASSWORD}@", 1)
	rig.Equal(t, callAPI(t, `http: {url: "`+address+`"}`, "{}"), []string{"Basic [redacted]"})
	rig.Equal(t, sent, "Basic "+base64.StdEncoding.EncodeToString([]byte("shop:short")))
}
