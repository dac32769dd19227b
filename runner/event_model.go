package runner

import (
	"time"

	"github.com/compose/compose/llm"
)

// ModelStarted precedes a model call.
type ModelStarted struct {
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	Purpose  string `json:"purpose,omitempty"` // empty for a turn of the conversation
}

// TextDelta is a piece of an answer.
type TextDelta struct {
	Text string `json:"text"`
	// Offset counts the bytes in the earlier pieces of this model call's answer, so that
	// a reader can tell that it has missed one.
	Offset int `json:"offset,omitempty"`
}

// ReasoningDelta is a piece of a model's reasoning.
type ReasoningDelta struct {
	Text   string `json:"text"`
	Offset int    `json:"offset,omitempty"` // as in a [TextDelta]
}

// ModelRetried says that a model is asked again, and why.
type ModelRetried struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Model   string `json:"model,omitempty"` // that is asked next
	Attempt int    `json:"attempt,omitempty"`
	WaitMS  int64  `json:"wait_ms,omitempty"`
	// Feedback, if there is any, joins the conversation as a message to the model.
	Feedback string `json:"feedback,omitempty"`
}

// ModelFinished ends a model call, however it went.
type ModelFinished struct {
	Provider     string       `json:"provider,omitempty"`
	Model        string       `json:"model,omitempty"`
	Purpose      string       `json:"purpose,omitempty"`
	Message      *llm.Message `json:"message,omitempty"` // as it joins the conversation
	Finish       llm.Finish   `json:"finish_reason,omitempty"`
	Error        Code         `json:"error,omitempty"`
	Usage        llm.Usage    `json:"usage"`
	LatencyMS    int64        `json:"latency_ms"`
	FirstTokenMS int64        `json:"first_token_ms,omitempty"`
	// ResponseModel and ResponseID are the provider's own names for the model and the answer.
	ResponseModel string `json:"response_model,omitempty"`
	ResponseID    string `json:"response_id,omitempty"`
	// CacheWriteTokens counts the input tokens that were written to a prompt cache.
	CacheWriteTokens int `json:"cache_write_tokens,omitempty"`
	// Withheld says that there was an answer, and a screen blocked it.
	Withheld bool `json:"withheld,omitempty"`
}

// ModelPostponed says that a turn has to wait for a rate limit, and that the run stops meanwhile.
type ModelPostponed struct {
	Until time.Time `json:"until"`
	// Since is when the run was first postponed after its model's last answer.
	Since time.Time `json:"since"`
	// Message is the provider's, if the call was made and refused. Such a call counts towards no limit.
	Message string `json:"message,omitempty"`
}
