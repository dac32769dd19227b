package wire

import (
	"testing"

	"github.com/compose/compose/llm"
)

func TestFailuresAreClassedInAnyWording(t *testing.T) {
	for _, tt := range []struct {
		status int
		want   llm.Code
		bodies []string
	}{
		{400, llm.CodeContextOverflow, []string{
			"Prompt exceeds max length",
			"prompt token count of 7000 exceeds the limit of 6000",
			"tokens in request more than max tokens allowed",
			"Input length 3500 exceeds the maximum allowed input length of 3000 tokens",
			"This conversation is too long.",
			"The input with its tools has 9000 tokens, which is over the limit.",
			"Request payload size exceeds the limit",
			`{"error":{"code":"model_max_prompt_tokens_exceeded","message":"No."}}`,
		}},
		{400, llm.CodeModelError, []string{
			"Invalid request: max_tokens exceeds the limit of 4096 tokens",
			"max_tokens is too large: this model gives at most 4096 completion tokens",
			"messages.0.content.1.image: the size exceeds 5 MB",
			"Invalid 'tools': array too long. Expected an array with maximum length 128",
			"Invalid 'messages[2].tool_call_id': string too long",
			"messages[1].name is longer than 64 characters",
			"The request took too long",
			"The thinking budget exceeds max_tokens",
		}},
		{500, llm.CodeModelError, []string{"context deadline exceeded"}},
		{400, llm.CodeQuota, []string{
			"You have reached your specified API usage limits.",
			"Billing hard limit has been reached",
			"Budget has been exceeded! Current cost: 11, Max budget: 10",
		}},
		{403, llm.CodeQuota, []string{"This key has hit its monthly limit"}},
		{403, llm.CodeContentFilter, []string{"This model requires moderation. Your input was flagged", "Content violates usage guidelines"}},
		{403, llm.CodeAuth, []string{"Forbidden", "Your account has been flagged"}},
	} {
		for _, body := range tt.bodies {
			if got := Failure(tt.status, body).Code; got != tt.want {
				t.Errorf("%d %s: got %s, want %s", tt.status, body, got, tt.want)
			}
		}
	}
}
