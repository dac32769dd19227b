package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
)

// takeMessages adds to the conversation what the user has said in the meantime: steering,
// and with withPrompts also prompts. It stops at one that a screen blocks.
func (c *conversation) takeMessages(ctx context.Context, withPrompts bool) error {
	if c.parent != nil {
		return nil
	}
	if err := c.takeSteering(ctx); err != nil {
		return err
	}
	if c.run.req.Mailbox == nil || c.run.hasNoSpec {
		return nil
	}
	if err := c.run.readMail(false); err != nil {
		return err
	}
	for _, m := range c.run.undelivered((*Message).isPromptOrSteering) {
		// A run that has no turn left for a prompt leaves it to the next.
		if m.Kind == MessagePrompt && (!withPrompts || c.run.leavesPrompts || c.lastCall || c.isSpent()) {
			continue
		}
		if err := c.takePromptOrSteering(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// takeSteering empties the request's own channel.
func (c *conversation) takeSteering(ctx context.Context) error {
	for {
		select {
		case message, open := <-c.run.req.Steering:
			if !open {
				return nil
			}
			if err := c.steer(ctx, message); err != nil {
				return err
			}
		default:
			return nil
		}
	}
}

func (c *conversation) steer(ctx context.Context, message string) error {
	if strings.TrimSpace(message) == "" {
		return nil
	}
	if c.driver != nil {
		c.warn("a flow takes no steering, so a message was dropped")
		return nil
	}
	events, blocked := c.steeringEvents(ctx, message)
	if blocked != nil {
		c.run.holdUntilEnd()
		return blocked.failure("a steering message")
	}
	c.record(events...)
	return nil
}

// steeringEvents returns the events by which a steering message joins the conversation.
func (c *conversation) steeringEvents(ctx context.Context, message string) ([]EventData, *block) {
	masked := c.run.clean(message)
	passed, blocked := c.screenText(ctx, c.screens.input, masked)
	if blocked != nil {
		return nil, blocked
	}
	events := []EventData{&Steered{passed}}
	// One that has waited in a store was masked on its way there.
	if len(c.run.secrets.Now()) > 0 && strings.Contains(masked, secret.Mask) {
		events = append(events, &Warning{Message: maskedIn(c.plan, message, "a steering message")})
	}
	return events, nil
}

// takePromptOrSteering delivers a prompt or a steering message from the mailbox.
func (c *conversation) takePromptOrSteering(ctx context.Context, m *Message) error {
	r := c.run
	if c.driver != nil {
		r.drop(m, "a flow takes no steering")
		return nil
	}
	if m.Kind == MessagePrompt {
		events, blocked := c.promptEvents(ctx, m)
		if blocked != nil { // it is to fail a run of its own, and not the one that answers another
			r.leavesPrompts = true
			return nil
		}
		r.take(m, m.delivered(""), nil, events...)
		return nil
	}
	events, blocked := c.steeringEvents(ctx, m.Text)
	if blocked != nil {
		r.drop(m, "it was "+blocked.Error())
		return blocked.failure("a steering message")
	}
	r.take(m, m.delivered(""), nil, events...)
	return nil
}

// promptEvents returns the events by which a prompt joins a run that is under way.
func (c *conversation) promptEvents(ctx context.Context, m *Message) ([]EventData, *block) {
	r := c.run
	masked := maskMessage(c.plan, r.secrets.Now(), Request{Prompt: m.Text, Attachments: m.Attachments})
	said := &RunStarted{Prompt: masked.Prompt, Attachments: masked.Attachments}
	if blocked := r.screenPrompt(ctx, said); blocked != nil {
		return nil, blocked
	}
	prompted := &Prompted{Text: said.Prompt, Attachments: said.Attachments}
	prompted.BeforeRequest = c.freshPrompt != nil && r.opensWith == nil && r.recovered == nil && !m.Arrived.After(r.arrived)

	var err error
	prompted.Imported, err = r.importAll(said.Attachments)
	events := []EventData{prompted}
	if err != nil { // the model still gets the files
		events = append(events, &Warning{Message: r.clean(err.Error())})
	}
	if prompted.Imported == nil {
		var warnings []string
		prompted.Attachments, warnings = r.showFiles(ctx, said.Attachments)
		for _, warning := range warnings {
			events = append(events, &Warning{Message: warning})
		}
	}
	return events, nil
}

// addPrompt folds a prompt that reaches a run which is under way.
func (s *state) addPrompt(data *Prompted) {
	text, attachments := withImports(data.Text, data.Attachments, data.Imported)
	m := &llm.Message{Role: llm.RoleUser, Text: text, Attachments: attachments}
	s.cut = nil
	s.wakes = 0
	if i := slices.Index(s.messages, s.freshPrompt); data.BeforeRequest && i >= 0 {
		s.messages = slices.Insert(slices.Clip(s.messages), i, m)
		return
	}
	s.interject(m)
}

// interject adds a message that makes the model go on. If the model has just given its
// answer, that is kept for the run's result, whose output will be a later one.
func (s *state) interject(m *llm.Message) {
	if s.output != nil {
		s.earlierAnswers = append(s.earlierAnswers, string(s.output))
	} else if s.hasAnswered {
		s.earlierAnswers = append(s.earlierAnswers, s.last().Text)
	}
	s.say(m)
}
