package tracing

import (
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/compose/compose/runner"
)

func callAttributes(id, name string) []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String("gen_ai.tool.name", name), attribute.String("gen_ai.tool.call.id", id)}
}

// flag returns an attribute that is left out unless it is true.
func flag(key string, isSet bool) []attribute.KeyValue {
	if !isSet {
		return nil
	}
	return []attribute.KeyValue{attribute.Bool(key, true)}
}

// waitAttributes describes a call that begins to wait.
func waitAttributes(data *runner.ToolDeferred) []attribute.KeyValue {
	attributes := append(callAttributes(data.ID, data.Name), attribute.String("compose.kind", string(data.Kind)))
	if !data.WakeAt.IsZero() {
		attributes = append(attributes, attribute.String("compose.wake_at", data.WakeAt.Format(time.RFC3339)))
	}
	return append(attributes, flag("compose.background", data.Background)...)
}

// resumedAttributes says how the wait has ended after which a tool is called again. It
// returns nothing for nil.
func resumedAttributes(how *runner.Resumption) []attribute.KeyValue {
	if how == nil {
		return nil
	}
	return append(flag("compose.timed_out", how.TimedOut), attribute.String("compose.resumed", string(how.Kind)))
}

// waitDetails describes the events of waits and messages. It leaves out all that people
// or tools may have written: answers, signals and their names, states and reasons.
func waitDetails(data runner.EventData) []attribute.KeyValue {
	switch data := data.(type) {
	case *runner.ToolAnswered:
		attributes := callAttributes(data.ID, data.Name)
		if data.Approval != nil {
			attributes = append(attributes, attribute.Bool("compose.approved", data.Approval.Approved))
		}
		return attributes
	case *runner.WaitEnded:
		return append(callAttributes(data.ID, data.Name), resumedAttributes(&data.Resumption)...)
	case *runner.WaitCancelled:
		return callAttributes(data.ID, data.Name)
	case *runner.WaitExtended:
		return callAttributes(data.ID, data.Name)
	case *runner.MessageDelivered:
		return messageAttributes(data)
	case *runner.MessageDropped:
		return messageAttributes(&data.MessageDelivered)
	}
	return nil
}

func messageAttributes(data *runner.MessageDelivered) []attribute.KeyValue {
	attributes := []attribute.KeyValue{
		attribute.Int("compose.message_id", data.MessageID),
		attribute.String("compose.kind", string(data.Kind)),
	}
	if data.CallID != "" {
		attributes = append(attributes, attribute.String("gen_ai.tool.call.id", data.CallID))
	}
	return attributes
}
