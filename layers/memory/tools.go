package memory

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/typedtool"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const (
	saveTool   = "memory_save"
	forgetTool = "memory_forget"

	maxMemoryChars = 4000
	maxMemories    = 1000 // under one key
)

type saveArgs struct {
	Text string `json:"text" jsonschema:"One short fact, which makes sense without this conversation."`
}

type saveResult struct {
	ID string `json:"id"`
}

type forgetArgs struct {
	ID string `json:"id" jsonschema:"The memory's id."`
}

type forgetResult struct {
	Forgotten bool `json:"forgotten"`
}

func newTools() []*runner.Tool {
	return []*runner.Tool{
		typedtool.Func(&runner.Tool{
			Name: saveTool,
			Description: "Save a memory for later conversations, in which you are shown it. " +
				"Use it for lasting facts and preferences. To correct a memory, save the new one and forget the old.",
			Returns: json.RawMessage(spec.SchemaFor[saveResult]()), Idempotent: true, Target: target,
		}, save),
		typedtool.Func(&runner.Tool{
			Name:        forgetTool,
			Description: "Delete a saved memory that is wrong or no longer wanted. The result is false if no memory has that id.",
			Returns:     json.RawMessage(spec.SchemaFor[forgetResult]()), Idempotent: true, Target: target,
		}, forget),
	}
}

func instanceOf(call *runner.Call) *instance { return call.Layer.Value.(*instance) }

// target makes an approval hold only for the key that it was given for.
func target(call *runner.Call) runner.Target {
	key := instanceOf(call).key
	return runner.Target{Shown: "the memories under " + key, Details: []string{key}}
}

func save(ctx context.Context, call *runner.Call, args saveArgs) (runner.ToolResult, error) {
	in := instanceOf(call)
	m := runner.Memory{
		ID:      idOf(call),
		Text:    cleanText(args.Text, in.secrets),
		Saved:   time.Now().UTC(),
		Session: call.Session,
		RunID:   in.runID,
		Context: in.context,
	}
	if err := in.layer.checkMemory(m); err != nil {
		return runner.ToolResult{}, fmt.Errorf("nothing was saved: %w", err)
	}
	err := in.store.SaveMemory(ctx, in.key, m, maxMemories)
	if errors.Is(err, runner.ErrMemoryFull) {
		return runner.ToolResult{}, fmt.Errorf("nothing was saved: there are %d memories, and no more are kept; remove one with %s first", maxMemories, forgetTool)
	}
	if err != nil {
		return runner.ToolResult{}, storeFailure(err)
	}
	return resultOf(saveResult{ID: m.ID})
}

// idOf returns the id of the memory that a call saves. It comes from the call's
// idempotency key, so a call that runs again stores nothing new.
func idOf(call *runner.Call) string {
	sum := sha256.Sum256([]byte(call.Key()))
	return fmt.Sprintf("m-%x", sum[:6])
}

func cleanText(written string, secrets secret.Set) string {
	return strings.TrimSpace(secrets.Redact(text.Clean(written)))
}

// checkMemory refuses a memory that could never be shown.
func (l *layer) checkMemory(m runner.Memory) error {
	if m.Text == "" {
		return errors.New("the text is blank")
	}
	if chars := utf8.RuneCountInString(m.Text); chars > maxMemoryChars {
		return fmt.Errorf("the text has %d characters, and a memory at most %d; shorten it", chars, maxMemoryChars)
	}
	if l.surelyFit(m) {
		return nil
	}
	if cost := l.cost(m); cost > l.config.MaxTokens {
		return fmt.Errorf("the memory takes %d tokens, and max_tokens has room for %d; shorten it", cost, l.config.MaxTokens)
	}
	return nil
}

// forget does not fail for a memory that is gone, since an earlier try of the same
// call may have removed it.
func forget(ctx context.Context, call *runner.Call, args forgetArgs) (runner.ToolResult, error) {
	in := instanceOf(call)
	found, err := in.store.ForgetMemory(ctx, in.key, text.Clean(args.ID))
	if err != nil {
		return runner.ToolResult{}, storeFailure(err)
	}
	return resultOf(forgetResult{Forgotten: found})
}

// storeFailure allows for a commit that took effect and whose reply was lost.
func storeFailure(err error) error {
	return fmt.Errorf("the store failed (%w); %w", err, runner.ErrOutcomeUnknown)
}

func resultOf(value any) (runner.ToolResult, error) {
	content, err := json.Marshal(value)
	return runner.ToolResult{Content: string(content)}, err
}
