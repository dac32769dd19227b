package openai

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
)

// responsesReply reads a response, whole or as events. Hosts differ in whether
// an item comes in deltas, at its own end or only at the response's, so each
// of these adds what the earlier ones did not.
type responsesReply struct {
	*wire.Answer
	client *wire.Client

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
	return &responsesReply{Answer: a, client: f.client, byIndex: map[int64]*item{}}
}

func (r *responsesReply) at(index int64) *item {
	it := r.byIndex[index]
	if it == nil {
		it = new(item)
		r.items, r.byIndex[index] = append(r.items, it), it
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
	var kind string
	var index int64
	var v gjson.Result // what the event carries
	for key, value := range event.ForEach {
		switch key.Str {
		case "type":
			kind = value.Str
		case "output_index":
			index = value.Int()
		case "delta", "item", "response", "arguments":
			v = value
		case "error":
			if wire.HasError(value) {
				return wire.Failure(http.StatusOK, event.Raw)
			}
		}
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
		it.args = append(it.args, v.Str...)
	case "response.function_call_arguments.done":
		r.at(index).setArguments(v)
	case "response.output_item.added":
		delete(r.byIndex, index) // some hosts give every item the same index
		r.at(index).setCall(v)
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
	it.streamed, r.sawText = it.streamed || piece != "", r.sawText || piece != ""
	r.AddText(piece)
}

func (r *responsesReply) refusal(it *item, piece string) {
	it.streamed, r.sawText = it.streamed || piece != "", r.sawText || piece != ""
	r.AddRefusal(piece)
}

func (r *responsesReply) reasoning(it *item, piece string) {
	it.streamed, r.sawReasoning = it.streamed || piece != "", r.sawReasoning || piece != ""
	r.AddReasoning(piece)
}

func (it *item) setCall(v gjson.Result) {
	if v.Get("type").Str == "function_call" {
		it.Call, it.id, it.name = true, cmp.Or(v.Get("call_id").Str, it.id), cmp.Or(v.Get("name").Str, it.name)
	}
}

func (it *item) setArguments(v gjson.Result) {
	if args := wire.Arguments(v); args != "" {
		it.args = append(it.args[:0], args...)
	}
}

// item reads an item that is complete.
func (r *responsesReply) item(it *item, v gjson.Result) {
	streamed, content := it.streamed, v.Get("content").Array()
	switch v.Get("type").Str {
	case "function_call":
		it.setCall(v)
		it.setArguments(v.Get("arguments"))
	case "message":
		if it.Phase = v.Get("phase").Str; streamed {
			return
		}
		for _, part := range content {
			r.text(it, part.Get("text").Str)
			r.refusal(it, part.Get("refusal").Str)
		}
	case "reasoning":
		// With neither, the host would look for the item in its store.
		if v.Get("encrypted_content").Str != "" || len(content) > 0 {
			it.Raw = json.RawMessage(v.Raw)
		}
		if streamed {
			return
		}
		for _, part := range append(v.Get("summary").Array(), content...) {
			r.reasoning(it, part.Get("text").Str)
		}
	}
}

func (r *responsesReply) end(response gjson.Result, status string) error {
	r.SetUsage(response.Get("usage"))
	if output := response.Get("output").Array(); !r.sawItemEnd && len(output) > 0 {
		sawText, sawReasoning := r.sawText, r.sawReasoning
		r.items = nil
		for _, v := range output {
			kind := v.Get("type").Str
			it := &item{streamed: kind == "message" && sawText || kind == "reasoning" && sawReasoning}
			r.items = append(r.items, it)
			r.item(it, v)
		}
	}
	switch status = cmp.Or(response.Get("status").Str, status); {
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

func (r *responsesReply) Close() {
	var slots []wire.Slot
	for _, it := range r.items {
		if it.Call {
			r.AddCall(it.id, it.name, it.args)
		}
		slots = append(slots, it.Slot)
	}
	r.Message.Opaque = r.client.Keep(slots)
}
