package document

import (
	"fmt"
	"mime"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/openapi/internal/style"
	"github.com/compose/compose/layers/openapi/internal/tree"
)

// An Encoding is a way to write a request's body.
type Encoding int

// The encodings. Of several that an operation takes, the last here is chosen.
const (
	unsupported Encoding = iota
	Text
	Form
	JSON
)

// A Body is that of a request.
type Body struct {
	Description string
	Required    bool
	Schema      *yamltree.Node // nil takes any value
	ContentType string
	Encoding    Encoding
	// Fields has the styles that the document gives for fields of a form.
	Fields map[string]style.Style
}

// Body returns the operation's body, or nil if it has none.
func (o *Operation) Body() (*Body, error) {
	node, err := o.document.follow(tree.Field(o.node, "requestBody"))
	offered := tree.Entries(node, "content")
	if err != nil || len(offered) == 0 {
		return nil, err
	}
	chosen := offered[0]
	for _, content := range offered {
		isPlainJSON := content.Key == "application/json"
		if isPlainJSON || encodingOf(content.Key) > encodingOf(chosen.Key) {
			chosen = content
		}
	}

	body := &Body{
		Description: tree.Text(node, "description"),
		Required:    tree.IsTrue(node, "required"),
		Schema:      tree.Field(chosen.Value, "schema"),
		ContentType: chosen.Key,
		Encoding:    encodingOf(chosen.Key),
	}
	isFile := tree.Text(body.Schema, "format") == "binary"
	isRange := strings.Contains(chosen.Key, "*")
	switch {
	case body.Encoding == unsupported, isRange && isFile:
		return nil, fmt.Errorf("its body is %q, and only JSON, text and URL-encoded forms can be sent", text.Line(chosen.Key, 80))
	case body.Encoding == Form:
		body.Fields, err = fieldStyles(chosen.Value)
	case isRange && body.Encoding == JSON:
		body.ContentType = "application/json"
	case isRange:
		body.ContentType = "text/plain"
	}
	return body, err
}

func encodingOf(contentType string) Encoding {
	kind := mediaType(contentType)
	switch {
	case isJSON(kind), kind == "*/*", kind == "application/*":
		return JSON
	case kind == "application/x-www-form-urlencoded":
		return Form
	case strings.HasPrefix(kind, "text/") && kind != "text/xml":
		return Text
	}
	return unsupported
}

func fieldStyles(content *yamltree.Node) (map[string]style.Style, error) {
	fields := map[string]style.Style{}
	for _, entry := range tree.Entries(content, "encoding") {
		s, err := styleOf(entry.Value, InQuery)
		if err != nil {
			return nil, fmt.Errorf("the field %q of its form %w", text.Line(entry.Key, 80), err)
		}
		if tree.Field(entry.Value, "style") != nil || tree.Field(entry.Value, "explode") != nil {
			fields[entry.Key] = s
		} else if isJSON(mediaType(tree.Text(entry.Value, "contentType"))) {
			fields[entry.Key] = style.Style{Name: style.Form, JSON: true}
		}
	}
	return fields, nil
}

// mediaType returns a type without its parameters, or "" if it is malformed.
func mediaType(contentType string) string {
	kind, _, err := mime.ParseMediaType(contentType)
	if err != nil {
		return ""
	}
	return kind
}

func isJSON(kind string) bool {
	return strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json")
}
