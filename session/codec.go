package session

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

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
	var value any = e.Data
	if result, ok := e.Data.(*runner.Result); ok && last.message != nil {
		lean := *result
		stored := storedResult{Result: &lean}
		if len(lean.Output) > shortText && !lean.Structured && lean.Text() == last.message.Text {
			lean.Output, stored.OutputAt = nil, last.seq
		}
		if len(lean.Reasoning) > shortText && lean.Reasoning == last.message.Reasoning {
			lean.Reasoning, stored.ReasoningAt = "", last.seq
		}
		value = stored
	}
	data, err := schema.Encode(value)
	return Record{Seq: e.Seq, Time: e.Time, Type: e.Type, Path: e.Path, Data: data}, err
}
