package mcpserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const (
	promptArgument  = "prompt"
	sessionArgument = "session"

	// outputWrapper is the property that holds an output which is no object. Most
	// revisions take only an object as structured content.
	outputWrapper = "value"

	maxToolName = 128
)

// A tool is a spec as a client sees it.
type tool struct {
	spec   string
	plan   *compositor.Plan
	inputs map[string]string // the names of the spec's inputs, by the names of their arguments
	output json.RawMessage   // the schema of the spec's output, or nil
}

func (s *service) addTool(ctx context.Context, server *mcp.Server, spec, name string) (err error) {
	plan, err := s.worker.Plan(ctx, spec)
	if err != nil {
		return err
	}
	t := newTool(spec, plan)
	defer func() {
		// This is how the SDK refuses a schema, such as one with a wrong x-mcp-header.
		if recovered := recover(); recovered != nil {
			err = text.Panic(recovered)
		}
	}()
	server.AddTool(t.describe(name), func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return s.callTool(ctx, t, req)
	})
	return nil
}

func newTool(spec string, plan *compositor.Plan) *tool {
	t := &tool{spec: spec, plan: plan, inputs: map[string]string{}, output: inspect.OutputSchema(plan)}
	names := plan.Inputs.Names()
	for _, input := range names {
		argument := input
		if input == promptArgument || input == sessionArgument {
			argument = unusedName("input_"+input, names)
		}
		t.inputs[argument] = input
	}
	return t
}

// unusedName returns name, with as many underscores after it as make it differ from all that are taken.
func unusedName(name string, taken []string) string {
	for slices.Contains(taken, name) {
		name += "_"
	}
	return name
}

var notInToolName = lazy.Regexp(`[^A-Za-z0-9_.-]+`)

// toolNames returns the name of each spec's tool. That is the spec's own name, if the protocol
// allows it. Otherwise it has underscores for what is not allowed, and a hash if that is not enough.
func toolNames(specs []string) map[string]string {
	names := map[string]string{}
	uses := map[string]int{}
	for _, spec := range specs {
		name := text.Head(notInToolName().ReplaceAllString(spec, "_"), maxToolName)
		names[spec] = name
		uses[name]++
	}
	for spec, name := range names {
		if name != spec && (uses[name] > 1 || name == "_") {
			sum := sha256.Sum256([]byte(spec))
			suffix := fmt.Sprintf("-%x", sum[:4])
			names[spec] = text.Head(name, maxToolName-len(suffix)) + suffix
		}
	}
	return names
}

func (t *tool) describe(name string) *mcp.Tool {
	described := &mcp.Tool{Name: name, Description: t.description(), InputSchema: t.inputSchema()}
	if name != t.spec {
		described.Title = t.spec
	}
	if t.wrapsOutput() {
		described.OutputSchema = json.RawMessage(schema.Wrap(t.output, outputWrapper))
	} else if t.output != nil {
		described.OutputSchema = t.output
	}
	return described
}

func (t *tool) wrapsOutput() bool {
	return t.output != nil && gjson.GetBytes(t.output, "type").Str != "object"
}

// description names the arguments that a new session needs. The schema cannot require
// them, since a call with only a session must be valid too.
func (t *tool) description() string {
	description := cmp.Or(strings.TrimSpace(t.plan.Spec.Description), "Run the agent "+t.spec+".")
	var needed []string
	if inspect.NeedsPrompt(t.plan) {
		needed = append(needed, promptArgument)
	}
	for _, argument := range slices.Sorted(maps.Keys(t.inputs)) {
		if t.plan.Inputs.Required(t.inputs[argument]) {
			needed = append(needed, argument)
		}
	}
	if len(needed) == 0 {
		return description
	}
	return description + "\n\nRequired to start: " + strings.Join(needed, ", ") + "."
}

const (
	promptSchema  = `{"type":"string","description":"What to ask or tell the agent."}`
	sessionSchema = `{"type":"string","description":"The name of a conversation. With a prompt: continue it, or start it under ` +
		`a new and unique name so that it can be continued. Alone: get its state or its outcome. Default: a new one."}`
)

func (t *tool) inputSchema() map[string]any {
	properties := map[string]json.RawMessage{
		promptArgument:  json.RawMessage(promptSchema),
		sessionArgument: json.RawMessage(sessionSchema),
	}
	for argument, input := range t.inputs {
		properties[argument] = json.RawMessage(schema.AsProperty(argument, t.plan.Spec.Inputs[input]))
	}
	return map[string]any{"type": "object", "properties": properties, "additionalProperties": false}
}

// arguments are those of one call. One that is null counts as left out, unless its input takes null.
type arguments struct {
	prompt  string // empty if it is blank
	session string
	inputs  map[string]any

	onlySession bool // the session is named, and there is no other argument, not even an empty prompt
}

func (t *tool) readArguments(raw json.RawMessage) (arguments, error) {
	args := arguments{inputs: map[string]any{}}
	var given map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return args, invalid("the arguments are not a JSON object")
	}
	hasPrompt := false
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value := given[name]
		isNull := string(value) == "null"
		input, isInput := t.inputs[name]
		var err error
		switch {
		case name == promptArgument:
			hasPrompt = !isNull
			err = json.Unmarshal(value, &args.prompt)
		case name == sessionArgument:
			err = json.Unmarshal(value, &args.session)
		case !isInput:
			known := append(slices.Sorted(maps.Keys(t.inputs)), promptArgument, sessionArgument)
			return args, invalid("there is no argument %q%s", text.Line(name, 80), text.Hint(name, known))
		case !isNull || t.plan.Inputs.Check(input, value) == nil:
			args.inputs[input] = value
		}
		if err != nil {
			return args, invalid("the argument %q takes a string", name)
		}
	}
	if strings.TrimSpace(args.prompt) == "" {
		args.prompt = ""
	}
	args.onlySession = args.session != "" && !hasPrompt && len(args.inputs) == 0
	return args, nil
}

func invalid(format string, args ...any) error {
	return runner.Errorf(runner.CodeInvalidRequest, format, args...)
}
