package guardrail_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/knowledge"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

// phrase is what the guardrail forbids.
const phrase = "xyzzyplugh"

const worldSpec = `
layers:
- {name: rail, type: guardrail, config: {pattern: "PATTERN", action: ACTION}}
- type: history
- type: ask-human
- type: fragile
- type: library
- {type: knowledge, deps: {retriever: library}}
- {name: helper, type: agent, config: {spec: helper.yaml, description: Helps.}}
- type: tools
  config:
    tools:
      - {func: fetch, idempotent: true}
      - {name: risky, func: fetch, confirm: true}
      - {name: later, deferred: true}
- {type: model, config: {provider: script, script: [{text: unused}]}}
EXTRA
-- helper.yaml --
layers:
- type: history
- type: ask-human
- {type: tools, config: {tools: [{func: fetch}]}}
- {type: model, config: {provider: script, script: [{text: unused}]}}
`

// A world is one stored session behind a guardrail, with all that has come out of it.
type world struct {
	t       *testing.T
	random  *rand.Rand
	pattern string
	action  string
	dir     string
	store   *sqlite.Store
	host    *session.Host
	plan    *compositor.Plan

	planted  string          // the phrase, amid other text
	replies  []llmtest.Reply // that the model gives next; after them it ends the run
	fetch    func(context.Context) (runner.ToolResult, error)
	passages []knowledge.Hit
	broken   bool   // a layer fails to start
	summary  string // if it is set, the model has a small window and writes this as a summary
	seen     []string
}

func newWorld(t *testing.T, seed uint64, pattern, action string) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), pattern: pattern, action: action, dir: t.TempDir()}
	var err error
	w.store, err = sqlite.Open(t.Context(), filepath.Join(w.dir, "store.db"))
	rig.Must(t, err)
	t.Cleanup(func() { _ = w.store.Close() }) // a test may have closed it
	w.host = session.New(w.store)
	w.plan = w.newPlan("")
	return w
}

func (w *world) newPlan(extra string) *compositor.Plan {
	fetch := tools.Func("fetch", "Fetch.", func(ctx context.Context, _ struct{}) (runner.ToolResult, error) { return w.fetch(ctx) })
	library := knowledge.RetrieverFunc(func(context.Context, knowledge.Query) ([]knowledge.Hit, error) { return w.passages, nil })
	source := strings.NewReplacer("PATTERN", w.pattern, "ACTION", w.action, "EXTRA", extra).Replace(worldSpec)
	return rig.Plan(w.t, source, tools.Type(fetch), knowledge.RetrieverType("library", library), rig.Type("fragile", fragile{w}))
}

type fragile struct{ w *world }

func (f fragile) Enter(context.Context, *compositor.Entry) (any, error) {
	if f.w.broken {
		return nil, errors.New("out of order")
	}
	return f, nil
}

// reset clears what the last way in has set, and plants the phrase in a new text.
func (w *world) reset() {
	filler := func() string {
		pieces := []string{"", "a word ", "\n", `"`, "é<&>", strings.Repeat("long ", 600)}
		return pieces[w.random.IntN(len(pieces))] + pieces[w.random.IntN(len(pieces))]
	}
	w.planted = filler() + phrase + filler()
	w.replies = nil
	w.passages = nil
	w.broken = false
	w.summary = ""
	w.fetch = func(context.Context) (runner.ToolResult, error) { return runner.ToolResult{Content: w.planted}, nil }
}

// note keeps a value as text. Files are searched as they are, since JSON has them in base64.
func (w *world) note(where string, value any, messages ...*llm.Message) {
	text := where + ": " + asJSON(w.t, value)
	for _, m := range messages {
		for _, file := range m.Attachments {
			text += string(file.Data)
		}
	}
	w.seen = append(w.seen, text)
}

func (w *world) Info() llm.Info {
	if w.summary == "" {
		return llm.Info{}
	}
	return llm.Info{ContextWindow: 4000}
}

func (w *world) Generate(_ context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
	messages := slices.Clone(req.Messages)
	// Only a retry may show the model what it wrote, at the request's end.
	for w.action == "retry" && strings.HasPrefix(messages[len(messages)-1].Text, "That answer was not accepted") {
		messages = messages[:len(messages)-2]
	}
	w.note("a request", messages, messages...)

	reply := llmtest.Say("Done.")
	if req.Output.Tool != "" {
		reply = llmtest.Call(req.Output.Tool, `{"note":"done"}`)
	}
	if req.Turn < 0 {
		reply = llmtest.Say(w.summary)
	}
	if len(w.replies) > 0 {
		reply = w.replies[0]
		w.replies = w.replies[1:]
	}
	stream(llm.Delta{Reasoning: reply.Reasoning})
	stream(llm.Delta{Text: reply.Text})
	message := llm.Message{Text: reply.Text, Reasoning: reply.Reasoning, Calls: reply.Calls}
	return &llm.Response{Message: message, Refusal: reply.Refusal, Finish: cmp.Or(reply.Finish, llm.FinishStop)}, nil
}

func (w *world) request(req runner.Request) session.Request {
	req.Model = w
	req.OnEvent = func(e runner.Event) { w.note("an event", e) }
	return session.Request{Request: req, Session: "s"}
}

func (w *world) run(req runner.Request, replies ...llmtest.Reply) *runner.Result {
	w.replies = replies
	return w.noteResult(w.host.Run(w.t.Context(), w.plan, w.request(req)))
}

func (w *world) noteResult(result *runner.Result, err error) *runner.Result {
	w.note("an error", fmt.Sprint(err))
	if result == nil {
		return runner.Refused(err)
	}
	w.note("a result", result)
	if result.Snapshot != nil {
		w.note("a snapshot", result.Snapshot, result.Snapshot.Messages...)
	}
	return result
}

func (w *world) prompt(replies ...llmtest.Reply) *runner.Result {
	return w.run(runner.Request{Prompt: "Go."}, replies...)
}

// suspend makes a run that leaves one call waiting, and returns its id.
func (w *world) suspend(replies ...llmtest.Reply) string {
	result := w.prompt(replies...)
	if len(result.Deferred) != 1 {
		w.t.Fatalf("want one waiting call, got %s", rig.Outcome(result))
	}
	return result.Deferred[0].ID
}

// queue accepts a request, lets something happen, and executes it with a plan.
func (w *world) queue(req runner.Request, plan *compositor.Plan, meanwhile func(runID string)) {
	ctx := w.t.Context()
	queued, err := w.host.Accept(ctx, w.plan, w.request(req))
	rig.Must(w.t, err)
	if meanwhile != nil {
		meanwhile(queued.ID)
	}
	w.noteResult(w.host.Execute(ctx, plan, queued.ID, w.request(runner.Request{}).Request))
}

// leaks returns, and forgets, what has had the phrase in it. The first letter is not
// looked for, since some ways in escape it.
func (w *world) leaks() []string {
	found := slices.DeleteFunc(w.seen, func(text string) bool { return !strings.Contains(text, phrase[1:]) })
	w.seen = nil
	return found
}

// A dyingStore takes only so many more commits of events, like a process that crashes.
type dyingStore struct {
	session.Store
	left int
}

func (s *dyingStore) Write(ctx context.Context, commits ...session.Commit) ([]session.Reply, error) {
	if len(commits[0].Events) > 0 {
		if s.left == 0 {
			return nil, errors.New("crashed")
		}
		s.left--
	}
	return s.Store.Write(ctx, commits...)
}
