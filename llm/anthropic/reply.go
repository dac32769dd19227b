package anthropic

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
)

// reply reads a message, whole or as events.
type reply struct {
	*wire.Answer
	variant *wire.Variant

	blocks   []*block
	byIndex  map[int64]*block
	uncached int // the input tokens that were neither read from the cache nor written to it
}

type block struct {
	wire.Slot
	start               gjson.Result
	thinking, signature strings.Builder
	args                []byte
}

func (f *messages) Decoder(a *wire.Answer) wire.Decoder {
	return &reply{Answer: a, variant: f.variant, byIndex: map[int64]*block{}}
}

func (r *reply) Whole(message gjson.Result) error {
	if !message.Get("content").IsArray() {
		return wire.Failure(http.StatusOK, message.Raw)
	}
	return r.message(message)
}

func (r *reply) message(message gjson.Result) error {
	var index int64
	for start := range r.Items(message.Get("content")) {
		r.begin(index, start)
		index++
	}
	r.usage(message.Get("usage"))
	r.SetModel(message.Get("model"))
	r.SetID(message.Get("id"))
	return r.stop(message)
}

func (r *reply) Event(event gjson.Result) error {
	kind, index, v, err := wire.SplitEvent(event, "index", "delta", "content_block", "message")
	if err != nil {
		return err
	}
	switch kind {
	case "message_start":
		return r.message(v)
	case "content_block_start":
		r.begin(index, v)
	case "content_block_delta":
		if r.byIndex[index] == nil {
			r.begin(index, gjson.Result{})
		}
		r.extend(r.byIndex[index], v)
	case "message_delta":
		r.usage(event.Get("usage"))
		return r.stop(v)
	case "message_stop":
		r.Ended = true
	case "error":
		return wire.Failure(http.StatusOK, event.Raw)
	}
	return nil
}

func (r *reply) begin(index int64, start gjson.Result) {
	b := &block{start: start}
	r.HoldPart(len(start.Raw))
	if start.Get("type").Str == "tool_use" {
		r.CallsBegun++
	}
	r.blocks = append(r.blocks, b)
	r.byIndex[index] = b
	r.extend(b, start)
}

// extend reads a block's start or one of its deltas, which have the same keys.
func (r *reply) extend(b *block, piece gjson.Result) {
	for key, v := range piece.ForEach {
		switch key.Str {
		case "text":
			b.Text += len(v.Str)
			r.AddText(v.Str)
		case "thinking":
			b.thinking.WriteString(v.Str)
			r.AddReasoning(v.Str)
		case "signature":
			r.Hold(len(v.Str))
			b.signature.WriteString(v.Str)
		case "partial_json":
			r.Hold(len(v.Str))
			b.args = append(b.args, v.Str...)
		}
	}
}

func (r *reply) stop(v gjson.Result) error {
	err := r.SetFinish(v.Get("stop_reason").Str)
	if r.Finish == llm.FinishContentFilter {
		r.AddRefusal(v.Get("stop_details.explanation").Str)
	}
	return err
}

// usage takes the counts that are there: a later event may revise or omit them.
func (r *reply) usage(usage gjson.Result) {
	u := &r.Usage
	set := func(count *int, path string) {
		v := usage.Get(path)
		if v.Type == gjson.Number {
			*count = wire.Count(v)
		}
	}
	r.uncached = cmp.Or(wire.Count(usage.Get("input_tokens")), r.uncached)
	set(&u.CachedInputTokens, "cache_read_input_tokens")
	set(&r.CacheWriteTokens, "cache_creation_input_tokens")
	set(&u.OutputTokens, "output_tokens")
	set(&u.ReasoningTokens, "output_tokens_details.thinking_tokens")
	u.InputTokens = r.uncached + u.CachedInputTokens + r.CacheWriteTokens
	wire.SetCost(u, usage.Get("cost"), 0)
}

func (r *reply) Close() {
	var slots []wire.Slot
	for i, b := range r.blocks {
		switch b.start.Get("type").Str {
		case "tool_use":
			// A stream starts every call with {}, also one that is then cut off.
			input := wire.Arguments(b.start.Get("input"))
			cut := r.Finish == llm.FinishLength && i == len(r.blocks)-1
			if len(b.args) == 0 && (!cut || input != "{}") {
				b.args = []byte(input)
			}
			b.Call = true
			r.AddCall(b.start.Get("id").Str, b.start.Get("name").Str, b.args)
		case "thinking":
			raw := wire.Field(nil, `{"type":"thinking","thinking":`, b.thinking.String())
			b.Raw = append(wire.Field(raw, `,"signature":`, b.signature.String()), '}')
		case "redacted_thinking":
			b.Raw = json.RawMessage(b.start.Raw)
		}
		slots = append(slots, b.Slot)
	}
	r.Message.Opaque = r.variant.Keep(slots)
}
