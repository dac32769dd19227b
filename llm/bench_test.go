package llm_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/provider"
)

// replay is a transport that reads each request and gives the same reply.
type replay string

func (r replay) RoundTrip(req *http.Request) (*http.Response, error) {
	_, _ = io.Copy(io.Discard, req.Body)
	return canned{http.StatusOK, strings.NewReader(string(r))}.RoundTrip(req)
}

// conversation returns a function that plays one more turn, a call with a
// result of 2 KiB, after the given number of them.
func conversation(t testing.TB, turns int, reply string) func() {
	m := newModel(t, apis["openai-chat"], provider.Config{BaseURL: "http://127.0.0.1", Client: &http.Client{Transport: replay(reply)}})
	req := &llm.Request{Tools: add, Messages: []*llm.Message{user("hi")}, Cache: new(llm.Cache)}
	text := strings.Repeat("result ", 293)
	turn := func() {
		req.Messages = append(req.Messages, calling("a"), result("a", text))
		if _, err := m.Generate(t.Context(), req, func(llm.Delta) {}); err != nil {
			t.Fatal(err)
		}
	}
	for range turns {
		turn()
	}
	return turn
}

var oneCall = sse(piece(`"index":0,"id":"a",`+callN1), finish("tool_calls"), `{"choices":[],"usage":{"prompt_tokens":1}}`, done)

func TestAllocationsDoNotGrowWithTheConversation(t *testing.T) {
	short, long := testing.AllocsPerRun(20, conversation(t, 10, oneCall)), testing.AllocsPerRun(20, conversation(t, 500, oneCall))
	if long > short+10 || short > 80 {
		t.Errorf("%v allocations a turn after 10 turns, %v after 500", short, long)
	}
}

func BenchmarkTurn(b *testing.B) {
	for _, turns := range []int{10, 100, 500} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			b.ReportAllocs()
			var turn func()
			for i := 0; b.Loop(); i++ {
				if i%10 == 0 {
					b.StopTimer()
					turn = conversation(b, turns, oneCall)
					b.StartTimer()
				}
				turn()
			}
		})
	}
}

func BenchmarkThousandDeltas(b *testing.B) {
	chunk := `{"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion.chunk","created":1700000000,"model":"gpt-4o",` +
		`"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}],"usage":null}`
	reply := strings.Repeat(sse(chunk), 1000) + sse(stop, done)
	b.ReportAllocs()
	for b.Loop() {
		conversation(b, 1, reply)
	}
}
