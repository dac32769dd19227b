// Mcp-conformance runs the MCP project's server scenarios against "compose serve".
//
// It needs that project's command "conformance" on PATH, and runs from the repository's root:
//
//	go run ./scripts/mcp-conformance
//
// The scenarios call tools of fixed names, so the folder specs has a spec for each. The file
// of each revision lists the scenarios that do not apply, and why. The command fails if any
// other fails, or if one of those passes.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

const folder = "scripts/mcp-conformance"

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "mcp-conformance")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	token := rand.Text()
	server, address, err := startServer(ctx, scratch, token)
	if err != nil {
		return err
	}
	defer func() {
		_ = server.Process.Kill() // it may have failed
		_ = server.Wait()
	}()

	proxy := httptest.NewServer(addingToken(address, token))
	defer proxy.Close()

	var errs []error
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		scenarios := exec.CommandContext(ctx, "conformance", "server", "--url", proxy.URL+"/mcp", "--suite", "all",
			"--spec-version", revision, "--expected-failures", filepath.Join(folder, revision+".yaml"))
		scenarios.Args = append(scenarios.Args, os.Args[1:]...)
		scenarios.Stdout = os.Stdout
		scenarios.Stderr = os.Stderr
		if err := scenarios.Run(); err != nil {
			errs = append(errs, fmt.Errorf("the scenarios of %s: %w", revision, err))
		}
	}
	return errors.Join(errs...)
}

// addingToken returns a proxy, since the scenarios cannot send a token. The server still sees their Host and Origin.
func addingToken(address, token string) http.Handler {
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: address})
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick reply closes the request's body while the proxy reads its end, and is cut off.
		_ = http.NewResponseController(w).EnableFullDuplex() // the server of httptest can
		proxy.ServeHTTP(w, r)
	})
}

// startServer builds the command, and returns it once it serves.
func startServer(ctx context.Context, scratch, token string) (server *exec.Cmd, address string, err error) {
	binary := filepath.Join(scratch, "compose")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "./cmd/compose").CombinedOutput(); err != nil {
		return nil, "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	server = exec.CommandContext(ctx, binary, "serve", filepath.Join(folder, "specs"), "--addr", "127.0.0.1:0")
	server.Env = append(os.Environ(), "COMPOSE_TOKEN="+token, "COMPOSE_STORE=", "XDG_STATE_HOME="+filepath.Join(scratch, "state"))
	log, err := server.StderrPipe()
	if err != nil {
		return nil, "", err
	}
	if err := server.Start(); err != nil {
		return nil, "", err
	}

	for lines := bufio.NewScanner(log); lines.Scan(); {
		fmt.Fprintln(os.Stderr, lines.Text())
		if found := serving.FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }() // it has a line for each run
			return server, found[1], nil
		}
	}
	return nil, "", fmt.Errorf("compose serve did not start: %w", server.Wait())
}

var serving = regexp.MustCompile(`msg=serving address=(\S+) `)
