package wire

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
)

// Limits on what a provider may send, whatever the cap on output.
const (
	maxEvent = 32 << 20
	maxReply = 256 << 20
	// maxCalls is far more than a model means to make at once. Every call, even one
	// that does not run, needs a result that is stored and sent with later requests.
	maxCalls = 1000
)

// uncapped is the number of tokens that an answer with no cap is given room for.
const uncapped = 256 << 10

// tooLarge is the reason of the error for a reply that passes its bounds.
const tooLarge = "reply_too_large"

// bounds cut off a reply that does not end. Each is several times what the
// longest honest answer needs.
type bounds struct {
	tokens  int
	content int // bytes of text, reasoning, arguments and calls
	event   int // bytes of one event, or of a reply that is no stream
	lines   int // of a stream, so that empty events count too
	reply   int // bytes in all
}

// boundsFor returns the bounds for an answer of so many tokens. A reply may
// echo the head of its request, which has headSize bytes.
func boundsFor(tokens, headSize int) bounds {
	const (
		bytesPerToken = 32 // text has about 4
		linesPerToken = 6  // an event has up to 3
	)
	tokens = min(tokens, maxEvent/bytesPerToken)
	content := 1<<20 + bytesPerToken*tokens
	return bounds{
		tokens:  tokens,
		content: content,
		event:   min(2*content+headSize, maxEvent),
		lines:   200_000 + linesPerToken*tokens,
		reply:   min(32*content+4*headSize, maxReply),
	}
}

func (b *bounds) exceeded() error {
	return &llm.Error{Code: llm.CodeModelError, Reason: tooLarge, Message: fmt.Sprintf(
		"the reply is far longer than an answer of %d tokens can be, so it was cut off and dropped "+
			"(the limits are %d KiB of content, %d KiB an event, %d lines and %d MiB in all)",
		b.tokens, b.content>>10, b.event>>10, b.lines, b.reply>>20)}
}

func tooManyCalls() error {
	message := fmt.Sprintf("the answer has more than %d tool calls, so it was cut off and dropped", maxCalls)
	return &llm.Error{Code: llm.CodeModelError, Reason: tooLarge, Message: message}
}

// expected returns the most tokens of the answer to a request with that cap.
// The user's extra body may replace the cap, or remove it.
func (v *Variant) expected(tokens int) int {
	for _, key := range capKeys {
		if value, ok := v.ExtraBody[key]; ok {
			tokens = Count(gjson.ParseBytes(value))
			if tokens > 0 {
				break
			}
		}
	}
	if tokens == 0 {
		return uncapped
	}
	return tokens
}

var capKeys = []string{"max_tokens", "max_completion_tokens", "max_output_tokens"}
