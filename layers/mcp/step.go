package mcp

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// returnsOf makes a tool's Returns of its outputSchema. A schema that cannot be
// used still says that the results are JSON.
func returnsOf(given gjson.Result) json.RawMessage {
	if !given.IsObject() {
		return nil
	}
	returns := pretty.Ugly([]byte(given.Raw))
	if _, err := schema.CompileForeign(returns); err != nil {
		return json.RawMessage(`{}`)
	}
	return returns
}

// stepResult is [flatten] for a flow, which gets no notes. If the tool has an
// outputSchema, structured content comes before text. Binary content is attached.
func stepResult(reply gjson.Result, hasSchema bool) (runner.ToolResult, error) {
	var result runner.ToolResult
	var parts []string
	for _, item := range reply.Get("content").Array() {
		kind := item.Get("type").Str
		data := item.Get("data")
		if kind == "resource" {
			item = item.Get("resource")
			data = item.Get("blob")
		}
		switch {
		case data.Exists():
			file, err := attachment(item.Get("mimeType").Str, data.Str)
			if err != nil {
				return runner.ToolResult{}, fmt.Errorf("the call succeeded, but its %s content cannot be read: %w", kind, err)
			}
			file.Name = fmt.Sprint(kind, "-", len(result.Attachments)+1)
			result.Attachments = append(result.Attachments, file)
		case kind == "text", kind == "resource":
			parts = append(parts, item.Get("text").Str)
		case kind == "resource_link":
			parts = append(parts, item.Get("uri").Str)
		default:
			return runner.ToolResult{}, fmt.Errorf("the call succeeded, but its result has content of the unknown type %q", kind)
		}
	}
	result.Content = strings.Join(parts, "\n")
	structured := reply.Get("structuredContent")
	if structured.Type != gjson.Null && (hasSchema || result.Content == "") {
		result.Content = structured.Raw
	}
	return result, nil
}

func attachment(mediaType, encoded string) (llm.Attachment, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) == 0 {
		return llm.Attachment{}, errors.New("its data is empty, or not in base64")
	}
	if mediaType == "" {
		mediaType = "application/octet-stream"
	}
	return llm.Attachment{MediaType: mediaType, Data: data}, nil
}
