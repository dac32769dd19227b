//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func newToken(t *testing.T) (token, hash string) {
	out, err := exec.Command("compose", "token").CombinedOutput()
	if err == nil {
		_, err = fmt.Sscanf(string(out), "%s\ntoken_sha256: %s\n", &token, &hash)
	}
	if err != nil {
		t.Fatal(err)
	}
	return token, hash
}

func TestAHangupReadsTheAccessFileAgain(t *testing.T) {
	t.Parallel()
	dir := specFolder(t, map[string]string{"hello.yaml": "layers: [{type: model, config: {provider: script, script: [{text: Hi.}]}}]"})
	file := filepath.Join(dir, "access.yaml")
	admit := func(hash, right string) {
		if err := os.WriteFile(file, fmt.Appendf(nil, "principals: [{name: web, token_sha256: %s, can: [%s]}]", hash, right), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	first, firstHash := newToken(t)
	second, secondHash := newToken(t)
	admit(firstHash, "read")

	n := launchNode(t, dir, filepath.Join(dir, "sessions.db"), "--access", file, "--log-requests")
	n.until("it serves", func() bool { return strings.Contains(n.logged(), "msg=serving") })
	n.url = "http://" + regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(n.logged())[1]
	hangUp := func(logged string) {
		n.signal(syscall.SIGHUP)
		n.until("it logs "+logged, func() bool { return strings.Contains(n.logged(), logged) })
	}
	wantOnly := func(accepted string) {
		t.Helper()
		for _, token := range []string{first, second} {
			_, err := n.try("/v1/runs", "", "Authorization", "Bearer "+token)
			if (err == nil) != (token == accepted) {
				t.Errorf("the token %s: %v", token, err)
			}
		}
	}
	wantOnly(first)

	admit(secondHash, "raed")
	hangUp(`did you mean \"read\"`)
	wantOnly(first)

	admit(secondHash, "read")
	hangUp("read again")
	wantOnly(second)

	n.signal(syscall.SIGTERM)
	if err := n.cmd.Wait(); err != nil {
		t.Errorf("it ended with %v", err)
	}
	if log := n.logged(); strings.Contains(log, first) || strings.Contains(log, second) || strings.Contains(log, "#token=") {
		t.Errorf("the log has a token:\n%s", log)
	}
}
