package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/attended"
	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
)

// staying is a test whose runs are those of a worker or of a terminal.
type staying struct{ *testing.T }

func (s staying) Context() context.Context { return attended.With(s.T.Context()) }

func runStaying(t *testing.T, plan *compositor.Plan, req runner.Request, want runner.Status) *rig.Session {
	t.Helper()
	return rig.Run(staying{t}, plan, req, want)
}

const earlierRevision = `protocol: "2025-11-25", max_idle: 0`

func TestQuestionInsideARequestIsAnsweredInTheSameProcess(t *testing.T) {
	newShop().serve(t, false)
	for _, layer := range []string{remote, fake("sdk", earlierRevision)} {
		plan := guarded(layer, "{tools: inside, action: confirm}", calls("inside")).Plan(t)
		o := runStaying(t, plan, start, runner.Suspended)
		o = runStaying(t, plan, approving(o), runner.Suspended)
		o = runStaying(t, plan, answering(o, `{"values":{"wort":"x"}}`), runner.Suspended)
		contains(t, formOf(t, o).Question, "Word for {}?", `no field "wort"`)
		again := answering(o, `"hello"`)
		o = runStaying(t, plan, again, runner.Succeeded)
		rig.Equal(t, o.Results(), []string{`1 {"action":"accept","content":{"word":"hello"}}`})
		rig.Match(t, runStaying(t, plan, again, runner.Succeeded).Results(), "error: …the call was not repeated…")
	}
}

func TestQuestionInsideARequestIsDeclinedIfTheProcessWillExit(t *testing.T) {
	newShop().serve(t, false)
	o := succeed(t, files(remote, calls("inside")).Plan(t))
	rig.Match(t, o.Results(), "1 {\"action\":\"decline\"}\n[the server's question was declined: …only while this process lives…It was: Word for {}?]")
	rig.Match(t, o.Warnings(), `layer "mcp": in the call …, the server's question was declined: … or under a worker`)
}

func TestCallThatAskedInAnotherProcessIsNotRepeated(t *testing.T) {
	shop := newShop().serve(t, false)
	plan := files(remote, calls("inside")).Plan(t)
	o := runStaying(t, plan, start, runner.Suspended)
	plan = anew(t, plan)
	<-shop.asked // closing the plan has let the server go
	o = runStaying(t, plan, answering(o, `"hello"`), runner.Succeeded)
	rig.Match(t, o.Results(), "error: the answer did not reach the server…it may have taken effect")
	rig.Equal(t, len(o.Warnings()), 1)
	rig.Equal(t, shop.orders.Load(), 1)
}

func TestQuestionThatNobodyAnswersIsCancelled(t *testing.T) {
	newShop().serve(t, false)
	plan := files(remote, calls("inside")).Plan(t)
	o := runStaying(t, plan, start, runner.Suspended)
	rig.Equal(t, o.Deferred[0].ExpiresAt.Sub(o.Deferred[0].Since).Round(time.Minute), 10*time.Minute)
	later := runner.Request{Snapshot: o.Snapshot, Mode: runner.ModeResume, Now: func() time.Time { return time.Now().Add(time.Hour) }}
	rig.Equal(t, runStaying(t, plan, later, runner.Succeeded).Results(), []string{`1 {"action":"cancel"}`})
}

func TestServerIsToldWhichCallHasTimedOut(t *testing.T) {
	shop := newShop()
	cancelled := make(chan struct{})
	shop.add("wait", `{"type":"object"}`, func(ctx context.Context, _ *sdk.CallToolRequest) *sdk.CallToolResult {
		<-ctx.Done() // in a session, only the client's notification ends this
		close(cancelled)
		return said("")
	})
	shop.serve(t, false)
	succeed(t, files(`{type: mcp, config: {url: "${env.MCP_URL}", timeout: 1s}}`, calls("wait")).Plan(t))
	<-cancelled
}

func TestQuestionsOverHTTPReachTheirOwnCalls(t *testing.T) {
	newShop().serve(t, false)
	plan := files(remote, calls("inside {n: 0}", "inside {n: 1}", "inside {n: 2}")).Plan(t)
	o := runStaying(t, plan, start, runner.Suspended)
	answers := runner.Answers{Calls: map[string]any{}}
	for i, call := range o.Deferred {
		rig.Equal(t, askhuman.FormOf(call).Question, fmt.Sprintf(`Word for {"n":%d}?`, i))
		answers.Calls[call.ID] = fmt.Sprint("word", i)
	}
	o = runStaying(t, plan, runner.Request{Snapshot: o.Snapshot, Answers: answers}, runner.Succeeded)
	rig.Match(t, rig.Lines(o.Snapshot.Messages[2:5]), "…word0…", "…word1…", "…word2…")
}

func TestQuestionThatMayBeAnotherSessionsIsDeclined(t *testing.T) {
	t.Parallel()
	plan := files(fake("sdk", earlierRevision), calls("inside")).Plan(t)
	first := runStaying(t, plan, start, runner.Suspended)
	second := runStaying(t, plan, start, runner.Succeeded)
	rig.Match(t, second.Results(), "2 {\"action\":\"decline\"}\n[…did not say for which…]")
	rig.Match(t, runStaying(t, plan, answering(first, `"mine"`), runner.Succeeded).Results(), `1 {"action":"accept","content":{"word":"mine"}}…`)
}

// checkEverythingAsks answers the reference server's form, which has every kind of field.
func checkEverythingAsks(t *testing.T, layer string) {
	plan := files(layer, calls("trigger-elicitation-request")).Plan(t)
	o := runStaying(t, plan, start, runner.Suspended)
	values := map[string]string{}
	for _, field := range formOf(t, o).Fields { // as a terminal sends them
		values[field.Name] = field.Default
	}
	values["name"] = "Ada"
	values["check"] = "true"
	answer, err := json.Marshal(map[string]any{"action": "accept", "values": values})
	rig.Must(t, err)
	o = runStaying(t, plan, answering(o, string(answer)), runner.Succeeded)
	contains(t, strings.Join(strings.Fields(o.Results()[0]), " "), `"name": "Ada"`, `"check": true`, `"integer": 42`)
	contains(t, succeed(t, plan).Results()[0], `"decline"`)
}

func TestEverythingServerAsksOverStdio(t *testing.T) {
	t.Parallel()
	need.Program(t, "mcp-server-everything")
	checkEverythingAsks(t, "{type: mcp, config: {command: [mcp-server-everything, stdio]}}")
}
