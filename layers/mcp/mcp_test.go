package mcp_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

var (
	calls = rig.Calls
	start = runner.Request{Prompt: "go"}
)

// fake is a layer that runs the test's server in a mode, with further keys.
func fake(mode, keys string) string {
	return `{type: mcp, config: {command: ["${env.SELF}"], env: {FAKE_MCP: ` + mode + "}, " + keys + "}}"
}

func files(layer string, turns ...string) rig.Files {
	return rig.Files{"main.yaml": rig.Spec([]string{layer}, turns...)}
}

func succeed(t *testing.T, plan *compositor.Plan) *rig.Session {
	t.Helper()
	return rig.Run(t, plan, start, runner.Succeeded)
}

func contains(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in %.3000q", want, got)
		}
	}
}

// started returns the ids of the processes that a plan's servers have been.
func started(plan *compositor.Plan) []string {
	data, _ := os.ReadFile(filepath.Join(filepath.Dir(plan.Spec.File()), "starts"))
	return strings.Fields(string(data))
}

// awaitEnd waits until a process is gone, or dead and not yet reaped.
func awaitEnd(t *testing.T, pid string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		if threads, _ := os.ReadDir("/proc/" + pid + "/task"); err != nil || strings.Contains(string(stat), ") Z ") && len(threads) <= 1 {
			return
		}
	}
	t.Fatalf("the process %s still runs", pid)
}

// tools enters a plan's layers and returns the tools of the one named mcp.
func tools(t *testing.T, plan *compositor.Plan) map[string]*runner.Tool {
	t.Helper()
	layers, err := plan.Enter(t.Context(), new(compositor.Scope), func(*compositor.Layer) compositor.State { return compositor.State{} })
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*runner.Tool{}
	for _, tool := range layers.Instance(plan.Layer("mcp")).Value.(runner.Toolset).Tools() {
		byName[tool.Name] = tool
	}
	rig.Equal(t, layers.Exit(t.Context()), nil)
	return byName
}

func TestWhatValidatorsDisagreeOnIsLeftToTheServer(t *testing.T) {
	const args = `{"at":"2027-03-01T09:30:00","pattern":"x","word":"Größe"}`
	plan := files(fake("plain", ""), calls("files.look/ahead "+args)).Plan(t)
	rig.Equal(t, succeed(t, plan).Results()[0], args)
}

func TestListFollowsCursorsAndSkipsWhatIsUnusable(t *testing.T) {
	plan := files(fake("noisy", ""), calls(`files.look/ahead {pattern: x, y1: 1}`, "files.look/ahead {pattern: a, b: a}")).Plan(t)
	o := succeed(t, plan)
	rig.Equal(t, o.Results()[0], `{"pattern":"x","y1":1}`)
	contains(t, o.Results()[1], "its arguments are invalid")
	rig.Equal(t, len(o.Warnings()), 3)
	contains(t, strings.Join(o.Warnings(), "\n"), `layer "mcp": the tool "broken" is left out: its schema is invalid`, `"list" is left out`, "it has no name")

	first, idempotent := tools(t, plan), map[string]bool{}
	for name, tool := range tools(t, plan) {
		if idempotent[name] = tool.Idempotent; tool != first[name] {
			t.Errorf("the tool %s was made anew", name)
		}
	}
	want := map[string]bool{"pid": true, "echo": true, "reply": false, "typed": false, "die": false, "hang": false, "huge": false, "files.look/ahead": false}
	rig.Equal(t, idempotent, want)
	rig.Equal(t, string(first["echo"].Parameters), `{"type":"object","properties":{"z":{},"n":{"maximum":9007199254740993}}}`)
}

func TestAllowAndPrefix(t *testing.T) {
	plan := files(fake("plain", `allow: ["e*", hange, "files*"], prefix: x_`), calls("x_echo {a: 1}", "x_die", "die", "echo")).Plan(t)
	o := succeed(t, plan)
	rig.Equal(t, o.Results()[0], `{"a":1}`)
	for _, got := range o.Results()[1:] {
		contains(t, got, "error: There is no tool")
	}
	rig.Equal(t, len(tools(t, plan)), 2)
	rig.Equal(t, o.Warnings(), []string{`layer "mcp": allow: the server has no tool "hange"; did you mean "hang"?`})
}

// checkResults holds the fake server to the same results over either transport.
func checkResults(t *testing.T, layer string) {
	cases := [][2]string{
		{`echo {n: 9007199254740993, z: 0.10000000000000000001}`, `{"n":9007199254740993,"z":0.10000000000000000001}`},
		{`echo`, `{}`},
		{`reply {result: {content: [{type: text, text: a}, {type: text, text: b}], structuredContent: {c: 1}}}`, "a\nb"},
		{`reply {result: {content: []}}`, ""},
		{`reply {result: {isError: true, content: [{type: text, text: no such row}]}}`, "error: no such row"},
		{`reply {result: {isError: true}}`, "error: the tool failed and did not say why"},
		{`reply {error: {code: -32603, message: busy}}`, "error: the call failed: busy"},
		{`reply {result: {content: [{type: hologram}, {type: image, data: "?"}]}}`, "[hologram content, which cannot be shown]\n[an image that cannot be read]"},
		{`reply {result: {content: [{type: resource_link, uri: "db://1", name: one}, {type: resource, resource: {uri: "db://2", blob: AAAA}}]}}`, "[resource db://1; one]\n[resource db://2]\n[3 bytes of binary content, which cannot be shown]"},
		{`reply {result: {content: [{type: resource, resource: {uri: "db://3", text: three}}]}}`, "[resource db://3]\nthree"},
		{`reply {result: {content: [{type: image, mimeType: image/png, data: aGk=}]}}`, "[image-1 is attached]"},
		{`reply {result: {content: [{type: text, text: KEY}]}}`, ""},
	}
	var asked, want []string
	for _, c := range cases {
		asked, want = append(asked, c[0]), append(want, c[1])
	}
	o := succeed(t, files(layer, calls(asked...)).Plan(t))
	results := o.Snapshot.Messages[2:]
	want[len(want)-1] = (&runner.Call{Session: o.Session, SessionUID: o.Snapshot.UID, ID: results[len(want)-1].CallID}).Key()
	rig.Equal(t, o.Results(), want)
	rig.Equal(t, results[len(want)-2].Attachments, []llm.Attachment{{Name: "image-1", MediaType: "image/png", Data: []byte("hi")}})
}

func TestResults(t *testing.T) { checkResults(t, fake("plain", "")) }

func TestDeathInMidCall(t *testing.T) {
	t.Parallel()
	plan := files(fake("parent", ""), calls("die"), calls("echo"), calls("huge"), calls("echo")).Plan(t)
	got := succeed(t, plan).Results()
	contains(t, got[0], "error: the call got no reply, and it may have taken effect", "exit status 9", "out of memory")
	contains(t, got[2], "it may have taken effect", "more than 16 MiB")
	rig.Equal(t, []string{got[1], got[3]}, []string{"{}", "{}"})
	rig.Equal(t, plan.Close(), nil)
	for _, pid := range started(plan) { // the servers, and their children that held the pipe
		awaitEnd(t, pid)
	}
}

func TestApprovedCallThatIsLostBecomesUncertain(t *testing.T) {
	plan := rig.Files{"main.yaml": rig.Spec([]string{fake("plain", ""), "{type: policy, config: {rules: [{tools: die, action: confirm}]}}"}, calls("die"))}.Plan(t)
	o := rig.Run(t, plan, start, runner.Suspended)
	answers := runner.Answers{Approvals: map[string]runner.Approval{o.Deferred[0].ID: {Approved: true}}}
	o = rig.Run(t, plan, runner.Request{Snapshot: o.Snapshot, Answers: answers}, runner.Suspended)
	rig.Equal(t, []any{o.Deferred[0].Kind, len(started(plan))}, []any{snapshot.KindUncertain, 1})
}

func TestTimeoutKeepsTheServer(t *testing.T) {
	t.Parallel()
	plan := files(fake("plain", "timeout: 500ms"), calls("hang")).Plan(t)
	rig.Equal(t, succeed(t, plan).Results(), []string{"error: the tool timed out after 500ms; it may have taken effect"})
	rig.Equal(t, rig.Step(t, plan, "echo", "{}"), "{}") // outside a run, so it has no timeout to beat
	rig.Equal(t, len(started(plan)), 1)
}

// freezing is a server that lists its tool once, and then answers nothing. It is a script, since
// it has to start within a short start_timeout.
const freezing = `
echo $$ >> starts
while read -r line; do
  id=${line#*'"id":'}
  start='{"jsonrpc":"2.0","id":'${id%%,*}',"result":'
  case $line in
  *'"initialize"'*)
    echo "$start"'{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"a","version":"1"}}}' ;;
  *'"tools/list"'*)
    echo "$start"'{"tools":[{"name":"hang"}]}}'
    exec sleep 600 ;;
  esac
done
`

func TestServerThatHangsFailsOneRunAndIsReplaced(t *testing.T) {
	t.Parallel()
	need.Program(t, "sh")
	folder := files(`{type: mcp, config: {command: [sh, server.sh], protocol: "2025-11-25", timeout: 100ms, start_timeout: 2s}}`, calls("hang"))
	folder["server.sh"] = freezing
	plan := folder.Plan(t)
	succeed(t, plan)
	contains(t, rig.Run(t, plan, start, runner.Failed).Error.Message, "did not list its tools: no answer within the start_timeout")
	succeed(t, plan)
	rig.Equal(t, len(started(plan)), 2)
}

func TestServerThatDoesNotStartFailsTheRun(t *testing.T) {
	t.Setenv("TOKEN", "a-long-token")
	for layer, want := range map[string][]string{
		fake(`crash, TOKEN: "${env.TOKEN}"`, ""):        {"exit status 3", "chatter\n bad token [redacted]"},
		fake("mute", "start_timeout: 50ms"):             {"no answer within the start_timeout of 50ms"},
		"{type: mcp, config: {command: [./not-there]}}": {"not-there"},
	} {
		o := rig.Run(t, files(layer).Plan(t), start, runner.Failed)
		contains(t, o.Error.Message, append(want, `layer "mcp": the MCP server did not start`)...)
		rig.Equal(t, []any{o.Error.Code, o.Usage.Requests, len(o.Error.Message) < 3000}, []any{runner.CodeLayerError, 0, true})
	}
}

func TestCancelDoesNotWaitForAStart(t *testing.T) {
	t.Parallel()
	plan := files(fake("mute", "")).Plan(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	res, _ := runner.Run(ctx, plan, start)
	rig.Equal(t, res.Status, runner.Cancelled)
}

func TestServersStartSideBySide(t *testing.T) {
	var layers []string
	for _, name := range []string{"a", "b", "c"} { // none answers until all three run
		layers = append(layers, "{name: "+name+", "+fake("meet", "start_timeout: 20s, prefix: "+name)[1:])
	}
	plan := rig.Files{"main.yaml": rig.Spec(layers, calls("aecho", "becho", "cecho"))}.Plan(t)
	rig.Equal(t, succeed(t, plan).Results(), []string{"{}", "{}", "{}"})
}

func TestRunsShareAServerAndOutliveIt(t *testing.T) {
	plan := files(fake("plain", ""), calls("pid")).Plan(t)
	var runs sync.WaitGroup
	for range 20 {
		runs.Go(func() {
			if _, err := runner.Run(t.Context(), plan, start); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	rig.Equal(t, len(started(plan)), 1)

	pid, _ := strconv.Atoi(started(plan)[0])
	process, _ := os.FindProcess(pid)
	rig.Equal(t, process.Kill(), nil)
	got := succeed(t, plan).Results()
	rig.Equal(t, got, []string{started(plan)[1] + " "})
}

func TestContextChoosesTheServerAndIdleOnesAreBounded(t *testing.T) {
	layers := []string{fake(`plain, WHO: "${context.user}"`, "max_idle: 2"), `{type: context, config: {values: {user: "${inputs.user}"}}}`}
	plan := rig.Files{"main.yaml": "inputs: {user: {}}\n" + rig.Spec(layers, calls("pid"))}.Plan(t)
	var got []string
	for _, user := range []string{"a", "b", "a", "c", "a", "b"} {
		o := rig.Run(t, plan, runner.Request{Prompt: "go", Inputs: map[string]any{"user": user}}, runner.Succeeded)
		pid, who, _ := strings.Cut(o.Results()[0], " ")
		got = append(got, fmt.Sprint(who, slices.Index(started(plan), pid)))
	}
	rig.Equal(t, got, []string{"a0", "b1", "a0", "c2", "a0", "b3"})
	awaitEnd(t, started(plan)[1])
	awaitEnd(t, started(plan)[2])
}

func TestWrongSpecs(t *testing.T) {
	for config, want := range map[string]string{
		``:                                       `give either "command" or "url"`,
		`command: [go], url: "http://a.example"`: "not both",
		`command: []`:                            "a command needs a program",
		`command: ["${context.user}"]`:           "only ${env.…} may choose the program",
		`command: [sh, -c, "x ${context.user}"]`: "would run as code",
		`command: [go], env: {A: "${context.us}"}`: "${context.us} is not among the context's values",
		`command: [go], headers: {A: b}`:           `only a "url" has headers`,
		`url: "http://a.example", env: {A: b}`:     `only a "command" has variables`,
		`url: "http://${context.user}.example"`:    "only ${env.…} may stand in a URL's scheme, host or port",
		`command: [go], allow: []`:                 "this allows no tool",
		`command: [go], allow: "["`:                "is not a valid glob",
	} {
		layers := []string{"{type: mcp, config: {" + config + "}}", "{type: context, config: {values: {user: u}}}"}
		contains(t, rig.Files{"main.yaml": rig.Spec(layers)}.Problems(t), "main.yaml:2:", want)
	}
}

// BenchmarkRun is a run of one call, with its server already started or not.
func BenchmarkRun(b *testing.B) {
	for name, keys := range map[string]string{"kept": "", "started": "max_idle: 0"} {
		b.Run(name, func(b *testing.B) {
			plan := files(fake("plain", keys), calls("echo")).Plan(b)
			for b.Loop() {
				if _, err := runner.Run(b.Context(), plan, start); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
