package history_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/tokens"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/layers/output"
	"github.com/compose/compose/layers/prompt"
	"github.com/compose/compose/layers/timer"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// quarter counts as the stand-in provider does.
var quarter = tokens.Counter(func(text string) int { return (len(text) + 3) / 4 })

var byQuarters = history.WithTokenizer(func(_, text string) int { return quarter(text) })

// words returns text of about n tokens, with no identifier in it.
func words(n int) string { return strings.Repeat("the ", n) }

// A rig is one session against a stand-in provider.
type rig struct {
	t      testing.TB
	server *llmtest.Server
	plan   *compositor.Plan
	last   *snapshot.Snapshot

	turn, summary func(*llmtest.Request) llmtest.Reply
	retrieved     string

	// Of the last run.
	compactions []*runner.Compacted
	warnings    []string
}

func isSummary(r *llmtest.Request) bool { return strings.HasPrefix(r.System, "You summarize") }

func (r *rig) Ground(context.Context, string) (*runner.Retrieved, error) {
	return &runner.Retrieved{Grounding: r.retrieved}, nil
}

func (r *rig) resolve(source string, options ...history.Option) (*compositor.Plan, error) {
	type fetch struct {
		Tokens  int    `json:"tokens,omitempty"`
		Mention string `json:"mention,omitempty"`
		Body    string `json:"body,omitempty"`
	}
	file, err := spec.LoadFS(fstest.MapFS{"a.yaml": {Data: []byte(source)}}, "a.yaml")
	if err != nil {
		return nil, err
	}
	return compositor.Resolve(file, compositor.NewRegistry(
		history.Type(options...), prompt.Type(), timer.Type(), output.Type(), model.Type(append(openai.Providers(), anthropic.Provider())...),
		compositor.Define(compositor.Type{Name: "grounder"}, func(*compositor.Build, *struct{}) (*rig, error) { return r, nil }),
		tools.Type(tools.Func("fetch", "Fetch.", func(_ context.Context, f fetch) (string, error) {
			return words(f.Tokens/2) + f.Mention + " " + words(f.Tokens/2), nil
		})),
	))
}

// newRig serves a window, and takes further keys for the history layer, for the
// model's config, and for the spec, in which $URL is the server's.
func newRig(t testing.TB, window int, historyKeys, modelKeys, more string, options ...history.Option) *rig {
	t.Helper()
	r := &rig{t: t, turn: say("ok"), summary: say("They talked.")}
	r.server = llmtest.ServeFunc(t, func(req *llmtest.Request) llmtest.Reply {
		if isSummary(req) {
			return r.summary(req)
		}
		return r.turn(req)
	})
	r.server.SetContextWindow(window)
	source := fmt.Sprintf(`layers:
  - {type: prompt, config: {system: Be brief.}}
  - {type: grounder}
  - {type: tools, config: {tools: [{func: fetch}, {name: wait, deferred: true}]}}
  - {type: history, %s}
  - {type: model, config: {provider: openai, model: main, base_url: $URL, stream: false, retries: 0, %s}}
%s`, historyKeys, modelKeys, more)
	var err error
	if r.plan, err = r.resolve(strings.ReplaceAll(source, "$URL", r.server.URL), append([]history.Option{byQuarters}, options...)...); err != nil {
		t.Fatal(err)
	}
	return r
}

func say(text string) func(*llmtest.Request) llmtest.Reply {
	return func(*llmtest.Request) llmtest.Reply { return llmtest.Say(text) }
}

// fetches answers each prompt with one call.
func fetches(args string) func(*llmtest.Request) llmtest.Reply {
	return func(req *llmtest.Request) llmtest.Reply {
		if req.Last().Role == llm.RoleUser {
			return llmtest.Call("fetch", args)
		}
		return llmtest.Say("ok")
	}
}

// try makes a run from the last snapshot, as another process would read it.
func (r *rig) try(req runner.Request) (*runner.Result, error) {
	r.t.Helper()
	r.compactions, r.warnings = nil, nil
	if r.last != nil {
		var err error
		if req.Snapshot, err = snapshot.Parse(r.saved()); err != nil {
			r.t.Fatal(err)
		}
	}
	req.OnEvent = func(e runner.Event) {
		switch data := e.Data.(type) {
		case *runner.Compacted:
			r.compactions = append(r.compactions, data)
		case *runner.Warning:
			r.warnings = append(r.warnings, data.Message)
		}
	}
	res, err := runner.Run(r.t.Context(), r.plan, req)
	if res != nil && res.Snapshot != nil {
		r.last = res.Snapshot
	}
	return res, err
}

func (r *rig) saved() []byte {
	data, err := json.Marshal(r.last)
	if err != nil {
		r.t.Fatal(err)
	}
	return data
}

func (r *rig) ask(prompt string) *runner.Result {
	r.t.Helper()
	res, err := r.try(runner.Request{Prompt: prompt})
	if err != nil {
		r.t.Fatal(err)
	}
	return res
}

// askUntilCompacted repeats a prompt.
func (r *rig) askUntilCompacted(prompt string) *runner.Result {
	r.t.Helper()
	for range 200 {
		if res := r.ask(prompt); len(r.compactions) > 0 {
			return res
		}
	}
	r.t.Fatal("nothing was compacted")
	return nil
}

// seed starts the session with an imported history.
func (r *rig) seed(messages ...*llm.Message) {
	r.last = snapshot.Start("s")
	r.last.Status, r.last.Messages = snapshot.Succeeded, messages
}

// chat returns exchanges of about the given size each.
func chat(exchanges, size int) []*llm.Message {
	var messages []*llm.Message
	for range exchanges {
		messages = append(messages, &llm.Message{Role: llm.RoleUser, Text: words(size)}, &llm.Message{Role: llm.RoleAssistant, Text: "ok"})
	}
	return messages
}

func (r *rig) expectSteps(want ...string) {
	r.t.Helper()
	var got []string
	for _, c := range r.compactions {
		if got = append(got, c.Step); c.TokensAfter >= c.TokensBefore || c.TokensAfter <= 0 {
			r.t.Errorf("%s went from %d to %d tokens", c.Step, c.TokensBefore, c.TokensAfter)
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the steps are %q, want %q; warnings: %q", got, want, r.warnings)
	}
}

func (r *rig) sent() *llmtest.Request {
	requests := r.server.Requests()
	return requests[len(requests)-1]
}

func (r *rig) requests(chosen func(*llmtest.Request) bool) []*llmtest.Request {
	return slices.DeleteFunc(r.server.Requests(), func(req *llmtest.Request) bool { return !chosen(req) })
}

func refused(req *llmtest.Request) bool { return req.Refused != "" }

func expectIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.1500q", part, strings.ReplaceAll(text, "the the ", ""))
		}
	}
}
