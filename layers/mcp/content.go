package mcp

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/charset"
	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// A flattener turns the content of a call's result into one text and its attachments.
type flattener struct {
	parts       []string
	hasText     bool
	attachments []llm.Attachment
	standIns    map[string]string // what to say in place of each file's base64
}

// flatten makes a result for a model. Structured content is used only if there is no text.
func flatten(reply gjson.Result) runner.ToolResult {
	f := &flattener{standIns: map[string]string{}}
	for _, item := range reply.Get("content").Array() {
		f.add(item)
	}
	if structured := reply.Get("structuredContent"); !f.hasText && structured.Type != gjson.Null {
		f.parts = append(f.parts, structured.Raw)
	}
	return runner.ToolResult{Content: f.withoutCopies(strings.Join(f.parts, "\n")), Attachments: f.attachments}
}

func (f *flattener) add(item gjson.Result) {
	switch kind := item.Get("type").Str; kind {
	case "text":
		if content := item.Get("text").Str; content != "" {
			f.parts = append(f.parts, content)
			f.hasText = true
		}
	case "image":
		image, err := attachment(item.Get("mimeType").Str, item.Get("data").Str)
		if err != nil || item.Get("mimeType").Str == "" {
			f.parts = append(f.parts, "[an image that cannot be read]")
		} else {
			f.attach("image", image, item.Get("data").Str)
		}
	case "resource_link":
		f.parts = append(f.parts, reference(item))
	case "resource":
		f.addResource(item.Get("resource"))
	default:
		f.standIns[item.Get("data").Str] = "[left out]"
		f.parts = append(f.parts, fmt.Sprintf("[%s content, which cannot be shown]", kind))
	}
}

// addResource names a resource. What comes with it follows, since the model has no
// other way to read that.
func (f *flattener) addResource(resource gjson.Result) {
	f.parts = append(f.parts, reference(resource))
	if content := resource.Get("text").Str; content != "" {
		f.parts = append(f.parts, strings.TrimSuffix(content, "\n"))
	}
	blob := resource.Get("blob").Str
	if blob == "" {
		return
	}
	contentType := resource.Get("mimeType").Str
	mediaType, _, _ := mime.ParseMediaType(contentType) // empty if it is none
	file, err := attachment(mediaType, blob)
	if err != nil {
		f.parts = append(f.parts, "[its content cannot be read]")
		return
	}
	if !file.IsImage() && !file.IsPDF() {
		file.MediaType = http.DetectContentType(file.Data) // many servers label every blob as binary
	}
	if file.IsImage() || file.IsPDF() || doctype.Of("", file.Data) == doctype.Office {
		f.attach("file", file, blob)
		return
	}
	f.standIns[blob] = "[left out]"
	content, err := text.DecodeAs(file.Data, charset.OfContent(contentType, file.Data))
	if err != nil {
		content = fmt.Sprintf("[%d bytes of binary content, which cannot be shown]", len(file.Data))
	}
	f.parts = append(f.parts, strings.TrimSuffix(content, "\n"))
}

func (f *flattener) attach(kind string, file llm.Attachment, encoded string) {
	file.Name = fmt.Sprint(kind, "-", len(f.attachments)+1)
	f.attachments = append(f.attachments, file)
	f.standIns[encoded] = "[" + file.Name + "]"
	f.parts = append(f.parts, "["+file.Name+" is attached]")
}

// base64Run also finds base64 inside JSON that escapes its slashes.
var base64Run = lazy.Regexp(`(?:[A-Za-z0-9+/]|\\/){32,}=*`)

// withoutCopies takes the files' base64 out of a text. Servers often repeat all their
// content as structured content, and that again as text.
func (f *flattener) withoutCopies(content string) string {
	if len(f.standIns) == 0 {
		return content
	}
	return base64Run().ReplaceAllStringFunc(content, func(run string) string {
		return cmp.Or(f.standIns[strings.ReplaceAll(run, `\/`, "/")], run)
	})
}

func reference(resource gjson.Result) string {
	out := "[resource " + resource.Get("uri").Str
	for _, key := range []string{"mimeType", "name", "description"} {
		if value := resource.Get(key).Str; value != "" {
			out += "; " + value
		}
	}
	return out + "]"
}
