package agent_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

type files = rig.Files

var (
	calls = rig.Calls
	run   = rig.Run
	start = runner.Request{Prompt: "go"}
)

// with is a spec of one layer and some turns.
func with(layer string, turns ...string) string { return rig.Spec([]string{layer}, turns...) }

// sub is the layer that runs NAME.yaml.
func sub(name string) string {
	return fmt.Sprintf("{name: %s, type: agent, config: {spec: %[1]s.yaml}}", name)
}

func TestChildHasAConversationOfItsOwn(t *testing.T) {
	plan := files{
		"main.yaml": "inputs: {city: {type: string}, other: {default: 1}}\n" + with(sub("kid")),
		"kid.yaml": "description: Knows cities.\ninputs: {city: {type: string}, tone: {default: dry}}\n" + rig.Spec([]string{
			`{type: prompt, config: {system: "${inputs.city}, ${inputs.tone}"}}`,
			`{type: output, config: {schema: {type: object}}}`,
		}),
	}.Plan(t)
	var seen []string
	model := llm.ModelFunc(func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
		last := req.Messages[len(req.Messages)-1].Text
		seen = append(seen, fmt.Sprintf("%s|%s: %s|%d|%s", req.System, req.Tools[0].Name, req.Tools[0].Description[:4], len(req.Messages), last))
		resp := &llm.Response{Usage: llm.Usage{InputTokens: 10, OutputTokens: 1}}
		switch last {
		case "go":
			resp.Message.Calls = []llm.Call{{Name: "kid", Args: []byte(`{"task":"count"}`)}}
		case "count":
			resp.Message.Calls = []llm.Call{{Name: "final_output", Args: []byte(`{"n":9007199254740993}`)}}
		}
		return resp, nil
	})
	o := run(t, plan, runner.Request{Prompt: "go", Inputs: map[string]any{"city": "Oslo"}, Model: model}, runner.Succeeded)
	rig.Equal(t, seen, []string{"|kid: Know|1|go", "Oslo, dry|final_output: Give|1|count", `|kid: Know|3|{"n":9007199254740993}`})
	rig.Equal(t, o.Usage, llm.Usage{Requests: 3, InputTokens: 30, OutputTokens: 3})
	var events []string
	for _, e := range o.Events {
		if e.Type != "layer_changed" {
			events = append(events, strings.Repeat(">", len(e.Path))+string(e.Type))
		}
	}
	rig.Equal(t,
		strings.Join(events, " "), "run_started model_started model_finished tool_started >model_started >model_finished >tool_finished "+
			"tool_finished model_started model_finished run_succeeded")

	rig.Equal(t, len(o.Snapshot.Agents), 0)
}

func TestChildrenRunSideBySide(t *testing.T) {
	var all sync.WaitGroup
	all.Add(3)
	meet := tools.Func("meet", "", func(context.Context, struct{}) (string, error) {
		all.Done()
		all.Wait()
		return "", nil
	})
	plan := files{
		"main.yaml": with(sub("kid"), calls("kid {task: a}", "kid {task: b}", "kid {task: ' '}", "kid {task: c}")),
		"kid.yaml":  with("{type: tools, config: {tools: [{func: meet}]}}", calls("meet")),
	}.Plan(t, tools.Type(meet))
	want := []string{"done", "done", "error: This call did not run: its arguments are invalid: the task is blank", "done"}
	rig.Equal(t, run(t, plan, start, runner.Succeeded).Results(), want)
}

func TestWrongSpecs(t *testing.T) {
	chain := files{"main.yaml": with(sub("n1"))}
	for i := 1; i <= 6; i++ {
		chain[fmt.Sprintf("n%d.yaml", i)] = with(sub(fmt.Sprint("n", i+1)))
	}
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"missing":  {files{"main.yaml": with(sub("kid"))}, "main.yaml:2:39: layers[0].config.spec: cannot read kid.yaml"},
		"itself":   {files{"main.yaml": with(sub("main"))}, "the specs form a cycle: main.yaml -> main.yaml"},
		"cycle":    {files{"main.yaml": with(sub("kid")), "kid.yaml": with(sub("main"))}, "cycle: main.yaml -> kid.yaml -> main.yaml"},
		"too deep": {chain, "n5.yaml:2:38: layers[0].config.spec: specs are nested more than 5 deep"},
		"mistake":  {files{"main.yaml": with(sub("kid")), "kid.yaml": with("{type: promt}")}, `kid.yaml:2:6: layers[0].type: unknown type "promt"`},
		"input": {
			files{"main.yaml": with(sub("kid")), "kid.yaml": "inputs: {city: {type: string}}\n" + with("{type: prompt}")},
			`main.yaml:2:39: layers[0].config.spec: the sub-agent requires the input "city"`,
		},
		"no history": {
			files{
				"main.yaml": strings.Replace(with(sub("kid")), "history", "prompt", 1),
				"kid.yaml":  with(sub("asker")), "asker.yaml": with("{type: ask-human}"),
			},
			`main.yaml:2:39: layers[0].config.spec: the sub-agent's calls of "ask_human" wait for an answer`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := c.files.Problems(t); !strings.Contains(got, c.want) || strings.Contains(got, "\n") {
				t.Errorf("want only %q, got:\n%s", c.want, got)
			}
		})
	}
}

func TestFiveLevelsSuspendAndResume(t *testing.T) {
	chain := files{"main.yaml": with(sub("n1"), calls("n1 {task: x}")), "n5.yaml": with("{type: ask-human}", calls("ask_human {question: q}"))}
	for i := 1; i < 5; i++ {
		next := fmt.Sprint("n", i+1)
		chain[fmt.Sprintf("n%d.yaml", i)] = with(sub(next), calls(next+" {task: x}"))
	}
	plan := chain.Plan(t)
	o := run(t, plan, start, runner.Suspended)
	rig.Equal(t, len(o.Deferred[0].Path), 5)
	o = run(t, plan, runner.Request{Snapshot: o.Snapshot, Answers: runner.Answers{Calls: map[string]any{o.Deferred[0].ID: "a"}}}, runner.Succeeded)
	rig.Equal(t, o.Usage.Requests, 6)
}

func TestChildsOwnShortcomingsGoToTheModel(t *testing.T) {
	for want, kid := range map[string]string{
		"limits.max_turns (1)": with("{type: prompt}", calls("nothing")) + "limits: {max_turns: 1}",
		"no valid output":      with("{type: output, config: {schema: {type: object}, retries: 0}}"),
		"limits.timeout":       with("{type: tools, config: {tools: [{func: hang, idempotent: true}]}}", calls("hang")) + "limits: {timeout: 20ms}",
		`the input "n"`:        "inputs: {n: {type: integer}}\n" + with("{type: prompt}"),
	} {
		plan := files{"main.yaml": "inputs: {n: {default: many}}\n" + with(sub("kid"), calls("kid {task: x}")), "kid.yaml": kid}.Plan(t, hang(func() {}))
		if got := run(t, plan, start, runner.Succeeded).Results()[0]; !strings.HasPrefix(got, "error: the sub-agent") || !strings.Contains(got, want) {
			t.Errorf("want an error with %q, got %q", want, got)
		}
	}
}

// hang is a tool that calls began and then waits to be stopped.
func hang(began func()) compositor.Type {
	return tools.Type(tools.Func("hang", "", func(ctx context.Context, _ struct{}) (string, error) {
		began()
		<-ctx.Done()
		return "", ctx.Err()
	}))
}

func TestChildWorksInItsCallersWorkspace(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	space := []string{"{type: workspace}", "{type: files}"}
	plan := files{
		"main.yaml": rig.Spec(append(space, sub("kid")), calls("kid {task: x}"), calls("file_read {path: note.txt}")),
		"kid.yaml":  rig.Spec(space, calls("file_write {path: note.txt, content: from below}")),
	}.Plan(t)
	if got := run(t, plan, start, runner.Succeeded).Results()[1]; !strings.Contains(got, "from below") {
		t.Errorf("the caller read %q", got)
	}
}
