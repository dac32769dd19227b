package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/traceheader"
	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// idempotencyKey names a call's key in its _meta.
const idempotencyKey = "compose/idempotency-key"

// call calls a tool by the name that the server has for it. hasSchema says whether it
// has an outputSchema.
func (s *server) call(ctx context.Context, name string, hasSchema bool, call *runner.Call) (runner.ToolResult, error) {
	progress := startProgress(call.Progress)
	defer progress.stop()
	reply, err := s.send(ctx, func(ctx context.Context, client *sdk.ClientSession) error {
		exchangeOf(ctx).progress = progress
		meta := sdk.Meta{idempotencyKey: call.Key(), "progressToken": progress.token}
		for field, value := range traceheader.From(ctx) { // the protocol reserves these keys
			meta[field] = value
		}
		_, err := client.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: call.Args, Meta: meta})
		return err
	})
	if _, lost := errors.AsType[lostError](err); lost {
		return runner.ToolResult{}, fmt.Errorf("the call got no reply, and %w: %w", runner.ErrOutcomeUnknown, err)
	}
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the call failed: %w", err)
	}
	parsed := gjson.ParseBytes(reply)
	if parsed.Get("isError").Bool() {
		said := cmp.Or(flatten(parsed).Content, "the tool failed and did not say why")
		if call.Step != "" {
			said = step.Excerpt(said, s.access.secrets())
		}
		return runner.ToolResult{}, errors.New(said)
	}
	if call.Step != "" {
		return stepResult(parsed, hasSchema)
	}
	return flatten(parsed), nil
}

// flatten turns the content of a call's result into one text, with its images as
// attachments. Structured content is used only if there is no text.
func flatten(reply gjson.Result) runner.ToolResult {
	var result runner.ToolResult
	var parts []string
	hasText := false
	for _, item := range reply.Get("content").Array() {
		switch kind := item.Get("type").Str; kind {
		case "text":
			if content := item.Get("text").Str; content != "" {
				parts = append(parts, content)
				hasText = true
			}
		case "image":
			image := llm.Attachment{Name: fmt.Sprint("image-", len(result.Attachments)+1), MediaType: item.Get("mimeType").Str}
			data, err := base64.StdEncoding.DecodeString(item.Get("data").Str)
			image.Data = data
			if err != nil || len(data) == 0 || image.MediaType == "" {
				parts = append(parts, "[an image that cannot be read]")
			} else {
				parts = append(parts, "["+image.Name+" is attached]")
				result.Attachments = append(result.Attachments, image)
			}
		case "resource_link":
			parts = append(parts, reference(item))
		case "resource":
			parts = append(parts, reference(item.Get("resource")))
		default:
			parts = append(parts, fmt.Sprintf("[%s content, which cannot be shown]", kind))
		}
	}
	if structured := reply.Get("structuredContent"); !hasText && structured.Type != gjson.Null {
		parts = append(parts, structured.Raw)
	}
	result.Content = strings.Join(parts, "\n")
	return result
}

// reference names a resource. Text that comes with it follows, since the model
// has no other way to read it.
func reference(resource gjson.Result) string {
	out := "[resource " + resource.Get("uri").Str
	for _, key := range []string{"mimeType", "name", "description"} {
		if value := resource.Get(key).Str; value != "" {
			out += "; " + value
		}
	}
	return strings.TrimSuffix(out+"]\n"+resource.Get("text").Str, "\n")
}
