package otlp

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// A message is one of OTLP's, to be written as protobuf or as JSON.
type message []field

type field struct {
	number int
	name   string
	// value is a string, a bool, an int (an enum), an int64, a float64, a
	// time.Time, a []byte (an id), a message or a []message.
	value any
}

// request returns the ExportTraceServiceRequest for spans of one resource and scope.
func request(spans []sdk.ReadOnlySpan) message {
	if len(spans) == 0 {
		return nil
	}
	scope := spans[0].InstrumentationScope()
	return message{{1, "resourceSpans", []message{{
		{1, "resource", message{{1, "attributes", each(spans[0].Resource().Attributes(), keyValue)}}},
		{2, "scopeSpans", []message{{
			{1, "scope", message{{1, "name", scope.Name}}},
			{2, "spans", each(spans, span)},
			{3, "schemaUrl", scope.SchemaURL},
		}}},
	}}}}
}

func span(s sdk.ReadOnlySpan) message {
	traceID, id := s.SpanContext().TraceID(), s.SpanContext().SpanID()
	m := message{
		{1, "traceId", traceID[:]},
		{2, "spanId", id[:]},
		{3, "traceState", s.SpanContext().TraceState().String()},
		{5, "name", s.Name()},
		{6, "kind", int(s.SpanKind())},
		{7, "startTimeUnixNano", s.StartTime()},
		{8, "endTimeUnixNano", s.EndTime()},
		{9, "attributes", each(s.Attributes(), keyValue)},
		{11, "events", each(s.Events(), event)},
		{12, "droppedEventsCount", s.DroppedEvents()},
	}
	if parent := s.Parent().SpanID(); parent.IsValid() {
		m = append(m, field{4, "parentSpanId", parent[:]})
	}
	if s.Status().Code == codes.Error {
		const statusError = 2
		m = append(m, field{15, "status", message{{2, "message", s.Status().Description}, {3, "code", statusError}}})
	}
	return m
}

func event(e sdk.Event) message {
	return message{{1, "timeUnixNano", e.Time}, {2, "name", e.Name}, {3, "attributes", each(e.Attributes, keyValue)}}
}

func keyValue(kv attribute.KeyValue) message {
	return message{{1, "key", string(kv.Key)}, {2, "value", anyValue(kv.Value)}}
}

func anyValue(v attribute.Value) message {
	switch v.Type() {
	case attribute.BOOL:
		return message{{2, "boolValue", v.AsBool()}}
	case attribute.INT64:
		return message{{3, "intValue", v.AsInt64()}}
	case attribute.FLOAT64:
		return message{{4, "doubleValue", v.AsFloat64()}}
	case attribute.STRINGSLICE:
		return message{{5, "arrayValue", message{{1, "values", each(v.AsStringSlice(), stringValue)}}}}
	}
	return stringValue(v.AsString())
}

func stringValue(s string) message { return message{{1, "stringValue", s}} }

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Protobuf's wire types.
const (
	varint = iota
	fixed64
	delimited
)

func (m message) protobuf() (b []byte) {
	for _, f := range m {
		b = appendField(b, f.number, f.value)
	}
	return b
}

func appendField(b []byte, number int, value any) []byte {
	tag := func(wireType int) []byte { return binary.AppendUvarint(b, uint64(number<<3|wireType)) }
	switch v := value.(type) {
	case bool:
		if v {
			return append(tag(varint), 1)
		}
		return append(tag(varint), 0)
	case int:
		return binary.AppendUvarint(tag(varint), uint64(v))
	case int64:
		return binary.AppendUvarint(tag(varint), uint64(v))
	case float64:
		return binary.LittleEndian.AppendUint64(tag(fixed64), math.Float64bits(v))
	case time.Time:
		return binary.LittleEndian.AppendUint64(tag(fixed64), uint64(v.UnixNano()))
	case []byte:
		return append(binary.AppendUvarint(tag(delimited), uint64(len(v))), v...)
	case string: // a receiver refuses the whole batch for one invalid byte
		return appendField(b, number, []byte(strings.ToValidUTF8(v, "\uFFFD")))
	case message:
		return appendField(b, number, v.protobuf())
	case []message:
		for _, item := range v {
			b = appendField(b, number, item)
		}
	}
	return b
}

// object returns m in OTLP's JSON form: ids in hex, and 64-bit numbers as text.
func (m message) object() map[string]any {
	object := make(map[string]any, len(m))
	for _, f := range m {
		switch v := f.value.(type) {
		case int64:
			object[f.name] = strconv.FormatInt(v, 10)
		case time.Time:
			object[f.name] = strconv.FormatInt(v.UnixNano(), 10)
		case []byte:
			object[f.name] = hex.EncodeToString(v)
		case message:
			object[f.name] = v.object()
		case []message:
			object[f.name] = each(v, message.object)
		default:
			object[f.name] = v
		}
	}
	return object
}
