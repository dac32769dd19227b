package llmtest

import (
	"bytes"
	"fmt"
	"image"
	_ "image/gif" // for image.DecodeConfig, as are the other formats
	_ "image/jpeg"
	_ "image/png"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	_ "golang.org/x/image/webp" // likewise

	"github.com/compose/compose/llm"
)

// A file is an image or a document in a request.
type file struct {
	llm.Attachment
	// message and part are its place in the body.
	message, part int
	// form is the type of the part that carries it, such as "image_url".
	form string
}

// files returns the request's files, in order.
func (x *exchange) files() []file {
	var attachments []llm.Attachment
	for _, m := range x.Messages {
		attachments = append(attachments, m.Attachments...)
	}
	var files []file
	for i, message := range x.body.Get(x.sent("messages", "input")).Array() {
		parts := append(message.Get("content").Array(), message.Get("output").Array()...)
		for j, part := range parts {
			// The files of a tool's result are one level down.
			for _, inner := range append([]gjson.Result{part}, part.Get("content").Array()...) {
				form := inner.Get("type").Str
				if slices.Contains(fileForms, form) && len(files) < len(attachments) {
					files = append(files, file{attachments[len(files)], i, j, form})
				}
			}
		}
	}
	return files
}

var fileForms = []string{"image_url", "file", "document_url", "input_image", "input_file", "image", "document"}

func (f file) sentAsImage() bool { return strings.Contains(f.form, "image") }

// header returns a picture's true media type and its longer side. The type is empty if it cannot be read.
func (f file) header() (mediaType string, side int) {
	config, format, err := image.DecodeConfig(bytes.NewReader(f.Data))
	if err != nil {
		return "", 0
	}
	return "image/" + format, max(config.Width, config.Height)
}

// damaged reports whether a file that is sent as a picture cannot be decoded. A server that was not told which host
// it is takes any bytes, so that a test need not make a real picture.
func (x *exchange) damaged(f file) bool {
	if x.guessed || !f.sentAsImage() {
		return false
	}
	_, _, err := image.Decode(bytes.NewReader(f.Data))
	return err != nil
}

// A subschema is a JSON Schema, or a part of one, and the way to it.
type subschema struct {
	gjson.Result
	path string
}

// subschemas returns a schema and all those within it.
func subschemas(schema gjson.Result, path string) []subschema {
	if !schema.IsObject() {
		return nil
	}
	all := []subschema{{schema, path}}
	for keyword, value := range schema.ForEach {
		switch keyword.Str {
		case "properties", "patternProperties", "$defs", "definitions":
			for name, inner := range value.ForEach {
				all = append(all, subschemas(inner, path+"."+keyword.Str+"."+name.Str)...)
			}
		case "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not":
			for _, inner := range value.Array() {
				all = append(all, subschemas(inner, path+"."+keyword.Str)...)
			}
		}
	}
	return all
}

// toolSchemas returns the subschemas of every tool. The root's path is a format for the tool's index.
func (x *exchange) toolSchemas(root string) []subschema {
	var all []subschema
	for i, tool := range x.Tools {
		all = append(all, subschemas(gjson.ParseBytes(tool.Parameters), fmt.Sprintf(root, i))...)
	}
	return all
}

// open reports whether the schema is of an object that may have properties beyond its own.
func (s subschema) open() bool {
	isObject := slices.ContainsFunc(s.Get("type").Array(), func(t gjson.Result) bool { return t.Str == "object" })
	return isObject && s.Get("additionalProperties").Type != gjson.False
}

// keyword returns the first of the keywords that the schema has, or "".
func (s subschema) keyword(keywords ...string) string {
	for keyword := range s.ForEach {
		if slices.Contains(keywords, keyword.Str) {
			return keyword.Str
		}
	}
	return ""
}

// wantsSchema reports whether a chat request asks for output that fits a schema.
func (x *exchange) wantsSchema() bool { return x.body.Get("response_format.type").Str == "json_schema" }
