//go:build unix

package tools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
)

func TestAStepGetsACommandsOutputWhole(t *testing.T) {
	t.Setenv("TOKEN", "a-secret-of-some-length")
	for script, want := range map[string]string{
		`true`:                           "",
		`echo " out"; echo err >&2`:      " out",
		`printf "a\r\nb\n\n"`:            "a\r\nb\n",
		`echo out; echo err >&2; exit 3`: "error: the command failed: exit status 3\nout\nerr",
		`exit 1`:                         "error: the command failed: exit status 1",
		`echo half; kill -9 $$`:          "unknown: the command ended with no exit code (signal: killed); it may have taken effect\nhalf",
		`yes | head -c 16777217`:         "error: the command succeeded, but its output is larger than 16 MiB, which is the limit for a step's result",
		`printf "$T%04090d" 0; exit 1`:   "error: the command failed: exit status 1\n[cut: 4 of 4100 bytes left out]\nacted]0…",
		`yes | head -c 20000000; exit 2`: "error: the command failed: exit status 2\n[cut: 19995904 of 20000000 bytes left out]\ny\n…",
	} {
		plan := rig.Plan(t, oneTool(`name: t, env: {T: "${env.TOKEN}"}, command: [sh, -c, '`+script+`']`))
		rig.Match(t, []string{rig.Step(t, plan, "t", "{}")}, want)
	}

	plan := rig.Plan(t, oneTool(`name: t, command: [sh, -c, "yes | head -c 16777216"]`))
	rig.Equal(t, len(rig.Step(t, plan, "t", "{}")), 16<<20-1)
}

func TestAStepGetsAReplysBodyWhole(t *testing.T) {
	long := strings.Repeat("x", 5<<20)
	for name, test := range map[string]struct {
		status     int
		body, want string
	}{
		"empty":     {204, "", ""},
		"text":      {200, "a\r\nb\n", "a\r\nb\n"},
		"Latin-1":   {200, "caf\xe9", "café"},
		"with BOM":  {200, "\ufeff{}", "{}"},
		"long":      {200, long, long},
		"too long":  {200, strings.Repeat("x", 16<<20+1), "error: the request got HTTP 200 OK, but the reply is larger than 16 MiB, which is the limit for a step's result"},
		"PDF":       {200, "%PDF-1.7", " +application/pdf"},
		"binary":    {200, "\x00\x01\x02", "error: the request got HTTP 200 OK, but the reply (application/octet-stream) is not text, an image or a PDF"},
		"an outage": {503, "later\n", "error: HTTP 503 Service Unavailable\nlater"},
	} {
		got := stepAgainst(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		})
		if got != test.want {
			t.Errorf("%s: got %.200q, want %.200q", name, got, test.want)
		}
	}
}

func TestAStepsErrorQuotesLittleOfAReply(t *testing.T) {
	got := stepAgainst(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("no ", 1<<20), http.StatusConflict)
	})
	rig.Match(t, []string{got}, "error: HTTP 409 Conflict\nno no …[cut: kept 4095 of …")
}

func TestALostReplyLeavesAStepsOutcomeUnknown(t *testing.T) {
	silent := stepAgainst(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	partial := stepAgainst(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "half")
	})
	rig.Match(t, []string{silent, partial}, "unknown: the request got no reply…", "unknown: the reply broke off after HTTP 200 OK…")
}

func stepAgainst(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	defer server.Close()
	return rig.Step(t, rig.Plan(t, oneTool("name: t, http: {url: '"+server.URL+"'}")), "t", "{}")
}

type nested struct{ Inner []nested }

type writtenAsText struct{ N int }

func (writtenAsText) MarshalText() ([]byte, error) { return []byte("text"), nil }

func returns[Out any]() string {
	f := tools.Func("f", "", func(context.Context, struct{}) (out Out, _ error) { return out, nil })
	return string(f.Tool().Returns)
}

func TestAFunctionSaysWhatItReturns(t *testing.T) {
	type receipt struct {
		Paid time.Time `json:"paid"`
	}
	got := []string{
		returns[string](), returns[runner.ToolResult](), returns[any](),
		returns[int](), returns[receipt](),
		returns[nested](), returns[chan int](), returns[map[int]string](), returns[[]writtenAsText](),
	}
	rig.Match(t, got,
		"", "", "",
		`{"type":"integer"}`, `{"type":"object","properties":{"paid":{"type":"string"…`,
		"{}", "{}", "{}", "{}")
}

func TestOnlyAStepGetsANilSliceOrMapAsAnEmptyOne(t *testing.T) {
	type embedded struct{ Tags []string }
	type page struct {
		embedded
		Next   *nested
		Raw    json.RawMessage
		Absent []int `json:",omitzero"`
	}
	for _, test := range []struct {
		out         any
		step, model string
	}{
		{nil, `null`, `null`},
		{[]int(nil), `[]`, `null`},
		{map[string]int(nil), `{}`, `null`},
		{&nested{Inner: []nested{{}}}, `{"Inner":[{"Inner":[]}]}`, `{"Inner":[{"Inner":null}]}`},
		{map[string]any{"a": []int(nil), "b": nil}, `{"a":[],"b":null}`, `{"a":null,"b":null}`},
		{page{}, `{"Tags":[],"Next":null,"Raw":null}`, `{"Tags":null,"Next":null,"Raw":null}`},
	} {
		tool := tools.Func("f", "", func(context.Context, struct{}) (any, error) { return test.out, nil }).Tool()
		var got []string
		for _, step := range []string{"step", ""} { // the model's call would see a change to the shared value
			result, err := tool.Run(t.Context(), &runner.Call{Args: []byte("{}"), Step: step})
			rig.Must(t, err)
			got = append(got, result.Content)
		}
		rig.Equal(t, got, []string{test.step, test.model})
	}
}

func TestOnlyAStepRefusesAFunctionsHugeResult(t *testing.T) {
	huge := strings.Repeat("x", 16<<20+1)
	tool := tools.Func("f", "", func(context.Context, struct{}) (string, error) { return huge, nil }).Tool()

	_, err := tool.Run(t.Context(), &runner.Call{Args: []byte("{}"), Step: "step"})
	rig.Match(t, []string{fmt.Sprint(err)}, "the function succeeded, but its result is larger than 16 MiB…")

	result, err := tool.Run(t.Context(), &runner.Call{Args: []byte("{}")})
	rig.Must(t, err)
	rig.Equal(t, len(result.Content), len(huge))
}

func TestAFlowReadsACommandsOutputUncut(t *testing.T) {
	plan := rig.Plan(t, `
layers:
  - {type: tools, config: {tools: [{name: t, description: Print., command: [sh, -c, "yes | head -c 2000000"]}]}}
  - {type: flow, config: {steps: [{id: printed, call: t}], output: "${len(steps.printed)}"}}
`)
	rig.Equal(t, string(rig.Run(t, plan, runner.Request{}, runner.Succeeded).Output), "1999999")
}
