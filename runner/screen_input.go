package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/snapshot"
)

// emptied stands for a message of which a screen left nothing.
const emptied = "[removed]"

// ScreensInput reports whether a prompt or an answer has to pass a screen before
// it may be logged. Such text must not be given to [Dismiss], which has none.
func ScreensInput(plan *compositor.Plan, req Request) bool {
	all := screensOf(slices.Concat(req.Middleware, middlewareOf(plan, nil)))
	if len(all.input) > 0 {
		return true
	}
	if req.Answers.IsZero() {
		return false
	}
	hasResults := len(req.Answers.Calls)+len(req.Answers.Errors) > 0
	if hasResults && len(all.toolResult) > 0 {
		return true
	}
	// An answer may be for a call of a sub-agent, which has screens of its own.
	return slices.ContainsFunc(plan.Children(), func(child *compositor.Plan) bool {
		return ScreensInput(child, Request{Answers: req.Answers})
	})
}

// screensAnswers reports whether any answer to a call of a plan, or of its sub-agents,
// may have to pass a screen.
func screensAnswers(plan *compositor.Plan, middleware []Middleware) bool {
	all := screensOf(slices.Concat(middleware, middlewareOf(plan, nil)))
	if len(all.input)+len(all.toolResult) > 0 {
		return true
	}
	return slices.ContainsFunc(plan.Children(), func(child *compositor.Plan) bool { return screensAnswers(child, nil) })
}

// screenOpening screens what a request brings. If any of it is blocked, the
// opening keeps none of it, and the error is what the run then fails with.
func (r *run) screenOpening(ctx context.Context, start *opening) *Error {
	started, isNew := start.first.(*RunStarted)
	if !isNew {
		return nil
	}
	what := "the prompt"
	blocked := r.screenPrompt(ctx, started)
	if blocked == nil {
		what = "an answer"
		blocked = r.screenAnswers(ctx, start, started)
	}
	if blocked == nil {
		r.screenHistory(ctx, start, started)
		return nil
	}
	if len(r.req.History) > 0 {
		started.History = nil
	}
	if started.Prompt != "" || started.StartsFlow { // the last prompt is still the one to answer, with its tools
		started.Tools = r.base.Tools
	}
	started.StartsFlow = false
	started.Prompt = ""
	started.Attachments = nil
	started.Answers = Answers{}
	r.req.Answers = Answers{}
	start.ended = nil
	start.blocked = blocked
	r.holdUntilEnd()
	return blocked.failure(what)
}

func (r *run) screenPrompt(ctx context.Context, started *RunStarted) *block {
	c := r.root
	prompt, blocked := c.screenText(ctx, c.screens.input, started.Prompt)
	if blocked != nil {
		return blocked
	}
	if started.Prompt != "" { // a flow may have files and no prompt
		started.Prompt = cmp.Or(prompt, emptied)
	}
	started.Attachments, blocked = c.screenFiles(ctx, c.screens.input, started.Attachments)
	return blocked
}

// screenAnswers screens each answer as its call's conversation and those above it
// would. If that changes one, the opening's results are made anew.
func (r *run) screenAnswers(ctx context.Context, start *opening, started *RunStarted) *block {
	if started.Answers.IsZero() {
		return nil
	}
	s := answerScreening{ctx: ctx, root: r.root, masked: started.Answers, given: r.req.Answers.clone()}
	r.root.eachCall(nil, func(path []string, c *openCall) {
		if s.blocked == nil {
			s.screenCall(c, r.screensAt(path))
		}
	})
	if s.blocked != nil || !s.changed {
		return s.blocked
	}
	ended, _, err := r.answer(s.given)
	if err != nil { // its message could quote what was there before
		return &block{by: s.lastScreen, Objection: Objection{Message: "it is no longer valid once it is redacted"}}
	}
	r.req.Answers = s.given
	started.Answers = maskAnswers(r.root.plan, r.secrets.Now(), s.given)
	start.ended = ended
	return nil
}

// screensAt returns the screens of the main conversation, and those that are
// known of the sub-agents along a path before they are entered.
func (r *run) screensAt(path []string) screens {
	all := r.root.screens
	for depth := range path {
		if plan := r.planAt(path[:depth+1]); plan != nil {
			own := screensOf(middlewareOf(plan, nil))
			all.input = slices.Concat(all.input, own.input)
			all.toolResult = slices.Concat(all.toolResult, own.toolResult)
		}
	}
	return all
}

// An answerScreening takes a request's answers through their screens.
type answerScreening struct {
	ctx    context.Context
	root   *conversation
	masked Answers // what the screens see
	given  Answers // what is used; only an answer that a screen changes is replaced

	changed    bool
	lastScreen string // of those that saw a changed answer
	blocked    *block
}

func (s *answerScreening) screenCall(c *openCall, screens screens) {
	if len(screens.input)+len(screens.toolResult) == 0 {
		return
	}
	id := c.ID
	// A blocked result becomes an error. Here that would say that the call had no effect, and
	// its step could make it again. So the answer is refused, as one that is blocked as input is.
	if c.step != nil && c.waits != nil && c.waits.Kind == snapshot.KindUncertain && s.masked.Calls[id] != nil {
		screens.input = slices.Concat(screens.input, screens.toolResult)
		screens.toolResult = nil
	}
	if approval, ok := s.masked.Approvals[id]; ok {
		approval.Message, _ = s.pass(id, approval.Message, screens.input, nil)
		if approval.Args != "" {
			if _, changed := s.pass(id, canonical([]byte(approval.Args)), screens.input, nil); changed {
				s.blocked = &block{by: s.lastScreen, Objection: Objection{Message: "a call never runs with redacted arguments"}}
			}
		}
		s.given.Approvals[id] = approval
	}
	if failure, ok := s.masked.Errors[id]; ok {
		if passed, changed := s.pass(id, failure, screens.input, screens.toolResult); changed {
			s.given.Errors[id] = passed
		}
	}
	if value, ok := s.masked.Calls[id]; ok {
		s.screenValue(id, value, screens)
	}
}

// screenValue screens a string as itself, and any other value as its JSON.
func (s *answerScreening) screenValue(id string, value any, screens screens) {
	raw, _ := schema.Encode(value) // the answers have been checked
	raw, filesPass := s.screenFilesIn(id, raw, screens)
	if !filesPass {
		return
	}
	passed, changed := s.pass(id, canonical(raw), screens.input, screens.toolResult)
	if !changed {
		return
	}
	if raw[0] != '"' && json.Valid([]byte(passed)) {
		s.given.Calls[id] = json.RawMessage(passed)
	} else {
		s.given.Calls[id] = passed
	}
}

// pass returns what the screens make of one text, and whether that is to replace
// it. A text that is blocked as a result makes the call's answer an error.
func (s *answerScreening) pass(id, value string, asInput, asResult []screen) (string, bool) {
	passed, blocked := s.root.screenText(s.ctx, asInput, value)
	if blocked != nil {
		s.blocked = blocked
		return "", false
	}
	passed, blocked = s.root.screenText(s.ctx, asResult, passed)
	if blocked != nil {
		s.withhold(id, blocked)
		return "", false
	}
	if passed == value {
		return value, false
	}
	s.changed = true
	s.lastScreen = slices.Concat(asInput, asResult)[0].name
	return passed, true
}

// withhold makes a call's answer an error.
func (s *answerScreening) withhold(id string, blocked *block) {
	delete(s.given.Calls, id)
	s.given.Errors = with(s.given.Errors, id, withheldResult(blocked))
	s.changed = true
}

func (a Answers) clone() Answers {
	return Answers{maps.Clone(a.Calls), maps.Clone(a.Errors), maps.Clone(a.Approvals)}
}

// screenTask returns the prompt of a sub-agent as its own screens let it through.
func (c *conversation) screenTask(ctx context.Context, agent *compositor.Plan, task string) (string, *block) {
	return c.screenText(ctx, screensOf(middlewareOf(agent, nil)).input, task)
}
