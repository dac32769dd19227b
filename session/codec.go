package session

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/compose/compose/internal/blobs"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

func decode(data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(v)
}

func lastRun(s *snapshot.Snapshot) string {
	if len(s.Lineage) == 0 {
		return ""
	}
	return s.Lineage[len(s.Lineage)-1]
}

// encodeHead returns s for the store, with only the messages and the steps that follow
// those that it shares with the stored snapshot. That may be nil.
func encodeHead(s, stored *snapshot.Snapshot) (*Head, error) {
	parts, err := encodeParts(s, stored)
	if err != nil {
		return nil, err
	}
	rest := *s
	rest.Messages = []*llm.Message{}
	if s.Flow != nil {
		rest.Flow = withoutSteps(s.Flow)
		rest.Deferred = []runner.DeferredCall{} // the steps have them
	}
	state, err := schema.Encode(&rest)
	return &Head{Session: s.Session, Revision: s.Revision, LastRun: lastRun(s), State: state, Parts: parts}, err
}

func encodeParts(s, stored *snapshot.Snapshot) ([]Part, error) {
	// The messages do not change while a flow goes on.
	if kept := keptSteps(stored, s); kept > 0 && slices.Equal(stored.Messages, s.Messages) {
		steps, err := encodeSteps(s, kept)
		return []Part{steps}, err
	}
	kept := 0
	for stored != nil && kept < min(len(stored.Messages), len(s.Messages)) && stored.Messages[kept] == s.Messages[kept] {
		kept++
	}
	messages, err := schema.Encode(s.Messages[kept:])
	if err != nil || s.Flow == nil {
		return []Part{{kept, messages}}, err
	}
	steps, err := encodeSteps(s, 0)
	return []Part{{kept, messages}, steps}, err
}

// sameContent reports whether two snapshots differ at most in how their JSON is laid out.
func sameContent(a, b *snapshot.Snapshot) bool {
	if reflect.DeepEqual(a, b) { // the usual case, in which no attachment need be encoded
		return true
	}
	first, errA := schema.Encode(withAllWaiting(a))
	second, errB := schema.Encode(withAllWaiting(b))
	if errA != nil || errB != nil || bytes.Equal(first, second) {
		return errA == nil && errB == nil
	}
	treeA, _ := schema.Decode(first) // they were just encoded
	treeB, _ := schema.Decode(second)
	return schema.Text(treeA) == schema.Text(treeB)
}

// An answer is the model's latest message, and the event that holds it.
type answer struct {
	seq     int
	message *llm.Message
}

// A storedResult may leave to an earlier event the text that it would repeat.
type storedResult struct {
	*runner.Result
	OutputAt    int `json:"output_at,omitempty"`
	ReasoningAt int `json:"reasoning_at,omitempty"`
}

// shortText is the length up to which repeating a text is cheaper than looking it up.
const shortText = 128

func encodeEvent(e runner.Event, last answer) (Record, error) {
	data, err := encodeEventData(e.Data, last)
	return Record{Seq: e.Seq, Time: e.Time, Type: e.Type, Path: e.Path, Data: data}, err
}

func encodeEventData(data runner.EventData, last answer) ([]byte, error) {
	if started, ok := data.(*runner.RunStarted); ok && len(started.Answers.Calls) > 0 {
		lean := *started
		return encodeWithResults(&lean, &lean.Answers)
	}
	if result, ok := data.(*runner.Result); ok && last.message != nil {
		return schema.Encode(withoutRepeats(*result, last))
	}
	return schema.Encode(data)
}

// withoutRepeats returns a result that leaves its long texts to the answer that has them.
func withoutRepeats(result runner.Result, last answer) storedResult {
	stored := storedResult{Result: &result}
	if len(result.Output) > shortText && !result.Structured && schema.EncodesAs(last.message.Text, result.Output) {
		result.Output = nil
		stored.OutputAt = last.seq
	}
	if len(result.Reasoning) > shortText && result.Reasoning == last.message.Reasoning {
		result.Reasoning = ""
		stored.ReasoningAt = last.seq
	}
	return stored
}

// encodeWithResults is [schema.Encode] for a value that has answers in it, whose
// results may be very large. It copies each of them once. Both arguments point into
// a copy of the value, since answers.Calls is replaced.
func encodeWithResults(v any, answers *runner.Answers) ([]byte, error) {
	var deposit blobs.Deposit
	calls := maps.Clone(answers.Calls)
	for _, id := range slices.Sorted(maps.Keys(calls)) { // as the encoder orders them
		if raw, ok := calls[id].(json.RawMessage); ok {
			calls[id] = deposit.HoldJSON(raw)
		}
	}
	answers.Calls = calls
	data, err := schema.Encode(v)
	if err != nil {
		return nil, err
	}
	return deposit.Expand(data), nil
}
