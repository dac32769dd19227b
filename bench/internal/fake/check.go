package fake

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/bench/internal/work"
)

// check returns what is wrong with a request. It reads a run's last request in full.
// In the others it only counts the tool results, since parsing them all would take
// longer than the contenders' own work.
func check(body []byte, script work.Script, turn int) error {
	results := bytes.Count(body, []byte(`"tool_call_id"`))
	switch {
	case turn > script.Turns:
		return errors.New("the run is over")
	case results != turn-1 || len(body) < (results-1)*work.RecordSize:
		return fmt.Errorf("the request has %d results in %d bytes", results, len(body))
	case turn < script.Turns:
		return nil
	case !json.Valid(body):
		return errors.New("the request is not JSON")
	}
	request := gjson.ParseBytes(body)
	if request.Get("model").Str != work.Model || !request.Get("stream").Bool() {
		return errors.New("the request is for another model, or not for a stream")
	}
	var tools []string
	for _, tool := range request.Get("tools.#.function").Array() {
		tools = append(tools, fmt.Sprint(tool.Get("name"), " ", tool.Get("parameters.properties.number.type"), " ", tool.Get("description")))
	}
	slices.Sort(tools)
	if !slices.Equal(tools, []string{"lookup integer " + work.LookupDoc, "ship integer " + work.ShipDoc}) {
		return fmt.Errorf("the request offers the tools %q", tools)
	}
	got := request.Get("messages").Array()
	want := transcript(script)
	if len(got) != len(want) {
		return fmt.Errorf("the request has %d messages instead of %d", len(got), len(want))
	}
	for i, message := range got {
		if read := describe(message); read != want[i] {
			return fmt.Errorf("message %d is %.120q instead of %.120q", i+1, read, want[i])
		}
	}
	return nil
}

// transcript returns the messages of a script's last request, as describe has them.
func transcript(script work.Script) []string {
	messages := []string{"system  " + work.System, "user  " + script.Prompt()}
	for turn := 1; turn < script.Turns; turn++ {
		tool := toolOf(script, turn)
		result := work.Record(turn)
		if tool == "ship" {
			result = work.Shipped
		}
		messages = append(messages, fmt.Sprintf("assistant  %s %s(%d)", callID(turn), tool, turn), "tool "+callID(turn)+" "+result)
	}
	return messages
}

// describe writes a message as one line, which is the same for all the equivalent
// ways to encode that message.
func describe(message gjson.Result) string {
	var b strings.Builder
	content := message.Get("content")
	fmt.Fprintf(&b, "%s %s %s", message.Get("role").Str, message.Get("tool_call_id").Str, content.Str)
	if content.IsArray() {
		for _, part := range content.Array() {
			b.WriteString(part.Get("text").Str)
		}
	}
	for _, call := range message.Get("tool_calls").Array() {
		fmt.Fprintf(&b, "%s %s(%s)", call.Get("id"), call.Get("function.name"), gjson.Get(call.Get("function.arguments").Str, "number"))
	}
	return b.String()
}
