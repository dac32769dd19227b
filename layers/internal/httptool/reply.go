package httptool

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/compose/compose/internal/charset"
	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// maxReply is how much of a reply is read for a model.
const maxReply = 4 << 20

// readReply makes a result of the first bytes of a reply's body. Where those are
// not the whole body, they may end in the middle of a secret.
func readReply(resp *http.Response, data []byte, brokeOff bool, secrets secret.Set) runner.ToolResult {
	kind := replyType(resp, data)
	var notice string
	if len(data) > maxReply {
		data = cutBetweenCharacters(data, maxReply)
		notice = fmt.Sprintf("\n[cut: the reply is longer than %d MiB]", maxReply>>20)
	} else if len(data) > 0 && isAttachable(kind, data) {
		return attachReply(kind, data)
	}
	declared := replyEncoding(resp, data)
	content, err := text.DecodeAs(data, declared)
	switch {
	case err != nil && strings.HasPrefix(kind, "text/"):
		content = fmt.Sprintf("[a reply of the type %s, which has NUL bytes; if its encoding is UTF-16, the server must name that as its charset]", kind)
	case err != nil:
		content = fmt.Sprintf("[a reply of the type %s, which is not text]", kind)
	case brokeOff || notice != "":
		content = secrets.RedactStart(strings.TrimSuffix(content, "\uFFFD"))
	}
	if doubt := charset.Doubt(declared, data); doubt != "" {
		notice += "\n[the reply " + doubt + "]"
	}
	return runner.ToolResult{Content: strings.TrimSuffix(content, "\n") + notice}
}

// wholeReply makes a step's result of the body of a successful reply.
func wholeReply(resp *http.Response, data []byte) (runner.ToolResult, error) {
	if len(data) > step.MaxResult {
		return runner.ToolResult{}, fmt.Errorf("the request got HTTP %s, but %w", resp.Status, step.TooLarge("the reply"))
	}
	kind := replyType(resp, data)
	if len(data) > 0 && isAttachable(kind, data) {
		return attachReply(kind, data), nil
	}
	content, isText := step.Decode(data, replyEncoding(resp, data))
	if !isText {
		return runner.ToolResult{}, fmt.Errorf("the request got HTTP %s, but the reply (%s) is not text, an image or a PDF", resp.Status, kind)
	}
	return runner.ToolResult{Content: content}, nil
}

// MediaType returns the type that a Content-Type names, in lower case and without parameters.
func MediaType(contentType string) string {
	kind, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

func replyType(resp *http.Response, data []byte) string {
	return MediaType(cmp.Or(resp.Header.Get("Content-Type"), http.DetectContentType(data)))
}

// replyEncoding returns the encoding that a reply's header or its text declares, or nil.
func replyEncoding(resp *http.Response, data []byte) encoding.Encoding {
	return charset.OfContent(resp.Header.Get("Content-Type"), data)
}

// cutBetweenCharacters returns about limit bytes of a longer text, without part of a UTF-8 character.
func cutBetweenCharacters(data []byte, limit int) []byte {
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(data[end]) {
		end--
	}
	return data[:end]
}

func isAttachable(kind string, data []byte) bool {
	return kind == "application/pdf" || strings.HasPrefix(kind, "image/") || doctype.Of("", data) == doctype.Office
}

func attachReply(kind string, data []byte) runner.ToolResult {
	return runner.ToolResult{Attachments: []llm.Attachment{{Name: "reply", MediaType: kind, Data: data}}}
}
