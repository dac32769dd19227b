package mcpserver_test

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/server/mcpserver"
	"github.com/compose/compose/session"
)

func stdioConfig(in io.Reader, out io.Writer) mcpserver.StdioConfig {
	patient := mcpserver.Config{}.WithStateWait(time.Minute)
	return mcpserver.StdioConfig{Config: patient, In: in, Out: out, Principal: session.Principal{Name: "me", Local: true}}
}

// pipe serves the whole of an input, and returns the result of its one request.
func (s *site) pipe(input string) gjson.Result {
	var out strings.Builder
	rig.Must(s, mcpserver.ServeStdio(s.Context(), s.newWorker(), stdioConfig(strings.NewReader(input+"\n"), &out)))
	return gjson.Parse(out.String())
}

// serveStdio returns a client of a server that stops when ctx ends, and a function that waits for that.
func (s *site) serveStdio(ctx context.Context, revision string, elicitApprovals bool, respond user) (*client, func()) {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	config := stdioConfig(serverIn, serverOut)
	config.ElicitApprovals = elicitApprovals
	w := s.newWorker()

	var serving sync.WaitGroup
	serving.Go(func() {
		defer serverOut.Close()
		if err := mcpserver.ServeStdio(ctx, w, config); err != nil {
			s.Error(err)
		}
	})
	s.Cleanup(serving.Wait)
	return connect(s.T, &mcp.IOTransport{Reader: clientIn, Writer: clientOut}, revision, respond), serving.Wait
}

func TestRequestsAreAnsweredAfterTheInputHasEnded(t *testing.T) {
	s := newStore(t)
	s.resultOf(s.pipe(request("hello", `{"prompt": "Hi"}`, nil))).want(runner.Succeeded, "Hello.")
}

func TestABadLineGetsAnErrorAndTheNextIsServed(t *testing.T) {
	s := newStore(t)
	input := "\ufeff\r\nhello\n{}\n[]\n" + strings.Repeat(" ", 49<<20) + "\n\ufeff" + request("hello", `{"prompt": "Hi"}`, nil) + "\r"
	contains(t, s.pipe(input).Raw, "line 2 of the input: it is not JSON", "line 3", "line 4", "line 5 of the input: it is larger than 48 MiB", "Hello.")
}

func TestAnOpenElicitationEndsWithTheInput(t *testing.T) {
	s := newStore(t)
	replies := s.pipe(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}}}}
		{"jsonrpc":"2.0","method":"notifications/initialized"}
		{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ask"}}`)
	contains(t, replies.Raw, "got no answer", "an answer to the question")
}

func TestOverStdioAnApprovalIsElicitedOnlyOnRequest(t *testing.T) {
	for _, revision := range []string{latest, earlier} {
		t.Run(revision, func(t *testing.T) {
			s := newStore(t)
			c, _ := s.serveStdio(t.Context(), revision, false, always("accept", map[string]any{"answer": "Home"}))
			c.call("ask", `{}`).want(runner.Succeeded, "Home")
			c.call("pay", startPaying).want(runner.Suspended, "approval to run pay")
			rig.Equal(t, len(c.questions()), 1)

			c, _ = s.serveStdio(t.Context(), revision, true, always("accept", nil))
			c.call("pay", `{"session": "s"}`).want(runner.Succeeded)
			rig.Equal(t, len(s.payments()), 1)
		})
	}
}

func TestARequestStateDoesNotStandInForElicitApprovals(t *testing.T) {
	s := newStore(t)
	var out strings.Builder
	config := stdioConfig(strings.NewReader(request("pay", startPaying, nil)), &out)
	config.ElicitApprovals = true
	rig.Must(t, mcpserver.ServeStdio(t.Context(), s.newWorker(), config))

	retry := request("pay", startPaying, responding(gjson.Parse(out.String()), accept))
	s.resultOf(s.pipe(retry)).want(runner.Suspended, "cannot answer it here")
	rig.Equal(t, len(s.payments()), 0)
}

func TestOverStdioACancelCancels(t *testing.T) {
	s := newStore(t)
	c, _ := s.serveStdio(t.Context(), latest, false, nil)
	s.startHolding(c)
	rig.Equal(t, must(s.worker.Wait(t.Context(), s.runs("s")[0].ID)).Status, runner.Cancelled)
}

func TestCancellingAnInquiryLeavesTheRunAlone(t *testing.T) {
	s := newStore(t)
	c, _ := s.serveStdio(t.Context(), latest, false, nil)
	req := session.Request{Session: "s", Request: runner.Request{Prompt: "Go"}}
	run := must(s.worker.Submit(t.Context(), "hold", req))
	<-s.holding

	// This server ends only once it has dealt with both messages.
	cancel := `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	contains(t, s.pipe(request("hold", `{"session": "s"}`, nil)+"\n"+cancel).Raw, "canceled")
	rig.Equal(t, must(s.worker.Host().Find(t.Context(), run.ID)).CancelledBy, "")
	s.release()
	c.call("hold", `{"session": "s"}`).want(runner.Succeeded)
}

func TestADrainLeavesTheRunToTheNextStart(t *testing.T) {
	s := newStore(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	c, wait := s.serveStdio(ctx, latest, false, nil)
	go func() {
		<-s.holding
		stop()
		for !s.worker.Stats().Draining {
			time.Sleep(time.Millisecond)
		}
		s.release()
	}()
	c.call("hold", `{"session": "s", "prompt": "Go"}`).want(runner.Running, "still running")
	wait()

	s.resultOf(s.pipe(request("hold", `{"session": "s"}`, nil))).want(runner.Succeeded, "All done.")
	rig.Equal(t, len(s.holding), 0)
}

func TestOverStdioAHeldApprovalNamesTheSettingAndNoInbox(t *testing.T) {
	s := newStore(t)
	said := s.resultOf(s.pipe(request("pay", startPaying, nil))).want(runner.Suspended, "SPEC --session s\n", "not set to elicit approvals").text()
	if strings.Contains(said, "inbox") {
		t.Errorf("got %s", said)
	}
}

func TestACallThatLacksItsPromptIsToldOfTheArgument(t *testing.T) {
	s := newStore(t)
	contains(t, s.resultOf(s.pipe(request("hello", `{}`, nil))).text(), `give the argument "prompt"`)
}
