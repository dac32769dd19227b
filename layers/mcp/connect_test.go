package mcp_test

import (
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestTheNewestRevisionThatAProgramSpeaksIsUsed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		layer, call, want string
		starts            int
	}{
		"both":                 {fake("sdk", ""), "version", "2026-07-28", 1},
		"both, slow":           {fake("slow", ""), "version", "2026-07-28", 1},
		"both, behind a relay": {fake("relayed", ""), "version", "2026-07-28", 2},
		"pinned":               {fake("sdk", `protocol: "2025-11-25"`), "version", "2025-11-25", 1},
		"silent to discover":   {fake("deaf", ""), "echo", "{}", 1},
		"exits on discover":    {fake("touchy", ""), "echo", "{}", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plan := files(c.layer, calls(c.call)).Plan(t)
			rig.Equal(t, succeed(t, plan).Results(), []string{c.want})
			if runtime.GOOS == "linux" { // elsewhere a slow start cannot be told from silence
				rig.Equal(t, len(started(plan)), c.starts)
			}
		})
	}
}

func TestServerIsReachedWhateverItAnswersToTheOtherGreeting(t *testing.T) {
	for refused, stateless := range map[string]bool{`"initialize"`: true, `"server/discover"`: false} {
		for _, status := range []int{http.StatusAccepted, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusInternalServerError} {
			handler := newShop().handler(stateless)
			serve(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				if strings.Contains(string(body), refused) {
					w.WriteHeader(status)
					return
				}
				r.Body = io.NopCloser(strings.NewReader(string(body)))
				handler.ServeHTTP(w, r)
			})
			rig.Match(t, succeed(t, files(remote, calls("version")).Plan(t)).Results(), "202…")
		}
	}
}

func TestProxyAndCertificateVariablesReachAProgram(t *testing.T) {
	t.Setenv("no_proxy", "inside.example")
	t.Setenv("NODE_EXTRA_CA_CERTS", "/etc/company.pem")
	t.Setenv("SSL_CERT_FILE", "/etc/company.pem")
	t.Setenv("ALL_PROXY", "http://ada:long-password@127.0.0.1:1")
	layer := `{type: mcp, config: {command: [sh, -c, "env | grep -i -e proxy -e cert >&2"], env: {SSL_CERT_FILE: own.pem}}}`
	printed := rig.Run(t, files(layer).Plan(t), start, runner.Failed).Error.Message
	contains(t, printed, "no_proxy=inside.example", "NODE_EXTRA_CA_CERTS=/etc/company.pem", "SSL_CERT_FILE=own.pem", "ALL_PROXY=[redacted]")
}

func TestAnotherProxyIsNoDrift(t *testing.T) {
	t.Setenv("ALL_PROXY", "http://ada:long-password@127.0.0.1:1")
	plan := guarded(fake("plain", ""), "{tools: echo, action: confirm}", calls("echo")).Plan(t)
	o := rig.Run(t, plan, start, runner.Suspended)
	rig.Must(t, os.Unsetenv("ALL_PROXY"))
	o = rig.Run(t, anew(t, plan), approving(o), runner.Succeeded)
	rig.Equal(t, o.Warnings()[3:], nil) // the first three are of the server's unusable tools
}

func TestHintsCanBeDistrusted(t *testing.T) {
	listed := tools(t, files(fake("plain", "trust_hints: false")).Plan(t))
	rig.Equal(t, []bool{listed["pid"].Idempotent, listed["echo"].Idempotent}, []bool{false, false})
}
