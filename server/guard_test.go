package server

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

func TestEveryRouteIsDescribedAndGuarded(t *testing.T) {
	c := newSite(t, "").start()
	described := []string{"GET /inbox/{name...}"}
	document := c.get("/openapi.json").want(200)
	for path, methods := range gjson.Get(document.body, "paths").Map() {
		for method, operation := range methods.Map() {
			method, url := strings.ToUpper(method), strings.NewReplacer("{id}", "x", "{name}", "y").Replace(path)
			described = append(described, method+" "+map[bool]string{true: "/{$}", false: path}[path == "/"])
			for _, credentials := range []string{"", "Bearer", "Bearer " + token + "x", "Basic " + token} {
				if a := c.do(method, url, "", "Authorization", credentials); operation.Get("security").Exists() {
					a.want(200)
				} else {
					a.want(401, "error.code", "auth")
				}
			}
			c.do(method, url, "", "Host", "rebound.test").want(403, "error.reason", "host")
			c.do(method, url, "", "Origin", "http://other.test").want(403, "error.reason", "origin")
		}
	}
	slices.Sort(described)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(c.server.routes())), described); diff != "" {
		t.Error(diff)
	}
}

func TestHostsAndOrigins(t *testing.T) {
	c := newSite(t, "").start(func(c *settings) { c.Hosts = []string{"Agents.test", ":8080"} })
	for _, test := range []struct {
		host, origin string
		status       int
	}{
		{"localhost:1", "http://localhost:1", 200},
		{"[::1]:1", "", 200},
		{"agents.test.", "", 200},
		{"127.0.0.1:1", "https://agents.test", 200}, // behind a proxy
		{"localhost:1", "http://localhost:2", 403},
		{"localhost:1", "null", 403},
		{"localhost.other.test", "", 403},
	} {
		c.get("/v1/runs", "Host", test.host, "Origin", test.origin).want(test.status)
	}
}

func TestWrongRequestsNameTheirCause(t *testing.T) {
	c := newSite(t, "").start()
	for _, test := range []struct {
		request, body string
		status        int
		message       string
	}{
		{"POST /v1/runs", "", 400, "expected a JSON object"},
		{"POST /v1/runs", "{'spec'", 400, "at byte 2"},
		{"POST /v1/runs", hello + hello, 400, "more after"},
		{"POST /v1/runs", `{"spec": "hello", "promt": "Hi"}`, 400, `did you mean "prompt"`},
		{"POST /v1/runs", `{"Spec": "helo"}`, 400, `did you mean "hello"`},
		{"POST /v1/runs", `["spec"]`, 400, "expected a JSON object"},
		{"POST /v1/runs", `{"spec": "hello", "": 1}`, 400, `unknown key ""`},
		{"POST /v1/runs", `{"spec": "hello", "attachments": [{"nme": "a"}]}`, 400, `unknown key "nme"`},
		{"POST /v1/runs", `{"spec": "hello", "prompt": 3}`, 400, `"prompt" cannot be a JSON number`},
		{"POST /v1/runs", "{\"spec\": \"hello\", \"prompt\": \"caf\xe9\"}", 400, "not text"},
		{"POST /v1/runs", `{"spec": "hello", "attachments": [{"data": "plain text"}]}`, 400, `"data" is not in base64`},
		{"POST /v1/runs", `{"spec": "helo"}`, 400, `did you mean "hello"`},
		{"POST /v1/runs", `{"spec": "../specs/hello.yaml"}`, 400, "must name a spec"},
		{"POST /v1/runs", `{"spec": "hello"}`, 400, "blank"},
		{"POST /v1/runs", `{"spec": "ship", "prompt": "Hi", "inputs": {"tennant": "a"}}`, 400, "tennant"},
		{"POST /v1/runs", `{"spec": "ship", "deferred_tool_results": {"aprovals": {}}}`, 400, `did you mean "approvals"`},
		{"POST /v1/runs", `{"spec": "ship", "inputs": 3}`, 400, `"inputs" cannot be a JSON number`},
		{"POST /v1/runs", `{"spec": "ship", "inputs": {"tenant": [` + strings.Repeat("7,", 100_000) + `7]}}`, 400, "more than 100000 values"},
		{"POST /v1/runs", `{"spec": "hello", "attachments": [` + strings.Repeat("{},", 100_000) + `{}]}`, 400, "more than 100000 values"},
		{"POST /v1/runs?wait=soon", hello, 400, "a duration"},
		{"POST /v1/runs/x/steer", `{"message": "Hi"}`, 404, "not found"},
		{"POST /v1/runs", `{"prompt": "Hi"}`, 400, `a "session" that exists can leave it out`},
		{"POST /v1/runs", `{"prompt": "Hi", "session": "none"}`, 400, `a "session" that exists can leave it out`},
		{"POST /v1/sessions/none/cancel", "", 404, "not found"},
		{"GET /v1/pending?all=1", "", 400, "true or false"},
		{"GET /v1/runs?limit=0", "", 400, "from 1 to 200"},
		{"GET /v1/runs?status=done", "", 400, "succeeded"},
		{"GET /v1/pending?sesion=a", "", 400, `did you mean "session"`},
		{"GET /v1/pending?context=tenant", "", 400, "KEY=VALUE"},
		{"GET /v1/runs/%00", "", 400, "NUL"},
		{"GET /v1/runs?spec=%ff", "", 400, "UTF-8"},
		{"GET /v1/sessions/none/snapshot", "", 404, "not found"},
		{"GET /inbox/..%2Fserver.go", "", 404, "no such route"},
		{"GET /v2/runs", "", 404, "no such route"},
		{"DELETE /v1/runs", "", 405, "GET or POST"},
	} {
		method, path, _ := strings.Cut(test.request, " ")
		if a := c.do(method, path, test.body).want(test.status, "status", "failed"); !strings.Contains(a.at("error.message"), test.message) {
			t.Errorf("%s %s: %q lacks %q", test.request, test.body, a.at("error.message"), test.message)
		}
	}
	c.get("/v1/runs").want(200, "runs", "[]")
	c.run("\ufeff" + hello + "\r\n") // as a Windows editor saves it
}

func TestLargeAndSlowClientsAreCutOff(t *testing.T) {
	onFakeClock(t, func(s *site) {
		c := s.start(func(c *settings) { c.StallTimeout = time.Second })
		send := func(text string) *bufio.Reader {
			conn := must(c.transport.DialContext(s.Context(), "", ""))
			s.Cleanup(func() { conn.Close() })
			_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
			fmt.Fprint(conn, "POST /v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "+token+"\r\n"+text)
			return bufio.NewReader(conn)
		}
		for text, status := range map[string]int{fmt.Sprintf("Content-Length: %d\r\n\r\n", maxBody+1): 413, "Content-Length: 9\r\n\r\n{": 400} {
			resp, err := http.ReadResponse(send(text), nil)
			if err != nil || resp.StatusCode != status {
				s.Fatalf("%q: got %v, %v", text, resp, err)
			}
			resp.Body.Close()
		}
		if _, err := io.ReadAll(send("X-Slow: ")); err != nil {
			s.Errorf("a client that stalls in its headers was kept: %v", err)
		}
	})
}

func TestWaitingOutlastsTheLimitsOnSlowClients(t *testing.T) {
	onFakeClock(t, func(s *site) {
		c := s.start(func(c *settings) { c.StallTimeout = time.Second })
		time.AfterFunc(10*time.Second, func() { close(s.gate) })
		c.run(hold).want(200, "status", "succeeded")
	})
}
