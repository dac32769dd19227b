package llmtest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/compose/compose/llm/llmtest"
)

func post(t *testing.T, url, body string) (int, string) {
	t.Helper()
	resp, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(reply)
}

func TestChatRefusesWhatProvidersRefuse(t *testing.T) {
	const (
		user   = `{"role":"user","content":"hi"}`
		call   = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}`
		result = `{"role":"tool","tool_call_id":"a","content":""}`
	)
	for _, tt := range []struct{ messages, rest, want string }{
		{user + "," + call + "," + result, "", ""},
		{user + `,{"role":"system","content":"x"}`, "", "not allowed here"},
		{user + "," + call + "," + user, "", "missing: a"},
		{user + "," + result, "", "answers no call"},
		{user + "," + call + "," + result + "," + call + "," + result, "", "not unique"},
		{user + "," + call + `,{"role":"tool","tool_call_id":"a"}`, "", "content is required"},
		{user + "," + strings.Replace(call, "{}", "{", 1) + "," + result, "", "not a JSON object"},
		{user, `,"tools":[]`, "must not be empty"},
		{user, `,"tool_choice":"none"`, "only allowed"},
		{user, `,"tools":[{"function":{"name":"a.b"}}]`, "does not match"},
		{user, `,"tools":[{"function":{"name":"a","parameters":{"type":"object"}}}]`, "with properties"},
		{user, `,"max_tokens":1,"max_completion_tokens":1`, "both"},
		{user, `,"max_tokens":99`, "maximum context length is 100"},
	} {
		s := llmtest.Serve(t, llmtest.Say("hello"))
		s.SetContextWindow(100)
		status, reply := post(t, s.URL+"/chat/completions", `{"model":"m","messages":[`+tt.messages+`]`+tt.rest+`}`)
		if (status == http.StatusOK) != (tt.want == "") || !strings.Contains(s.Requests()[0].Refused, tt.want) {
			t.Errorf("%s%s: got %d %s, want %q", tt.messages, tt.rest, status, reply, tt.want)
		}
	}
}
