package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/compose/compose/llm"
)

// A Reply is what the server does with one request.
type Reply struct {
	Text      string // streamed a word at a time
	Reasoning string
	Refusal   string
	Calls     []llm.Call // the server makes up the ids that are empty
	Finish    llm.Finish // by default, what fits the above
	Usage     *llm.Usage // by default, the server's own count

	Status     int    // if set, the reply is an error with this HTTP status
	ErrorCode  string // the provider's code for the error
	Error      string // its message
	RetryAfter time.Duration

	Delay time.Duration // before the first byte
	Cut   bool          // drop the connection instead of ending the answer
	Hang  bool          // fall silent instead of ending the answer
}

// Say returns a reply of plain text.
func Say(text string) Reply { return Reply{Text: text} }

// Call returns a reply that calls one tool. The arguments go out as they are,
// valid JSON or not.
func Call(name, args string) Reply { return Reply{}.And(name, args) }

// And returns r with one more call.
func (r Reply) And(name, args string) Reply {
	r.Calls = append(slices.Clip(r.Calls), llm.Call{Name: name, Args: json.RawMessage(args)})
	return r
}

// Fail returns a reply that is an HTTP error.
func Fail(status int, code, message string) Reply {
	return Reply{Status: status, ErrorCode: code, Error: message}
}

// Script returns a function that gives the replies in order, and after the
// last one an error that is not worth a retry.
func Script(replies ...Reply) func(*Request) Reply {
	var given atomic.Int64
	return func(*Request) Reply {
		n := int(given.Add(1))
		if n > len(replies) {
			return Fail(http.StatusBadRequest, "script_ended",
				fmt.Sprintf("llmtest: request %d, but the script has %d replies", n, len(replies)))
		}
		return replies[n-1]
	}
}

func (r Reply) unfinished() bool { return r.Cut || r.Hang }

// complete fills in the defaults.
func (r Reply) complete(req *Request, serial int) Reply {
	size := len(r.Text) + len(r.Reasoning)
	finish := llm.FinishStop
	r.Calls = slices.Clone(r.Calls)
	for i, c := range r.Calls {
		r.Calls[i].ID = cmp.Or(c.ID, fmt.Sprintf("call_%d_%d", serial, i+1))
		size += len(c.Name) + len(c.Args)
		finish = llm.FinishToolCalls
	}
	r.Finish = cmp.Or(r.Finish, finish)
	if r.Usage == nil {
		r.Usage = &llm.Usage{InputTokens: req.Tokens, OutputTokens: tokens(size)}
	}
	return r
}

// words cuts text into the pieces in which it is streamed.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.SplitAfterSeq(text, " ") {
			if word != "" && !yield(word) {
				return
			}
		}
	}
}

// halves cuts arguments in two, so that a client has to join them.
func halves(args json.RawMessage) []string {
	r := []rune(string(args))
	return []string{string(r[:len(r)/2]), string(r[len(r)/2:])}
}
