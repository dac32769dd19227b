//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm/llmtest"
)

func TestAnEvaluationCallsNoToolOfAnMCPServer(t *testing.T) {
	t.Parallel()
	s := &site{t, t.TempDir()}
	var ran atomic.Int64
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"find", "erase"} {
		tool := &mcp.Tool{Name: name, Description: "A tool.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		mcp.AddTool(server, tool, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			ran.Add(1)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "real"}}}, nil, nil
		})
	}
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer remote.Close()
	provider := llmtest.ServeFunc(t, func(req *llmtest.Request) llmtest.Reply {
		if req.Turn == 0 {
			return llmtest.Call(req.Last().Text, "{}")
		}
		return llmtest.Say("done")
	})
	s.put("a.yaml", fmt.Sprintf("layers: [{type: mcp, config: {url: %q}}, {type: model, config: {provider: openai, model: m, base_url: %q}}]", remote.URL, provider.URL))
	s.put("rows.csv", "prompt,answer\nfind,done\nerase,done\n")
	s.put("stubs.yaml", "- {tool: find, result: stubbed}")

	if printed := s.exits(2, evalArgs("--expect", ".=answer")...); !strings.Contains(printed, `those of the layer \"mcp\"`) {
		t.Errorf("got %s", printed)
	}
	p := s.start(evalArgs("--expect", ".=answer", "--stubs", "stubs.yaml")...)
	if p.code() != 0 || gjson.Get(p.out.String(), "variants.0.score").Num != 0.5 || !strings.Contains(p.notes.String(), "a call of erase has no stub") {
		t.Errorf("got %s%s", &p.out, &p.notes)
	}
	if ran.Load() != 0 || len(provider.Requests()) != 3 {
		t.Errorf("%d tools ran, and the model was asked %d times", ran.Load(), len(provider.Requests()))
	}
	s.exits(0, evalArgs("--expect", ".=answer", "--real-tools")...)
	if ran.Load() != 2 {
		t.Errorf("with --real-tools, %d tools ran", ran.Load())
	}
}

func TestStubsHoldInATryThatIsRecovered(t *testing.T) {
	t.Parallel()
	s := &site{t, t.TempDir()}
	var cut atomic.Bool
	provider := llmtest.ServeFunc(t, func(req *llmtest.Request) llmtest.Reply {
		switch {
		case req.Turn == 1 && cut.CompareAndSwap(false, true):
			return llmtest.Reply{Hang: true}
		case req.Turn < 2:
			return llmtest.Call("send", "{}")
		}
		return llmtest.Say(req.Last().Text)
	})
	s.put("a.yaml", fmt.Sprintf(`
layers:
  - {type: tools, config: {tools: [{name: send, description: Sends., command: [sh, -c, "echo sent >> effects"]}]}}
  - {type: model, config: {provider: openai, model: m, base_url: %q}}`, provider.URL))
	s.put("rows.csv", "prompt,answer\nGo.,second\n")
	s.put("stubs.yaml", "stubs: [{tool: send, result: first, once: true}, {tool: send, result: second}]")
	args := evalArgs("--expect", ".=answer", "--stubs", "stubs.yaml", "--scorer", "cat > given.json", "--min", "1")

	p := s.start(args...)
	s.await("the second turn", cut.Load)
	s.exits(4, args...) // the first has the folder
	s.check(p.Process.Signal(syscall.SIGKILL))
	p.code()
	s.exits(0, args...)
	s.expectEffects()
	if calls := gjson.Get(strings.Join(s.words("given.json"), ""), "result.calls.#.result").Raw; calls != `["first","second"]` {
		t.Errorf("the scorer got the calls %s", calls)
	}
}

func TestACallThatAKillHasCutIsMadeAgainOnlyIfItIsStubbed(t *testing.T) {
	for stub, want := range map[string]struct {
		score   float64
		effects []string
	}{
		"result: sent": {1, nil},
		"run: true":    {0, []string{"sent"}},
	} {
		t.Run(stub, func(t *testing.T) {
			t.Parallel()
			s := &site{t, t.TempDir()}
			// The guardrail holds the call's result back, so that the kill comes before that is stored.
			s.put("a.yaml", `
layers:
  - type: history
  - {type: tools, config: {tools: [{name: send, description: Sends., command: [sh, -c, "echo sent | tee -a effects"]}]}}
  - {type: guardrail, config: {applies_to: tool_result, command: [sh, -c, "test -e held && exit; echo yes > held; sleep 20"]}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: send}]}, {text: done}]}}`)
			s.put("rows.csv", "prompt,answer\nGo.,done\n")
			s.put("stubs.yaml", "- {tool: send, "+stub+"}")
			args := evalArgs("--expect", ".=answer", "--stubs", "stubs.yaml")

			p := s.start(args...)
			s.await("the guardrail", func() bool { return len(s.words("held")) > 0 })
			s.check(p.Process.Signal(syscall.SIGKILL))
			p.code()
			if got := s.exits(0, args...); gjson.Get(got, "variants.0.score").Num != want.score {
				t.Errorf("got %s", got)
			}
			s.expectEffects(want.effects...)
		})
	}
}

func TestAnAnswerThatWasGivenBeforeAKillIsUsedUp(t *testing.T) {
	t.Parallel()
	s := &site{t, t.TempDir()}
	var cut atomic.Bool
	provider := llmtest.ServeFunc(t, func(req *llmtest.Request) llmtest.Reply {
		switch {
		case req.Turn == 1 && cut.CompareAndSwap(false, true):
			return llmtest.Reply{Hang: true}
		case req.Turn < 2:
			return llmtest.Call("ask_human", `{"question": "And then?"}`)
		}
		return llmtest.Say(gjson.Get(req.Last().Text, "message").Str)
	})
	s.put("a.yaml", fmt.Sprintf("layers: [{type: history}, {type: ask-human}, {type: model, config: {provider: openai, model: m, base_url: %q}}]", provider.URL))
	s.put("rows.csv", "prompt,answer\nGo.,second\n")
	s.put("stubs.yaml", "answers: [{tool: ask_human, result: first}, {tool: ask_human, result: second}]")
	args := evalArgs("--expect", ".=answer", "--stubs", "stubs.yaml", "--min", "1")

	p := s.start(args...)
	s.await("the second turn", cut.Load)
	s.check(p.Process.Signal(syscall.SIGKILL))
	p.code()
	s.exits(0, args...)
}
