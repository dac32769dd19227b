package runner

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
)

// loop is the one loop. Each step is chosen from the state alone, so a fresh
// run, a resumed one and a recovered one all just enter it at the top.
func (c *conversation) loop(ctx context.Context) (json.RawMessage, error) {
	if err := c.retrieve(ctx); err != nil {
		return nil, err
	}
	for {
		if err := c.settle(ctx); err != nil {
			return nil, err
		}
		c.takeSteering()
		if output, err := c.judgeAnswer(); output != nil || err != nil {
			return output, err
		}
		if err := c.turn(ctx); err != nil {
			return nil, err
		}
	}
}

// retrieve grounds a prompt that the model has not seen yet.
func (c *conversation) retrieve(ctx context.Context) error {
	prompt, n := c.last(), len(c.messages)
	if prompt.Role != llm.RoleUser || prompt.Kind != "" || n > 1 && c.messages[n-2].Kind == llm.KindRetrieved {
		return nil
	}
	var found []EventData
	for _, grounder := range compositor.All[Grounder](c.layers) {
		if err := c.run.commit(); err != nil {
			return err
		}
		if retrieved, err := grounder.Ground(ctx, prompt.Text); err != nil {
			return err
		} else if retrieved != nil {
			found = append(found, c.redactRetrieved(retrieved))
		}
	}
	c.saveLayers()
	c.record(found...)
	return nil
}

// takeSteering adds the messages that the user has sent in the meantime.
func (c *conversation) takeSteering() {
	for c.parent == nil {
		select {
		case message, open := <-c.run.req.Steering:
			if !open {
				return
			}
			c.steer(message)
		default:
			return
		}
	}
}

func (c *conversation) steer(message string) {
	if strings.TrimSpace(message) == "" {
		return
	}
	masked := c.run.clean(message)
	c.record(&Steered{masked})
	// One that has waited in a store was masked on its way there.
	if len(c.run.secrets) > 0 && strings.Contains(masked, secret.Mask) {
		c.warn(maskedIn(c.plan, message, "a steering message"))
	}
}

// judgeAnswer returns the output if the model has given one. If its answer will
// not do, the model is told why, for the next turn.
func (c *conversation) judgeAnswer() (json.RawMessage, error) {
	switch answer := c.last(); {
	case c.output != nil:
		return c.output, nil
	case answer.Role != llm.RoleAssistant:
	case answer.Interrupted:
		c.record(&ModelRetried{
			Code: llm.CodeOutputTruncated, Message: "the last answer was cut short",
			Feedback: "Your last answer was cut short. Give it again, whole.",
		})
	case c.shaper == nil:
		return schema.Encode(answer.Text)
	default:
		output, err := c.shaper.OutputOfText(answer.Text)
		if err == nil {
			return output, nil
		}
		advice := "Call " + c.request.Output.Tool + " with the output."
		if c.request.Output.Mode != llm.OutputTool { // the model may not have been offered the tool
			advice = "Give the output again, as JSON that fits its schema."
		}
		c.record(&ModelRetried{
			Code: CodeInvalidOutput, Message: err.Error(),
			Feedback: "That is not a valid output: " + err.Error() + ". " + advice,
		})
	}
	if c.shaper != nil {
		if _, retries := c.shaper.Shape(); c.rejections > retries {
			return nil, Errorf(CodeInvalidOutput, "the model gave no valid output in %d tries; the last: %s", c.rejections, c.rejection)
		}
	}
	return nil, nil
}
