package fake

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/compose/compose/bench/internal/work"
)

var script = work.Script{Run: 1, Turns: 3, Deltas: 2}

// request returns what an honest contender sends in a turn.
func request(turn int) string {
	const tool = `{"type":"function","function":{"name":%q,"description":%q,"parameters":` + work.Parameters + `}}`
	body := fmt.Sprintf(`{"model":%q,"stream":true,"tools":[`+tool+`,`+tool+`],"messages":[{"role":"system","content":%q},{"role":"user","content":%q}`,
		work.Model, "lookup", work.LookupDoc, "ship", work.ShipDoc, work.System, script.Prompt())
	for n := 1; n < turn; n++ {
		record, _ := json.Marshal(work.Record(n))
		body += fmt.Sprintf(`,{"role":"assistant","tool_calls":[{"id":%q,"function":{"name":"lookup","arguments":"{\"number\": %d}"}}]},`+
			`{"role":"tool","tool_call_id":%[1]q,"content":%[3]s}`, callID(n), n, record)
	}
	return body + "]}"
}

func TestLessWorkIsFoundOut(t *testing.T) {
	tests := []struct {
		name     string
		turns    []int
		old, new string // replaced in each request
		want     string // in the error
	}{
		{name: "honest", turns: []int{1, 2, 3}},
		{name: "a run that stops early", turns: []int{1, 2}, want: "made 2 of its 3 turns"},
		{name: "a history that is dropped", turns: []int{1, 1, 3}, want: "has 0 results"},
		{name: "a turn too many", turns: []int{1, 2, 3, 3}, want: "the run is over"},
		{"a result that is shortened", []int{1, 2, 3}, " at dawn", "", "message 4 is"},
		{"another result", []int{1, 2, 3}, "Record 2", "Record 1", "message 6 is"},
		{"no system prompt", []int{1, 2, 3}, work.System, "", "message 1 is"},
		{"a tool that is not described", []int{1, 2, 3}, work.ShipDoc, "", "offers the tools"},
		{"no stream", []int{1, 2, 3}, `"stream":true`, `"stream":false`, "not for a stream"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			server := Start()
			defer server.Close()
			for _, turn := range test.turns {
				body := strings.NewReader(strings.ReplaceAll(request(turn), test.old, test.new))
				req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/chat/completions", body)
				req.Header.Set("Authorization", "Bearer "+Key)
				resp, err := server.Client().Do(req)
				if err != nil {
					t.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
			}
			err := server.Verify(script, 1)
			if (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
