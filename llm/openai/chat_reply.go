package openai

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/compose/compose/llm/internal/wire"
)

// chatReply reads a chat completion, whole or in chunks.
type chatReply struct {
	*wire.Answer
	variant *wire.Variant
	whole   bool

	calls   []*chatCall
	details []*detail
	kept    chatOpaque
}

type chatCall struct {
	id, name string
	index    int64
	args     []byte
	extra    json.RawMessage
}

func (f *chat) Decoder(a *wire.Answer) wire.Decoder { return &chatReply{Answer: a, variant: f.variant} }

func (r *chatReply) Whole(reply gjson.Result) error {
	if !reply.Get("choices.0").Exists() {
		return wire.Failure(http.StatusOK, reply.Raw)
	}
	r.whole = true
	return r.Event(reply)
}

// Event and the methods below it read a nested value only after their loops over keys,
// whose frames are large. That keeps a run's stack within 16 KB.
func (r *chatReply) Event(chunk gjson.Result) (err error) {
	var choices, usage gjson.Result
	for key, v := range chunk.ForEach {
		switch key.Str {
		case "choices":
			choices = v
		case "usage":
			usage = v
		case "model":
			r.SetModel(v)
		case "id":
			r.SetID(v)
		case "x_groq":
			r.SetUsage(v.Get("usage"))
			if wire.HasError(v.Get("error")) {
				err = wire.Failure(http.StatusOK, v.Raw)
			}
		case "error", "object":
			if v.Str == "error" || key.Str == "error" && wire.HasError(v) {
				err = wire.Failure(http.StatusOK, chunk.Raw)
			}
		}
	}
	for _, choice := range choices.ForEach {
		err = cmp.Or(err, r.choice(choice))
	}
	r.SetUsage(usage)
	return err
}

func (r *chatReply) choice(choice gjson.Result) error {
	var message gjson.Result
	var finish string
	failed := false
	for key, v := range choice.ForEach {
		switch key.Str {
		case "index":
			if v.Num > 0 {
				return nil // a further answer to the same request
			}
		case "delta", "message":
			// Some hosts send both, with the text so far in the message.
			if v.IsObject() && (message.Raw == "" || r.whole == (key.Str == "message")) {
				message = v
			}
		case "finish_reason":
			finish = v.Str
		case "usage":
			r.SetUsage(v)
		case "error":
			failed = wire.HasError(v)
		}
	}
	r.message(message)
	if failed {
		return wire.Failure(http.StatusOK, choice.Raw)
	}
	return r.SetFinish(finish)
}

func (r *chatReply) message(message gjson.Result) {
	var content, calls gjson.Result
	var reasoningContent, reasoning, detailed string
	for key, v := range message.ForEach {
		if v.Type == gjson.Null {
			continue
		}
		switch key.Str {
		case "content":
			content = v
		case "reasoning_content":
			reasoningContent = v.Str
		case "reasoning":
			reasoning = v.Str
		case "reasoning_details":
			detailed = r.addDetails(v)
		case "refusal":
			r.AddRefusal(v.Str)
		case "tool_calls":
			calls = v
		case "extra_content":
			r.kept.Extra = json.RawMessage(v.Raw)
		case "thought_signature":
			r.kept.Signature = v.Str
		}
	}
	for call := range r.Items(calls) {
		r.call(call)
	}
	// Hosts repeat the same reasoning in several fields.
	if reasoningContent != "" {
		r.kept.Field = "reasoning_content"
	} else if reasoning != "" {
		r.kept.Field = "reasoning"
	}
	r.AddReasoning(cmp.Or(reasoningContent, reasoning, detailed))
	switch {
	case content.IsArray():
		r.parts(content)
	case content.IsObject():
		r.AddText(string(pretty.Ugly([]byte(content.Raw))))
	default:
		r.AddText(content.String())
	}
}

func (r *chatReply) parts(parts gjson.Result) {
	for _, part := range parts.ForEach {
		switch part.Get("type").Str {
		case "thinking":
			r.kept.Field = "content"
			for thought := range r.Items(part.Get("thinking")) {
				r.AddReasoning(cmp.Or(thought.Str, thought.Get("text").Str))
			}
		case "reasoning":
			for thought := range r.Items(part.Get("summary")) {
				r.AddReasoning(thought.Get("text").Str)
			}
		case "refusal":
			r.AddRefusal(part.Get("refusal").Str)
		default:
			r.AddText(cmp.Or(part.Str, part.Get("text").Str))
		}
	}
}

// call reads a call, or a piece of one.
func (r *chatReply) call(piece gjson.Result) {
	var id, name, args string
	var index, extra, function gjson.Result
	for key, v := range piece.ForEach {
		switch key.Str {
		case "id":
			id = v.String()
		case "index":
			index = v
		case "extra_content":
			extra = v
		case "function":
			function = v
		}
	}
	for key, v := range function.ForEach {
		switch key.Str {
		case "name":
			name = v.Str
		case "arguments":
			args = wire.Arguments(v)
		}
	}
	c := r.continued(id, name, args, index)
	if c == nil {
		if id == "" && name == "" && args == "" {
			return
		}
		c = &chatCall{index: index.Int()}
		r.HoldPart(0)
		r.CallsBegun++
		r.calls = append(r.calls, c)
	}
	if c.id == "" && id != "" {
		r.Hold(len(id))
		c.id = id
	}
	if c.name == "" {
		r.Hold(len(name))
		c.name = name
	}
	r.Hold(len(args))
	c.args = append(c.args, args...)
	if extra.IsObject() {
		r.Hold(len(extra.Raw) - len(c.extra))
		c.extra = json.RawMessage(extra.Raw)
	}
}

// continued returns the call that a piece belongs to, or nil if it starts one.
// Hosts leave out ids and indexes, repeat them, and give every call the same.
func (r *chatReply) continued(id, name, args string, index gjson.Result) *chatCall {
	if r.whole || len(r.calls) == 0 {
		return nil
	}
	c := r.calls[len(r.calls)-1]
	number := index.Int()
	at := r.latest(func(c *chatCall) bool { return c.index == number })
	if index.Type == gjson.Number && (at != nil || name != "") {
		c = at
	}
	if c != nil && id != "" && c.id != "" && c.id != id {
		c = r.latest(func(c *chatCall) bool { return c.id == id })
	}
	if c == nil || name == "" || c.name == "" {
		return c
	}
	if name != c.name || strings.HasPrefix(args, "{") && closed(c.args) || id != c.id && closed(c.args) && args != "" {
		return nil
	}
	return c
}

// latest returns the last call that matches, or nil. The limit on an answer's
// calls bounds the search.
func (r *chatReply) latest(matches func(*chatCall) bool) *chatCall {
	for _, c := range slices.Backward(r.calls) {
		if matches(c) {
			return c
		}
	}
	return nil
}

func closed(args []byte) bool { return len(args) > 0 && args[len(args)-1] == '}' && json.Valid(args) }

func (r *chatReply) Close() {
	for i, c := range r.calls {
		r.AddCall(c.id, c.name, c.args)
		if c.extra != nil {
			r.kept.Calls = append(r.kept.Calls, make([]json.RawMessage, i-len(r.kept.Calls))...)
			r.kept.Calls = append(r.kept.Calls, c.extra)
		}
	}
	for _, d := range r.details {
		r.kept.Details = append(r.kept.Details, d.join())
	}
	k := r.kept
	if k.Field != "" || k.Signature != "" || k.Details != nil || k.Extra != nil || k.Calls != nil {
		r.Message.Opaque = r.variant.Seal(k)
	}
}

// A detail is one entry of reasoning_details. A stream sends an entry's text
// in pieces and its signature last, and the host wants it back whole.
type detail struct {
	first     gjson.Result
	textKey   string
	text      strings.Builder
	signature string
}

// addDetails returns the text of the entries.
func (r *chatReply) addDetails(entries gjson.Result) string {
	var all strings.Builder
	for entry := range r.Items(entries) {
		if !entry.IsObject() {
			continue
		}
		var textKey string
		switch entry.Get("type").Str {
		case "reasoning.text":
			textKey = "text"
		case "reasoning.summary":
			textKey = "summary"
		}
		n := len(r.details)
		if n == 0 || r.whole || textKey == "" || r.details[n-1].textKey != textKey ||
			r.details[n-1].signature != "" || r.details[n-1].first.Get("index").Raw != entry.Get("index").Raw {
			r.HoldPart(len(entry.Raw))
			r.details = append(r.details, &detail{first: entry, textKey: textKey})
		}
		d := r.details[len(r.details)-1]
		text := firstOf(entry, "text", "summary")
		r.Hold(len(text))
		d.text.WriteString(text)
		d.signature = entry.Get("signature").Str
		all.WriteString(text)
	}
	return all.String()
}

func firstOf(v gjson.Result, a, b string) string { return cmp.Or(v.Get(a).Str, v.Get(b).Str) }

func (d *detail) join() json.RawMessage {
	if d.textKey == "" {
		return json.RawMessage(d.first.Raw)
	}
	b := wire.Field(nil, `{"`+d.textKey+`":`, d.text.String())
	if d.signature != "" {
		b = wire.Field(b, `,"signature":`, d.signature)
	}
	for key, v := range d.first.ForEach {
		if key.Str != d.textKey && (key.Str != "signature" || d.signature == "") {
			b = append(b, ","+key.Raw+":"+v.Raw...)
		}
	}
	return append(b, '}')
}
