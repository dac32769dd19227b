package runner

import (
	"context"
	"encoding/json"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
)

// loop runs a conversation until it has an output. Each round runs the open tool calls, adds
// what the user has said meanwhile, and asks the model for its next turn unless its last answer
// is the output. A flow has no such turns, and is driven by its steps instead.
//
// Each step is chosen from the state alone, so a fresh run, a resumed one and a recovered one
// all enter the loop at the top. It returns errSuspended if it cannot go on until a waiting call
// is answered.
func (c *conversation) loop(ctx context.Context) (json.RawMessage, error) {
	if c.driver != nil {
		return c.drive(ctx)
	}
	if c.owesCompaction {
		if err := c.compact(ctx, nil); err != nil {
			return nil, err
		}
	}
	if err := c.retrieve(ctx); err != nil {
		return nil, err
	}
	for {
		if err := c.settle(ctx); err != nil {
			return nil, err
		}
		if err := c.takeMessages(ctx, true); err != nil {
			return nil, err
		}
		if err := c.retrieve(ctx); err != nil {
			return nil, err
		}
		output, err := c.judgeAnswer()
		if output != nil || err != nil {
			return output, err
		}
		if err := c.turn(ctx); err != nil {
			return nil, err
		}
	}
}

// retrieve asks each [Grounder] for passages, if the last message is a prompt that has none yet.
// Otherwise it does nothing, so the loop can call it in every round.
func (c *conversation) retrieve(ctx context.Context) error {
	prompt := c.last()
	n := len(c.messages)
	isPrompt := prompt.Role == llm.RoleUser && (prompt.Kind == "" || prompt.Kind == llm.KindOutcome)
	hasPassages := n > 1 && c.messages[n-2].Kind == llm.KindRetrieved
	if !isPrompt || hasPassages || prompt == c.grounded {
		return nil
	}
	c.grounded = prompt
	var found []EventData
	for _, grounder := range compositor.All[Grounder](c.layers) {
		// A search may take long and cost money, so the events so far are stored first.
		if err := c.run.commit(); err != nil {
			return err
		}
		retrieved, err := grounder.Ground(ctx, prompt.Text)
		if err != nil {
			return err
		}
		if retrieved != nil {
			found = append(found, c.screenRetrieved(ctx, retrieved))
		}
	}
	c.saveLayers()
	c.record(found...)
	return nil
}

// judgeAnswer returns the output if the model has given one. If it returns neither an output nor
// an error, the model needs another turn. When the model's answer was cut short or is no valid
// output, judgeAnswer first records feedback that tells it why.
func (c *conversation) judgeAnswer() (json.RawMessage, error) {
	if c.output != nil {
		return c.output, nil
	}
	answer := c.last()
	switch {
	case c.isConcluded && c.shaper == nil: // nothing new was said: the run only dealt with background calls
		return json.RawMessage(`""`), nil
	case c.isConcluded:
		return json.RawMessage("null"), nil
	case answer.Role != llm.RoleAssistant: // a prompt, a result or feedback has yet to be answered
		return nil, c.checkRejections()
	case answer.Interrupted:
		c.record(&ModelRetried{
			Code:     llm.CodeOutputTruncated,
			Message:  "the last answer was cut short",
			Feedback: "Your last answer was cut short. Give it again, whole.",
		})
		return nil, c.checkRejections()
	case c.shaper == nil:
		return schema.Encode(answer.Text)
	}
	output, err := c.shaper.OutputOfText(answer.Text)
	if err == nil {
		return output, nil
	}
	advice := "Call " + c.request.Output.Tool + " with the output."
	if c.request.Output.Mode != llm.OutputTool { // the model may not have been offered the tool
		advice = "Give the output again, as JSON that fits its schema."
	}
	c.record(&ModelRetried{
		Code:     CodeInvalidOutput,
		Message:  err.Error(),
		Feedback: "That is not a valid output: " + err.Error() + ". " + advice,
	})
	return nil, c.checkRejections()
}

// checkRejections fails a run whose model has had all its tries at a valid output.
func (c *conversation) checkRejections() error {
	if c.shaper == nil {
		return nil
	}
	if _, retries := c.shaper.Shape(); c.rejections > retries {
		return Errorf(CodeInvalidOutput, "the model gave no valid output in %d tries; the last: %s", c.rejections, c.rejection)
	}
	return nil
}
