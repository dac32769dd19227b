package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
)

// answering returns the request that gives a session's first waiting call a result.
func answering(o *rig.Session, result string) runner.Request {
	answers := runner.Answers{Calls: map[string]any{o.Deferred[0].ID: json.RawMessage(result)}}
	return runner.Request{Snapshot: o.Snapshot, Answers: answers}
}

func approving(o *rig.Session) runner.Request {
	answers := runner.Answers{Approvals: map[string]runner.Approval{o.Deferred[0].ID: {Approved: true}}}
	return runner.Request{Snapshot: o.Snapshot, Answers: answers}
}

func formOf(t *testing.T, o *rig.Session) *askhuman.Form {
	t.Helper()
	form := askhuman.FormOf(o.Deferred[0])
	if form == nil {
		t.Fatalf("no question waits: %+v", o.Deferred)
	}
	return form
}

// anew closes a plan and loads its spec again, as another process would.
func anew(t *testing.T, plan *compositor.Plan) *compositor.Plan {
	rig.Must(t, plan.Close())
	return rig.Load(t, plan.Spec.File())
}

func TestQuestionIsAFormThatAnotherProcessAnswers(t *testing.T) {
	t.Parallel()
	plan := files(fake("sdk", ""), calls("order")).Plan(t)
	o := rig.Run(t, plan, start, runner.Suspended)
	rig.Equal(t, formOf(t, o), &askhuman.Form{
		Title: `The MCP server "mcp" asks, for its tool "order"`, Question: "What will it be?", Urgency: "normal",
		Fields: []askhuman.Field{
			{Name: "name", Type: askhuman.Paragraph, Label: "Your name (required)"},
			{Name: "count", Type: askhuman.Paragraph, Label: "count (required; integer): How many"},
			{Name: "gift", Type: askhuman.Select, Label: "gift", Default: "false", Options: []askhuman.Option{{Value: "true", Label: "Yes"}, {Value: "false", Label: "No"}}},
			{Name: "size", Type: askhuman.Select, Label: "size", Options: []askhuman.Option{{Value: "s", Label: "Small"}, {Value: "l", Label: "Large"}}},
			{Name: "extras", Type: askhuman.Paragraph, Label: "extras (any number, with commas between: bow, card)"},
		},
		Actions: []askhuman.Action{{ID: "accept", Label: "Submit"}, {ID: "decline", Label: "Decline"}, {ID: "cancel", Label: "Cancel"}},
	})

	plan = anew(t, plan)
	o = rig.Run(t, plan, answering(o, `{"values":{"name":"007","count":" 3","size":"Large","extras":"bow, card"}}`), runner.Succeeded)
	rig.Equal(t, o.Results(), []string{`{"action":"accept","content":{"count":3,"extras":["bow","card"],"gift":false,"name":"007","size":"l"}}`})
	rig.Equal(t, len(started(plan)), 2)
}

func TestAnswersReachTheServerAsWhatTheyAre(t *testing.T) {
	newShop().serve(t, true)
	plan := files(remote, calls("order")).Plan(t)
	o := rig.Run(t, plan, start, runner.Suspended)
	for answer, want := range map[string]string{
		`"decline"`: `{"action":"decline"}`,
		`{"action":"decline","values":{"name":"Ada"}}`: `{"action":"decline"}`,
		`"Cancel"`:               `{"action":"cancel"}`,
		`{"status":"cancelled"}`: `{"action":"cancel"}`,
		`{"action":"accept","values":{"name":"Ada","count":1,"gift":"","extras":["bow"]}}`: `{"action":"accept","content":{"count":1,"extras":["bow"],"name":"Ada"}}`,
	} {
		rig.Equal(t, rig.Run(t, plan, answering(o, answer), runner.Succeeded).Results(), []string{want})
	}
	failure := runner.Answers{Errors: map[string]string{o.Deferred[0].ID: "nobody is here"}}
	rig.Equal(t, rig.Run(t, plan, runner.Request{Snapshot: o.Snapshot, Answers: failure}, runner.Succeeded).Results(), []string{`{"action":"cancel"}`})
}

func TestAnswerThatDoesNotFitIsAskedAgainAndNeverSent(t *testing.T) {
	shop := newShop().serve(t, true)
	plan := files(remote, calls("order")).Plan(t)
	o := rig.Run(t, plan, start, runner.Suspended)
	for _, c := range [][2]string{
		{`"no"`, "the action must be accept, decline or cancel"},
		{`[1]`, "expected some text"},
		{`{"values":{"name":"Ada"}}`, `the field "count" is required`},
		{`{"values":{"name":"Ada","count":1,"sise":"s"}}`, `did you mean "size"?`},
		{`{"values":{"name":"a-long-token","count":1}}`, `the field "name" held a secret`},
		{`{"values":{"name":"Ada","count":1,"extras":"hat"}}`, "extras"},
		{`{"values":{"name":"Ada","count":"many"}}`, "count"},
		{`{"values":{"name":"Ada","count":"10"}}`, "count"},
	} {
		o = rig.Run(t, plan, answering(o, c[0]), runner.Suspended)
		rig.Match(t, []string{formOf(t, o).Question}, "What will it be?\n\nThe last answer was not sent: …"+c[1]+"…")
		contains(t, o.Warnings()[len(o.Warnings())-1], "the question is asked again", c[1])
	}
	rig.Equal(t, formOf(t, o).Fields[0].Default, "Ada")
	rig.Equal(t, shop.requests.Load(), 1)
	rig.Run(t, plan, answering(o, `{"values":{"name":"Ada","count":"9"}}`), runner.Succeeded)
	rig.Equal(t, shop.orders.Load(), 1)
}

func TestSeveralRoundsNeedOneApproval(t *testing.T) {
	newShop().serve(t, true)
	plan := guarded(remote, "{tools: interview, action: confirm}", calls("interview")).Plan(t)
	o := rig.Run(t, plan, start, runner.Suspended)
	o = rig.Run(t, plan, approving(o), runner.Suspended)
	var asked []string
	for _, answer := range []string{`"one"`, `"decline"`} {
		asked = append(asked, formOf(t, o).Question)
		plan = anew(t, plan)
		o = rig.Run(t, plan, answering(o, answer), runner.Suspended)
	}
	page := formOf(t, o)
	rig.Equal(t, append(asked, page.Question), []string{"First?", "Second?", "Pay.\n\nIf you trust the host \"pay.example\", open this address yourself:\nhttps://pay.example/7?a=b"})
	rig.Equal(t, page.Markdown, "")
	o = rig.Run(t, plan, answering(o, `"done"`), runner.Succeeded)
	rig.Equal(t, o.Results(), []string{`["0" "2 a:acceptone b:decline<nil>" "0" "1 pay:accept<nil>"]`})
}

func TestQuestionHoldsUpAFlowsStep(t *testing.T) {
	shop := newShop().serve(t, true)
	plan := rig.Files{"main.yaml": "layers: [" + remote + ", {type: flow, config: {steps: [{id: buy, call: order}]}}]"}.Plan(t)
	o := rig.Run(t, plan, runner.Request{}, runner.Suspended)
	rig.Equal(t, []string{o.Deferred[0].Step, formOf(t, o).Question}, []string{"buy", "What will it be?"})
	o = rig.Run(t, anew(t, plan), answering(o, `{"values":{"name":"Ada","count":1}}`), runner.Succeeded)
	contains(t, o.Text(), `"name":"Ada"`)
	rig.Equal(t, shop.requests.Load(), 2)
}

func TestAnswerIsNotSentToAServerThatWouldBeginAnew(t *testing.T) {
	t.Parallel()
	o := rig.Run(t, files(fake("sdk", ""), calls("order")).Plan(t), start, runner.Suspended)
	req := answering(o, `"decline"`)
	req.AllowDrift = true
	o = rig.Run(t, files(fake("sdk", `protocol: "2025-11-25"`), calls("order")).Plan(t), req, runner.Succeeded)
	rig.Match(t, o.Results(), "error: …older revision…")
}

func TestCallWhoseStateIsRefusedIsNotBegunAnew(t *testing.T) {
	shop := newShop().serve(t, true)
	plan := files(remote, calls("order")).Plan(t)
	o := rig.Run(t, plan, start, runner.Suspended)
	shop.server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if call, ok := req.(*sdk.CallToolRequest); ok && call.Params.RequestState != "" {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "too old"}
			}
			return next(ctx, method, req)
		}
	})
	o = rig.Run(t, plan, answering(o, `"decline"`), runner.Succeeded)
	rig.Match(t, o.Results(), "error: the call failed: too old\n[…may have expired…]")
	rig.Match(t, o.Warnings(), "…may have expired…")
	rig.Equal(t, shop.requests.Load(), 1)
}

func TestRoundInANewProcessHasAnotherID(t *testing.T) {
	handler := newShop().handler(true)
	ids := make(chan string, 2)
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Mcp-Method") == "tools/call" {
			ids <- gjson.GetBytes(body, "id").Raw
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		handler.ServeHTTP(w, r)
	})
	plan := files(remote, calls("order")).Plan(t)
	o := rig.Run(t, plan, start, runner.Suspended)
	rig.Run(t, anew(t, plan), answering(o, `"decline"`), runner.Succeeded)
	if first, second := <-ids, <-ids; first == second {
		t.Errorf("both rounds have the id %s", first)
	}
}

func TestRoundsThatNoPersonCanAnswerFailTheCall(t *testing.T) {
	asks := func(params string) string {
		return `reply {result: {resultType: input_required, inputRequests: {q: {method: elicitation/create, params: ` + params + `}}}}`
	}
	o := succeed(t, files(fake("plain", ""), calls(
		`reply {result: {resultType: input_required, inputRequests: {q: {method: sampling/createMessage}}}}`,
		asks(`{mode: url, url: "javascript:alert(1)"}`),
		asks(`{requestedSchema: {type: array}}`),
		asks(`{requestedSchema: {properties: {a: {}, " a": {}}}}`),
		asks(`{mode: dance}`),
		`reply {error: {code: -32042, message: Sign in, data: {elicitations: [{url: "https://a.example/in", message: Your account}]}}}`,
	)).Plan(t))
	rig.Match(t, o.Results(), `error: …"sampling/createMessage", which compose does not offer`, "error: …no http:// or https:// URL",
		"error: …not that of an object", "error: …is used twice", `error: …unknown mode "dance"`, "error: …go to https://a.example/in first: Your account")
}

func TestAServerMayAskForThirtyTwoRounds(t *testing.T) {
	const question = `{method: elicitation/create, params: {message: Again, requestedSchema: {type: object, properties: {}}}}`
	plan := files(fake("plain", ""), calls(`reply {result: {resultType: input_required, inputRequests: {q: `+question+`}}}`)).Plan(t)
	o := rig.Run(t, plan, start, runner.Suspended)
	for range 31 {
		o = rig.Run(t, plan, answering(o, `"accept"`), runner.Suspended)
	}
	o = rig.Run(t, plan, answering(o, `"accept"`), runner.Succeeded)
	contains(t, o.Results()[0], "the server had not finished it after 32 rounds")
}

func TestARoundHasUpToThirtyTwoQuestionsOfAHundredFields(t *testing.T) {
	asking := func(questions, fields int) *compositor.Plan {
		var properties, requests strings.Builder
		for i := range fields {
			fmt.Fprintf(&properties, "f%d: {type: string}, ", i)
		}
		for i := range questions {
			fmt.Fprintf(&requests, "q%d: {method: elicitation/create, params: {message: Hi, requestedSchema: {type: object, properties: {%s}}}}, ", i, &properties)
		}
		return files(fake("plain", ""), calls(`reply {result: {resultType: input_required, inputRequests: {`+requests.String()+`}}}`)).Plan(t)
	}
	rig.Run(t, asking(32, 1), start, runner.Suspended)
	rig.Equal(t, len(formOf(t, rig.Run(t, asking(1, 100), start, runner.Suspended)).Fields), 100)
	contains(t, succeed(t, asking(33, 1)).Results()[0], "more than 32 questions")
	contains(t, succeed(t, asking(1, 101)).Results()[0], "more than 100 fields")
}
