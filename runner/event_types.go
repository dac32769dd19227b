package runner

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/compose/compose/internal/schema"
)

func (*RunStarted) eventType() EventType       { return "run_started" }
func (*RunRecovered) eventType() EventType     { return "run_recovered" }
func (*ModelStarted) eventType() EventType     { return "model_started" }
func (*TextDelta) eventType() EventType        { return "text_delta" }
func (*ReasoningDelta) eventType() EventType   { return "reasoning_delta" }
func (*ModelRetried) eventType() EventType     { return "model_retried" }
func (*ModelFinished) eventType() EventType    { return "model_finished" }
func (*ToolStarted) eventType() EventType      { return "tool_started" }
func (*ToolProgress) eventType() EventType     { return "tool_progress" }
func (*ToolFinished) eventType() EventType     { return "tool_finished" }
func (*ToolHadNoEffect) eventType() EventType  { return "tool_had_no_effect" }
func (*ToolDeferred) eventType() EventType     { return "tool_deferred" }
func (*Retrieved) eventType() EventType        { return "retrieved" }
func (*Compacted) eventType() EventType        { return "compacted" }
func (*Steered) eventType() EventType          { return "steered" }
func (*LayerChanged) eventType() EventType     { return "layer_changed" }
func (*FlowOutlined) eventType() EventType     { return "flow_outlined" }
func (*StepStarted) eventType() EventType      { return "step_started" }
func (*StepFinished) eventType() EventType     { return "step_finished" }
func (*ToolAnswered) eventType() EventType     { return "tool_answered" }
func (*WaitEnded) eventType() EventType        { return "wait_ended" }
func (*WaitCancelled) eventType() EventType    { return "wait_cancelled" }
func (*WaitExtended) eventType() EventType     { return "wait_extended" }
func (*AllowanceUsed) eventType() EventType    { return "allowance_used" }
func (*ModelPostponed) eventType() EventType   { return "model_postponed" }
func (*Prompted) eventType() EventType         { return "prompted" }
func (*MessageDelivered) eventType() EventType { return "message_delivered" }
func (*MessageDropped) eventType() EventType   { return "message_dropped" }
func (*IdleStarted) eventType() EventType      { return "idle_started" }
func (*IdleEnded) eventType() EventType        { return "idle_ended" }
func (*Warning) eventType() EventType          { return "warning" }
func (r *Result) eventType() EventType         { return EventType("run_" + r.Status) }
func (u *UnknownEvent) eventType() EventType   { return u.Type }

// An UnknownEvent is the data of an event whose type is from a later version. A
// reader passes it on or skips it; only a recovery has to refuse it.
type UnknownEvent struct {
	Type EventType
	Data json.RawMessage
}

// MarshalJSON returns the data as it came.
func (u *UnknownEvent) MarshalJSON() ([]byte, error) { return u.Data.MarshalJSON() }

// blankData returns one empty value for each type of event.
func blankData() []EventData {
	return []EventData{
		&RunStarted{}, &RunRecovered{}, &ModelStarted{}, &TextDelta{}, &ReasoningDelta{}, &ModelRetried{},
		&ModelFinished{}, &ToolStarted{}, &ToolProgress{}, &ToolFinished{}, &ToolDeferred{}, &Retrieved{}, &Compacted{},
		&Steered{}, &LayerChanged{}, &Warning{}, &FlowOutlined{}, &StepStarted{}, &StepFinished{},
		&ToolAnswered{}, &WaitEnded{}, &WaitCancelled{}, &WaitExtended{},
		&AllowanceUsed{}, &Prompted{}, &ModelPostponed{}, &MessageDelivered{}, &MessageDropped{}, &IdleStarted{}, &IdleEnded{},
		&ToolHadNoEffect{},
		&Result{Status: Succeeded}, &Result{Status: Suspended}, &Result{Status: Failed}, &Result{Status: Cancelled},
	}
}

// blanksByType has the structs of [blankData], to be copied.
var blanksByType = sync.OnceValue(func() map[EventType]reflect.Value {
	blanks := map[EventType]reflect.Value{}
	for _, blank := range blankData() {
		blanks[blank.eventType()] = reflect.ValueOf(blank).Elem()
	}
	return blanks
})

// ParseEventData reads the JSON of an event's data. For a type that it does not
// know it returns an [*UnknownEvent].
func ParseEventData(t EventType, data []byte) (EventData, error) {
	if blank, isKnown := blanksByType()[t]; isKnown {
		value := reflect.New(blank.Type())
		value.Elem().Set(blank)
		parsed := value.Interface().(EventData)
		return parsed, schema.Unmarshal(data, parsed)
	}
	if !json.Valid(data) || t == "" {
		return nil, fmt.Errorf("the event of the type %q has no type, or no data in JSON", t)
	}
	return &UnknownEvent{Type: t, Data: slices.Clone(data)}, nil
}

// UnmarshalJSON reads an event, with its data in the struct of its type.
func (e *Event) UnmarshalJSON(data []byte) error {
	type fields Event
	read := struct {
		*fields
		Data json.RawMessage `json:"data"`
	}{fields: (*fields)(e)}
	err := json.Unmarshal(data, &read)
	if err == nil {
		e.Data, err = ParseEventData(e.Type, read.Data)
	}
	return err
}
