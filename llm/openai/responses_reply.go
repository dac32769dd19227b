package openai

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
)

// responsesReply reads a response, whole or as events. Hosts differ in whether
// an item comes in deltas, at its own end or only at the response's, so each
// of these adds what the earlier ones did not.
type responsesReply struct {
	*wire.Answer
	variant *wire.Variant

	items   []*item
	byIndex map[int64]*item // an item's id may change on the way; its index does not
	// What came at all, in any item.
	sawText, sawReasoning, sawItemEnd bool
}

type item struct {
	wire.Slot
	streamed bool // its text or reasoning has been passed on
	id, name string
	args     []byte
}

func (f *responses) Decoder(a *wire.Answer) wire.Decoder {
	return &responsesReply{Answer: a, variant: f.variant, byIndex: map[int64]*item{}}
}

func (r *responsesReply) at(index int64) *item {
	it := r.byIndex[index]
	if it == nil {
		it = new(item)
		r.HoldPart(0)
		r.items = append(r.items, it)
		r.byIndex[index] = it
	}
	return it
}

func (r *responsesReply) Whole(response gjson.Result) error {
	if !response.Get("output").IsArray() {
		return wire.Failure(http.StatusOK, response.Raw)
	}
	return r.end(response, "")
}

func (r *responsesReply) Event(event gjson.Result) error {
	kind, index, v, err := wire.SplitEvent(event, "output_index", "delta", "item", "response", "arguments")
	if err != nil {
		return err
	}
	switch kind {
	case "response.output_text.delta":
		r.text(r.at(index), v.Str)
	case "response.refusal.delta":
		r.refusal(r.at(index), v.Str)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta", "response.reasoning.delta":
		r.reasoning(r.at(index), v.Str)
	case "response.function_call_arguments.delta":
		it := r.at(index)
		r.Hold(len(v.Str))
		it.args = append(it.args, v.Str...)
	case "response.function_call_arguments.done":
		r.setArguments(r.at(index), v)
	case "response.output_item.added":
		delete(r.byIndex, index) // some hosts give every item the same index
		r.setCall(r.at(index), v)
	case "response.output_item.done":
		r.sawItemEnd = true
		r.item(r.at(index), v)
	case "response.completed", "response.done", "response.incomplete", "response.failed":
		r.Ended = true
		return r.end(v, kind[len("response."):])
	case "error":
		return wire.Failure(http.StatusOK, event.Raw)
	}
	return nil
}

func (r *responsesReply) text(it *item, piece string) {
	it.Text += len(piece)
	if piece != "" {
		it.streamed = true
		r.sawText = true
	}
	r.AddText(piece)
}

func (r *responsesReply) refusal(it *item, piece string) {
	if piece != "" {
		it.streamed = true
		r.sawText = true
	}
	r.AddRefusal(piece)
}

func (r *responsesReply) reasoning(it *item, piece string) {
	if piece != "" {
		it.streamed = true
		r.sawReasoning = true
	}
	r.AddReasoning(piece)
}

func (r *responsesReply) setCall(it *item, v gjson.Result) {
	if v.Get("type").Str != "function_call" {
		return
	}
	if !it.Call {
		r.CallsBegun++
	}
	it.Call = true
	it.id = cmp.Or(v.Get("call_id").Str, it.id)
	it.name = cmp.Or(v.Get("name").Str, it.name)
	r.Hold(len(it.id) + len(it.name))
}

func (r *responsesReply) setArguments(it *item, v gjson.Result) {
	args := wire.Arguments(v)
	if args != "" {
		r.Hold(len(args) - len(it.args))
		it.args = append(it.args[:0], args...)
	}
}

// item reads an item that is complete.
func (r *responsesReply) item(it *item, v gjson.Result) {
	streamed := it.streamed
	content := v.Get("content")
	it.ID = strings.Clone(v.Get("id").Str)
	r.Hold(len(it.ID))
	switch v.Get("type").Str {
	case "function_call":
		r.setCall(it, v)
		r.setArguments(it, v.Get("arguments"))
	case "message":
		it.Phase = strings.Clone(v.Get("phase").Str)
		if streamed {
			return
		}
		for part := range r.Items(content) {
			r.text(it, part.Get("text").Str)
			r.refusal(it, part.Get("refusal").Str)
		}
	case "reasoning":
		// With neither, the host would look for the item in its store.
		selfContained := v.Get("encrypted_content").Str != "" || hasItems(content)
		// The host refuses an item that was cut short.
		cut := v.Get("status").Str == "incomplete" || v.Get("status").Str == "in_progress"
		if selfContained && !cut {
			r.Hold(len(v.Raw))
			it.Raw = json.RawMessage(v.Raw)
		}
		if streamed {
			return
		}
		for part := range r.Items(v.Get("summary")) {
			r.reasoning(it, part.Get("text").Str)
		}
		for part := range r.Items(content) {
			r.reasoning(it, part.Get("text").Str)
		}
	}
}

func (r *responsesReply) end(response gjson.Result, status string) error {
	r.SetUsage(response.Get("usage"))
	r.SetModel(response.Get("model"))
	r.SetID(response.Get("id"))
	output := response.Get("output")
	if !r.sawItemEnd && hasItems(output) {
		sawText := r.sawText
		sawReasoning := r.sawReasoning
		r.items = nil
		r.CallsBegun = 0
		for v := range r.Items(output) {
			kind := v.Get("type").Str
			it := &item{streamed: kind == "message" && sawText || kind == "reasoning" && sawReasoning}
			r.HoldPart(0)
			r.items = append(r.items, it)
			r.item(it, v)
		}
	}
	status = cmp.Or(response.Get("status").Str, status)
	switch {
	case wire.HasError(response.Get("error")):
		return wire.Failure(http.StatusOK, `{"error":`+response.Get("error").Raw+`}`)
	case status == "incomplete":
		if err := r.SetFinish(response.Get("incomplete_details.reason").Str); err != nil || r.Finish == llm.FinishContentFilter {
			return err
		}
		r.Finish = llm.FinishLength
	case status == "completed", status == "done", status == "":
		r.Finish = llm.FinishStop
	default:
		return wire.Broken(status, "the response ended with the status "+status)
	}
	return nil
}

// hasItems reports whether [wire.Answer.Items] finds any in a list.
func hasItems(list gjson.Result) bool {
	if list.IsArray() {
		return list.Get("0").Exists()
	}
	return list.Type != gjson.Null
}

func (r *responsesReply) Close() {
	var slots []wire.Slot
	for i, it := range r.items {
		if it.Call {
			r.AddCall(it.id, it.name, it.args)
		}
		// An id goes back only to pair an item with the reasoning before it.
		if it.Raw != nil || i == 0 || r.items[i-1].Raw == nil {
			it.ID = ""
		}
		slots = append(slots, it.Slot)
	}
	r.Message.Opaque = r.variant.Keep(slots)
}
