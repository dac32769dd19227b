package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

// A Tool is something that a model can call. It is shared by runs, and must not
// change once a layer has offered it.
type Tool struct {
	Name        string
	Description string
	// Parameters is the JSON Schema of the arguments, an object. Nil takes none.
	Parameters json.RawMessage
	// LooseParameters says that Parameters is someone else's schema, whose owner checks the
	// arguments again. What validators disagree on, such as a format, is left to them.
	LooseParameters bool
	// Fixed gives arguments that the model neither sees nor sets.
	Fixed map[string]func(*Call) any
	// Returns, if set, says that the content of a result is JSON, and is its schema.
	// A flow checks its expressions against that, and reads the result as a value.
	Returns json.RawMessage
	// ReturnsFor, if set, lets a flow check a step before any run. It gets the step's
	// arguments, with null for each one that is computed in the run. It returns a
	// narrower Returns for them, or an error if the call is sure to be refused. It
	// must have no side effect, and may be called concurrently.
	ReturnsFor func(args json.RawMessage) (returns json.RawMessage, err error)
	// Prepare, if set, has the last word on valid arguments: it returns them
	// normalised, or an error for the model. It must have no side effect.
	Prepare func(args json.RawMessage) (json.RawMessage, error)

	// Run does the work. Its error goes to the model. A tool with neither Run nor
	// Agent is deferred: its calls wait for a result from outside.
	Run func(ctx context.Context, call *Call) (ToolResult, error)
	// Agent makes the tool a sub-agent, which takes the argument "task" as its
	// prompt and those of the caller's inputs that it declares.
	Agent *compositor.Plan
	// AgentInputs names the sub-agent's inputs that a call gives as arguments instead.
	AgentInputs []string
	// Accept, if set, checks the answer to a deferred call and makes its result.
	Accept func(args, answer json.RawMessage) (ToolResult, error)
	// Expired is the answer that a deferred call gets after its Timeout. If it is
	// nil the call gets an error.
	Expired json.RawMessage

	Confirm    bool // each call needs an approval
	Idempotent bool // a call that was cut may simply run again
	ReadOnly   bool // it changes nothing and contacts no host of its own, so a test needs no stub
	// Serial says that, in one conversation, the calls of all tools that have it run one at
	// a time, in the order asked. Each starts once the outcome of the last is recorded.
	Serial bool
	// MayWait says that Run may return a [*Wait].
	MayWait bool
	// Background lets the conversation go on while a call waits for its approval or its
	// result. The model is told so at once, and gets the outcome as a message. In a
	// flow or a sub-agent, and for a tool that is a sub-agent, it has no effect.
	Background bool
	// Timeout bounds Run, or the wait of a deferred call. Zero is no bound.
	Timeout time.Duration

	// Digest fingerprints the tool's definition, so that a change while a call
	// waits is noticed. Default: one of its name, description and parameters.
	Digest string
	// Target, if set, says where a call goes. An approval covers that as it covers
	// the arguments. It is called with the layers entered, possibly several times
	// for one call, and must have no side effect.
	Target func(*Call) Target
	// At is where the tool is declared. Default: its layer.
	At spec.Place

	once     sync.Once
	compiled compiledTool
}

// A ToolKind says what carries out a tool's calls.
type ToolKind int

// The kinds of tool.
const (
	KindFunction ToolKind = iota + 1 // its Run does
	KindAgent                        // its Agent does, even if it has a Run too
	KindDeferred                     // something outside does, and each call waits for the result
)

// Kind returns the tool's kind, which follows from Run and Agent. That of a nil tool is zero.
func (t *Tool) Kind() ToolKind {
	switch {
	case t == nil:
		return 0
	case t.Agent != nil:
		return KindAgent
	case t.Run != nil:
		return KindFunction
	}
	return KindDeferred
}

// A Target is what decides a call's effect beside its tool's definition and its
// arguments. It must be the same in every process that has the same spec and
// environment. Known secrets are masked in it, so a rotated one changes nothing.
type Target struct {
	Shown   string   // one line for whoever approves, such as a method and a URL
	Details []string // the rest, which is compared but not shown
	// ShownForCall, if set, is Shown with the values of one call in it. It is shown in
	// place of Shown, and is not compared.
	ShownForCall string
}

// ErrOutcomeUnknown is wrapped in a tool's error to say that the call may have
// taken effect all the same, as when a reply is lost.
var ErrOutcomeUnknown = errors.New("it may have taken effect")

// A ToolResult is what a call gives the model.
type ToolResult struct {
	Content     string
	Attachments []llm.Attachment
	Files       []File // for the user
	// CancelCalls names calls in the background that are to end with no outcome, if they still wait.
	CancelCalls []string
}

func hash(size int, parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:size])
}

type compiledTool struct {
	schema  *schema.Schema
	visible json.RawMessage // the parameters without the fixed ones
	digest  string
	err     error
}

func (t *Tool) compile() *compiledTool {
	t.once.Do(func() {
		c := &t.compiled
		c.visible = t.Parameters
		if len(c.visible) == 0 {
			c.visible = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		c.digest = t.Digest
		if c.digest == "" && t.LooseParameters {
			c.digest = hash(12, t.Name, t.Description, schema.ForDigest(c.visible))
		} else if c.digest == "" {
			c.digest = hash(12, t.Name, t.Description, c.visible)
		}
		c.schema, c.err = t.compileSchema(c.visible)
		if c.err == nil && len(t.Fixed) > 0 {
			c.visible = schema.Without(c.visible, func(name string) bool { return t.Fixed[name] != nil })
		}
	})
	return &t.compiled
}

func (t *Tool) compileSchema(raw json.RawMessage) (*schema.Schema, error) {
	if t.LooseParameters {
		return schema.CompileForeign(raw)
	}
	return schema.Compile(raw)
}

// arguments returns what the tool would run with, given what the model sent,
// with its near misses repaired. They are encoded anew, so that no parser can
// read them otherwise than the schema and the guards did.
func (t *Tool) arguments(call *Call) (json.RawMessage, error) {
	compiled := t.compile().schema
	decoded, err := schema.Decode(call.Args)
	if err != nil {
		return nil, err
	}
	args, ok := decoded.(map[string]any)
	if !ok {
		return nil, errors.New("they are not an object")
	}
	var fixed map[string]any
	for name, value := range t.Fixed {
		fixed = with(fixed, name, value(call))
		// Some parsers, encoding/json among them, would take "Tenant" for "tenant".
		maps.DeleteFunc(args, func(key string, _ any) bool { return strings.EqualFold(key, name) })
	}
	if len(fixed) > 0 {
		compiled.Coerce(fixed)
		maps.Copy(args, fixed)
	}
	repaired, err := compiled.Repair(args)
	if err != nil {
		return nil, err
	}
	args = repaired.(map[string]any) // an object stays one
	if len(fixed) > 0 {
		// Only the model's mistakes are repaired. A fixed null that was left out
		// would lift the bound that it is there to set.
		maps.Copy(args, fixed)
		if err := compiled.Validate(args); err != nil {
			return nil, err
		}
	}
	encoded, err := schema.Encode(args)
	if err != nil || t.Prepare == nil {
		return encoded, err
	}
	return t.Prepare(encoded)
}
