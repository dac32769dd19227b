package chatapi

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// A response is a whole reply, or one chunk of a stream.
type response struct {
	ID      string         `json:"id"`
	Object  string         `json:"object"`
	Created int64          `json:"created"`
	Model   string         `json:"model"`
	Choices []choice       `json:"choices"`
	Usage   *usage         `json:"usage,omitempty"`
	Result  *runner.Result `json:"compose,omitempty"`
}

// A choice has a Message in a whole reply, and a Delta in a chunk.
type choice struct {
	Index        int           `json:"index"`
	Message      *wholeMessage `json:"message,omitempty"`
	Delta        *piece        `json:"delta,omitempty"`
	FinishReason *string       `json:"finish_reason"`
}

type wholeMessage struct {
	Role      string `json:"role"`
	Content   string `json:"content"`
	Reasoning string `json:"reasoning_content,omitempty"`
	Refusal   string `json:"refusal,omitempty"`
}

type usage struct {
	Prompt        int `json:"prompt_tokens"`
	Completion    int `json:"completion_tokens"`
	Total         int `json:"total_tokens"`
	PromptDetails struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

func usageOf(used llm.Usage) *usage {
	u := &usage{Prompt: used.InputTokens, Completion: used.OutputTokens, Total: used.InputTokens + used.OutputTokens}
	u.PromptDetails.Cached = used.CachedInputTokens
	u.CompletionDetails.Reasoning = used.ReasoningTokens
	return u
}

func (c *completion) newResponse(object string, choices ...choice) response {
	return response{
		ID:      "chatcmpl-" + c.run.ID,
		Object:  object,
		Created: c.run.Created.Unix(),
		Model:   c.request.Model,
		Choices: append([]choice{}, choices...),
	}
}

// reply answers once the run has ended.
func (c *completion) reply(ctx context.Context, w http.ResponseWriter) error {
	var content, reasoning, refusal strings.Builder
	end, err := c.follow(ctx, func(next piece) error {
		content.WriteString(next.Content)
		reasoning.WriteString(next.Reasoning)
		refusal.WriteString(next.Refusal)
		return nil
	})
	if err != nil {
		return err
	}

	said := &wholeMessage{Role: "assistant", Content: content.String(), Reasoning: reasoning.String(), Refusal: refusal.String()}
	whole := c.newResponse("chat.completion", choice{Message: said, FinishReason: &end.finishReason})
	whole.Usage = usageOf(end.result.Usage)
	whole.Result = end.result
	return writeJSON(w, http.StatusOK, whole)
}

func writeJSON(w http.ResponseWriter, status int, v any) error {
	body, err := schema.Encode(v)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone needs no answer
	return nil
}
