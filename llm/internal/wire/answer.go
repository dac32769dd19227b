package wire

import (
	"cmp"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
)

// An Answer gathers a response, and passes its pieces on as they come.
type Answer struct {
	llm.Response
	// Ended is set at the stream's last event.
	Ended bool
	// Stream may be nil.
	Stream func(llm.Delta)
	// CallsBegun is kept up to date by the decoder, for the limit on calls.
	CallsBegun int

	text, reasoning, refusal strings.Builder

	bounds bounds
	size   int // of all that the answer and its decoder hold
}

// Hold counts n bytes that a decoder keeps, towards the bound on an answer.
func (a *Answer) Hold(n int) { a.size += n }

// HoldPart counts a new call, block or item, of which a decoder keeps n bytes.
func (a *Answer) HoldPart(n int) {
	const bookkeeping = 128
	a.size += n + bookkeeping
}

// checkBounds returns an error once the answer holds more than it may.
func (a *Answer) checkBounds() error {
	switch {
	case a.CallsBegun > maxCalls:
		return tooManyCalls()
	case a.size > a.bounds.content:
		return a.bounds.exceeded()
	}
	return nil
}

// Items yields the items of a list in a reply; any other value but null counts as
// a list of one. It stops once the answer is past its bounds, so that a decoder
// keeps no more of a reply that [Decode] will refuse.
func (a *Answer) Items(list gjson.Result) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		offer := func(_, item gjson.Result) bool { return a.checkBounds() == nil && yield(item) }
		if list.IsArray() {
			list.ForEach(offer)
		} else if list.Type != gjson.Null {
			offer(gjson.Result{}, list)
		}
	}
}

// maxIdentity is the length in bytes of the longest name of a model, or id of an answer.
const maxIdentity = 256

// SetModel notes the model that a reply names, unless an earlier event has named one.
func (a *Answer) SetModel(name gjson.Result) { setIdentity(&a.Model, name.Str) }

// SetID is SetModel for the reply's id.
func (a *Answer) SetID(id gjson.Result) { setIdentity(&a.ID, id.Str) }

func setIdentity(field *string, value string) {
	if *field == "" && len(value) <= maxIdentity {
		*field = strings.Clone(value) // so that it does not pin its event
	}
}

// AddText adds a piece of the visible text.
func (a *Answer) AddText(piece string) {
	piece = a.keep(&a.text, piece)
	if piece != "" && a.Stream != nil {
		a.Stream(llm.Delta{Text: piece})
	}
}

// AddReasoning adds a piece of the reasoning.
func (a *Answer) AddReasoning(piece string) {
	piece = a.keep(&a.reasoning, piece)
	if piece != "" && a.Stream != nil {
		a.Stream(llm.Delta{Reasoning: piece})
	}
}

// AddRefusal adds a piece of a refusal.
func (a *Answer) AddRefusal(piece string) { a.keep(&a.refusal, piece) }

// keep returns b's copy of piece, which does not pin the event that it came in.
func (a *Answer) keep(b *strings.Builder, piece string) string {
	a.Hold(len(piece))
	start := b.Len()
	b.WriteString(strings.ToValidUTF8(piece, "\uFFFD"))
	return b.String()[start:]
}

// AddCall adds a whole call. It takes args over.
func (a *Answer) AddCall(id, name string, args []byte) {
	a.Message.Calls = append(a.Message.Calls, llm.Call{ID: strings.Clone(id), Name: strings.Clone(name), Args: args})
}

// Result returns what has been gathered.
func (a *Answer) Result() *llm.Response {
	r := a.Response
	r.Message.Role = llm.RoleAssistant
	r.Message.Text = a.text.String()
	r.Message.Reasoning = a.reasoning.String()
	r.Refusal = a.refusal.String()
	r.Usage.Requests = 1
	calls := r.Message.Calls
	if len(calls) > 0 {
		// Arguments that never began must not pass for an empty object.
		last := &calls[len(calls)-1]
		if len(last.Args) == 0 && r.Finish == llm.FinishLength {
			last.Malformed = "(cut off by the limit on output)"
		}
		r.Finish = llm.FinishToolCalls
	}
	return &r
}

// SetFinish records the provider's reason for stopping, in any API's words.
// Some reasons are failures.
func (a *Answer) SetFinish(reason string) error {
	if reason == "" {
		return nil
	}
	reason = strings.ToLower(reason)
	switch {
	case containsAny(reason, "error", "malformed", "insufficient", "abort", "cancel"):
		return Broken(strings.Clone(reason), "the provider gave up on the answer: "+reason)
	case containsAny(reason, "length", "max_", "context_window"):
		a.Finish = llm.FinishLength
	case containsAny(reason, "filter", "refusal", "safety", "recitation", "prohibited", "blocklist", "sensitive", "guardrail"):
		a.Finish = llm.FinishContentFilter
	case containsAny(reason, "tool_", "function_call"):
		a.Finish = llm.FinishToolCalls
	default:
		a.Finish = llm.FinishStop
	}
	return nil
}

// SetUsage reads the usage object of either of OpenAI's APIs.
func (a *Answer) SetUsage(usage gjson.Result) {
	if !usage.IsObject() {
		return
	}
	var u llm.Usage
	var total, written int
	for key, v := range usage.ForEach {
		switch key.Str {
		case "prompt_tokens", "input_tokens":
			u.InputTokens = cmp.Or(Count(v), u.InputTokens)
		case "completion_tokens", "output_tokens":
			u.OutputTokens = cmp.Or(Count(v), u.OutputTokens)
		case "total_tokens":
			total = Count(v)
		case "prompt_tokens_details", "input_tokens_details":
			u.CachedInputTokens = cmp.Or(Count(v.Get("cached_tokens")), u.CachedInputTokens)
			written = Count(v.Get("cache_write_tokens"))
		case "prompt_cache_hit_tokens", "cached_tokens":
			u.CachedInputTokens = cmp.Or(Count(v), u.CachedInputTokens)
		case "completion_tokens_details", "output_tokens_details":
			u.ReasoningTokens = cmp.Or(Count(v.Get("reasoning_tokens")), u.ReasoningTokens)
		case "reasoning_tokens":
			u.ReasoningTokens = cmp.Or(Count(v), u.ReasoningTokens)
		case "cost":
			SetCost(&u, v, 0)
		case "cost_in_usd_ticks":
			SetCost(&u, v, -10)
		}
	}
	if u == (llm.Usage{}) {
		return
	}
	a.UncountedTokens = max(0, total-u.InputTokens-u.OutputTokens)
	u.ReasoningTokens = cmp.Or(u.ReasoningTokens, a.UncountedTokens)
	a.Usage = u
	a.CacheWriteTokens = written
}

// Count reads a number of tokens, within bounds that sums cannot overflow.
func Count(v gjson.Result) int { return int(min(max(v.Int(), 0), 1<<30)) }

// SetCost records a reported cost of amount times 10^shift dollars.
func SetCost(u *llm.Usage, amount gjson.Result, shift int32) {
	if amount.IsObject() {
		amount = amount.Get("total_cost")
	}
	text := cmp.Or(amount.Str, amount.Raw)
	if text == "" || len(text) > 40 {
		return
	}
	// A huge exponent would make every later sum huge.
	if cost, err := decimal.NewFromString(text); err == nil && !cost.IsNegative() && cost.Exponent() > -40 && cost.Exponent() < 10 {
		u.Cost = new(cost.Shift(shift))
		u.Currency = "USD"
	}
}

// Arguments returns a call's arguments, which come in a string or bare.
func Arguments(v gjson.Result) string {
	if v.Type == gjson.JSON {
		return v.Raw
	}
	return v.String()
}

// SplitEvent reads a stream's event in one pass. It returns the event's type, the index of the
// part that it is about, and what it carries under one of payloadKeys. It fails if the event
// tells of an error.
func SplitEvent(event gjson.Result, indexKey string, payloadKeys ...string) (kind string, index int64, payload gjson.Result, err error) {
	for key, value := range event.ForEach {
		switch {
		case key.Str == "type":
			kind = value.Str
		case key.Str == indexKey:
			index = value.Int()
		case slices.Contains(payloadKeys, key.Str):
			payload = value
		case key.Str == "error" && HasError(value):
			return "", 0, gjson.Result{}, Failure(http.StatusOK, event.Raw)
		}
	}
	return kind, index, payload, nil
}

// HasError reports whether v, the value of an "error" key, tells of one.
func HasError(v gjson.Result) bool {
	return v.Str != "" || v.IsObject() && (v.Get("message").Str != "" || v.Get("code").String() != "" || v.Get("type").Str != "")
}
