package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/hosting"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// TextKind says where a text comes from.
type TextKind string

// The kinds of text that middleware can screen.
const (
	// TextInput is a prompt with its text files, steering, a sub-agent's task, and
	// the answers to waiting calls. Blocking it fails the run.
	TextInput TextKind = "input"
	// TextToolResult is a call's result or error with its text files, a result that
	// is given to a waiting call, and retrieved passages. It is also whatever a
	// sub-agent says or gets from its tools. If it is blocked, the model gets an error.
	TextToolResult TextKind = "tool_result"
	// TextOutput is what the model says, and the JSON of its structured output.
	// Blocking it fails the run. The model's reasoning is screened too, and is
	// dropped unless it passes unchanged. A summary that a model writes of the
	// conversation is screened, and is dropped if it is blocked.
	TextOutput TextKind = "output"
)

// A Text is what [Middleware.Screen] is asked about.
type Text struct {
	Kind TextKind
	// Value has its secrets masked. The strings of any JSON in it are decoded in
	// place, so that no escape hides a word. It may then no longer parse as JSON.
	Value string

	conversation *conversation
}

// screenPurpose marks the model calls that judge a text.
const screenPurpose = "screen"

// Generate makes a model call to judge the text. Its tokens and cost count as the
// run's, but no limit stops it, since the text could then never pass. A scripted
// model gives its first answer every time.
func (t Text) Generate(ctx context.Context, model llm.Model, req llm.Request) (*llm.Response, error) {
	req.Turn = -1
	if llm.Describe(model).Provider == "script" { // it has answers only for turns
		req.Turn = 0
	}
	if t.conversation == nil { // outside a run, as in a unit test
		return model.Generate(ctx, &req, func(llm.Delta) {})
	}
	ctx = context.WithValue(ctx, screeningKey{}, true)
	ctx = hosting.WithPostponing(ctx, false) // only a turn is made again later
	return t.conversation.generate(ctx, screenPurpose, model, &req)
}

// screeningKey marks the context of a model call that judges a text.
type screeningKey struct{}

// unquoted returns what may be logged of a message that a model emits. If the
// model is judging a text, its provider's words may quote that text.
func unquoted(ctx context.Context, message string) string {
	if ctx.Value(screeningKey{}) == nil {
		return message
	}
	return "a screen's model call was repeated or adapted; the details are left out, since they may quote the text"
}

// An Objection is the error by which [Middleware.Screen] blocks a text.
type Objection struct {
	// Message is logged, so it must not quote the text.
	Message string
	// Retry sends an output back to the model for another try, at most twice in a
	// turn. The model sees what it wrote, Message and Advice. Advice is not logged.
	Retry  bool
	Advice string
}

func (o *Objection) Error() string { return o.Message }

// A block says why a text did not pass.
type block struct {
	Objection
	by       string // the middleware's name
	rejected string // the text, if the model is to see it again
	cut      bool   // the run ended before the check did
	isMail   bool   // the text came in a message to the session
}

func (b *block) Error() string { return fmt.Sprintf("blocked by %q: %s", b.by, b.Message) }

// failure returns the error of a run that the block ends.
func (b *block) failure(what string) *Error {
	return &Error{Code: llm.CodeContentFilter, Reason: b.by, Message: what + " was " + b.Error(), cause: b}
}

// A screen is one middleware's check of one kind of text.
type screen struct {
	name  string
	kind  TextKind
	check func(context.Context, Text) (string, error)
}

// screens are those that bind a conversation, by the kind of its text.
type screens struct{ input, toolResult, output []screen }

func screensOf(middleware []Middleware) screens {
	pick := func(kind TextKind) (found []screen) {
		for _, m := range middleware {
			if check := m.screenOf(kind); check != nil {
				found = append(found, screen{cmp.Or(m.Name, "middleware"), kind, check})
			}
		}
		return found
	}
	return screens{pick(TextInput), pick(TextToolResult), pick(TextOutput)}
}

// screenOf returns the middleware's check of one kind of text, or nil.
func (m Middleware) screenOf(kind TextKind) func(context.Context, Text) (string, error) {
	if err := m.checkKinds(); err != nil { // nobody can say which kind was meant
		return func(context.Context, Text) (string, error) { return "", err }
	}
	if len(m.Screens) == 0 || slices.Contains(m.Screens, kind) {
		return m.Screen
	}
	return nil
}

func (m Middleware) checkKinds() error {
	for _, kind := range m.Screens {
		if kind != TextInput && kind != TextToolResult && kind != TextOutput {
			return fmt.Errorf("a middleware's Screens has the unknown kind %q; the kinds are input, tool_result and output", kind)
		}
	}
	return nil
}

// inherit adds a caller's screens. All that its sub-agent gets or says is on its
// way to becoming the result of a call, and would be logged first.
func (s *screens) inherit(caller screens) {
	s.toolResult = append(s.toolResult, caller.toolResult...)
	s.output = append(s.output, caller.toolResult...)
}

// middlewareOf returns that of a plan's layers: of the instance if the layer is
// among those entered, which may be nil, and else of its value.
func middlewareOf(plan *compositor.Plan, entered *compositor.Composition) []Middleware {
	var found []Middleware
	for _, layer := range plan.Layers {
		wrapper, ok := layer.Value.(Wrapper)
		if entered != nil && entered.Instance(layer) != nil {
			wrapper, ok = compositor.As[Wrapper](entered.Instance(layer))
		}
		if ok {
			m := wrapper.Middleware()
			m.Name = cmp.Or(m.Name, layer.Name)
			found = append(found, m)
		}
	}
	return found
}

// screenText passes a masked text through each screen in turn.
func (c *conversation) screenText(ctx context.Context, screens []screen, value string) (string, *block) {
	if value == "" || len(screens) == 0 {
		return value, nil
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	for _, s := range screens {
		passed, err := c.screenDecoded(ctx, s, value)
		if err == nil {
			value = passed
			continue
		}
		blocked := &block{by: s.name}
		if objection, ok := errors.AsType[*Objection](err); ok {
			blocked.Objection = *objection
		} else {
			blocked.Message = "the check could not be made: " + err.Error()
			blocked.cut = ctx.Err() != nil
		}
		blocked.Message = c.run.clean(blocked.Message)
		if blocked.Retry && s.kind == TextOutput {
			blocked.rejected = value
		}
		return "", blocked
	}
	return value, nil
}

// withGrace returns a context that ends a while after ctx does. A run that is
// cancelled still has to record its prompt and its results, and so to check them.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graced, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			cancel(context.Cause(ctx))
		case <-graced.Done():
		}
	})
	return graced, func() {
		stopWatching()
		cancel(nil)
	}
}

// applyScreen calls a screen once, and masks what that returns.
func (c *conversation) applyScreen(ctx context.Context, s screen, value string) (passed string, err error) {
	defer func() {
		if r := recover(); r != nil {
			c.warnOfPanic(fmt.Sprintf("the screen %q", s.name))
			err = text.Panic(r)
		}
	}()
	passed, err = s.check(ctx, Text{Kind: s.kind, Value: value, conversation: c})
	return c.run.clean(passed), err
}

// screenFiles screens the files that are text or documents.
func (c *conversation) screenFiles(ctx context.Context, screens []screen, files []llm.Attachment) ([]llm.Attachment, *block) {
	if len(screens) == 0 {
		return files, nil
	}
	files = slices.Clone(files)
	for i := range files {
		if blocked := c.screenFile(ctx, screens, &files[i]); blocked != nil {
			return nil, blocked
		}
	}
	return files, nil
}

// screenFile screens one file in place. One with a NUL byte is also read byte for
// byte, as a model would get it: it decodes as something else, or not at all.
func (c *conversation) screenFile(ctx context.Context, screens []screen, file *llm.Attachment) *block {
	if len(screens) == 0 {
		return nil
	}
	document, mustReplace := c.run.documentToScreen(ctx, *file)
	passed, blocked := c.screenText(ctx, screens, document)
	if blocked != nil {
		return blocked
	}
	if passed != document || mustReplace {
		*file = asTextFile(*file, passed)
		return nil
	}

	content, isText := readText(*file)
	if !isText {
		return nil
	}
	readings := []string{content}
	if slices.Contains(file.Data, 0) && (content == "" || text.SentAsText(file.Data)) {
		readings = append(readings, text.Clean(string(file.Data)))
		// UTF-16 with no byte order mark is not decoded, but a model can make it out.
		readings = append(readings, text.Clean(strings.ReplaceAll(string(file.Data), "\x00", "")))
	}
	for _, reading := range readings {
		passed, blocked := c.screenText(ctx, screens, reading)
		if blocked != nil {
			return blocked
		}
		if passed != reading {
			file.Data = []byte(passed)
			break
		}
	}
	return nil
}

// finishCall returns a call's result as it is recorded: masked, screened and cut. It reports
// false if the run ended before the check did. The result then has only a note for a model.
func (c *conversation) finishCall(ctx context.Context, result *ToolFinished) (_ *ToolFinished, isChecked bool) {
	c.showResultFiles(ctx, result)
	if len(c.screens.toolResult) == 0 {
		return c.run.fitResult(result, c.limits), true
	}
	c.run.maskResult(result)
	content, blocked := c.screenText(ctx, c.screens.toolResult, result.Content)
	var files []llm.Attachment
	if blocked == nil {
		files, blocked = c.screenFiles(ctx, c.screens.toolResult, result.Attachments)
	}
	result.Content = content
	result.Attachments = files
	switch {
	case blocked != nil && blocked.cut: // the call must not look as if it had failed
		result.Content = "This call ran. Its result is not shown, because the run ended before that was checked."
		result.Structured = false
	case blocked != nil:
		result.Content = withheldResult(blocked)
		result.Withheld = !result.IsError
		result.IsError = true
	}
	return c.run.fitResult(result, c.limits), blocked == nil || !blocked.cut
}

// Screen returns a text as the screens for tool results let it pass, or an error that does not
// quote it. A result is screened without this. A tool calls it for text from outside that it
// puts into a [Wait], since that is logged and shown. JSON stays JSON.
func (c *Call) Screen(ctx context.Context, value string) (string, error) {
	in := c.conversation
	if in == nil || len(in.screens.toolResult) == 0 {
		return value, nil
	}
	if in.exited.Load() {
		return "", errCallOver
	}
	passed, blocked := in.screenText(ctx, in.screens.toolResult, in.run.clean(value))
	if blocked != nil {
		return "", errors.New(blocked.Error())
	}
	return passed, nil
}

func withheldResult(blocked *block) string { return "The result of this call was " + blocked.Error() }

// screenRetrieved returns what may be recorded of a search. The passages' own
// texts are left out, since only the text that the model gets is screened.
func (c *conversation) screenRetrieved(ctx context.Context, found *Retrieved) *Retrieved {
	found = c.redactRetrieved(found)
	if len(c.screens.toolResult) == 0 {
		return found
	}
	for i := range found.Passages {
		found.Passages[i].Text = ""
	}
	grounding, blocked := c.screenText(ctx, c.screens.toolResult, found.Grounding)
	if blocked != nil {
		c.warn("the retrieved passages were " + blocked.Error())
	}
	found.Grounding = grounding
	return found
}
