package tools

import (
	"cmp"
	"errors"
	"html"
	"net/http"
	"net/url"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/internal/httptool"
	"github.com/compose/compose/spec"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

// loneRef returns the reference that a value consists of, if it does.
func loneRef(value any) (spec.Ref, bool) {
	template, _ := value.(spec.Template)
	if refs := template.Refs(); len(refs) == 1 && string(template) == refs[0].String() {
		return refs[0], true
	}
	return spec.Ref{}, false
}

var looksLikeJSON = lazy.Regexp(`^\s*(\{\s*"|\[\s*["{$])`)

// checkBody reports a body whose values could not be escaped.
func checkBody(b *compositor.Build, h *HTTP) {
	var kind string
	for name, value := range h.Headers {
		if strings.EqualFold(name, "Content-Type") {
			kind = httptool.MediaType(string(value))
			if len(value.Refs()) > 0 {
				b.Errorf(&h.Headers, "only ${env.…} may stand in the header Content-Type")
			}
		}
	}
	template, isText := h.Body.(spec.Template)
	_, isLone := loneRef(h.Body)
	isJSON := strings.HasSuffix(kind, "json") || kind == "" && looksLikeJSON().MatchString(string(template))
	isStructured := !isText && h.Body != nil
	takesStructure := kind == "" || kind == formType || isJSON
	switch {
	case isText && !isLone && isJSON && len(template.Refs()) > 0:
		b.Errorf(&h.Body, "a value inserted in JSON text could break out of it; write the body as a mapping")
	case isText && strings.HasPrefix(kind, "multipart/"), isStructured && !takesStructure:
		b.Errorf(&h.Body, "this body cannot be sent as %s; a mapping goes as JSON or as %s", kind, formType)
	}
}

// encodeBody returns a request's body, and names its type if the headers do not.
func encodeBody(written any, args map[string]any, header http.Header, lookup func(spec.Ref) any) ([]byte, error) {
	var value any = args
	if written != nil {
		value = spec.Fill(withoutMissing(written, args), lookup)
	}
	_, isLone := loneRef(written)
	_, isText := value.(string)
	fallback := jsonType
	if isText {
		fallback = "text/plain; charset=utf-8"
	}
	header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), fallback))
	kind := httptool.MediaType(header.Get("Content-Type"))
	fields, isObject := value.(map[string]any)
	switch {
	case isText && (!isLone || !strings.HasSuffix(kind, "json")):
		escaped := func(ref spec.Ref) any { return escape(kind, schema.Text(lookup(ref))) }
		return []byte(written.(spec.Template).Expand(escaped)), nil
	case kind != formType:
		return schema.Encode(value)
	case isObject:
		return []byte(encodeForm(fields)), nil
	}
	return nil, errors.New("the body of a form must be an object")
}

func escape(kind, value string) string {
	switch {
	case kind == formType:
		return url.QueryEscape(value)
	case strings.HasSuffix(kind, "xml"), strings.HasSuffix(kind, "html"):
		return html.EscapeString(value)
	}
	return value
}

// withoutMissing drops the keys that stand for an argument that the call lacks.
// To many an API a null would mean "clear this".
func withoutMissing(written any, args map[string]any) any {
	switch written := written.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, value := range written {
			ref, _ := loneRef(value)
			if _, given := args[ref.Name]; ref.Scope != "args" || given || ref.In(args) != nil {
				kept[key] = withoutMissing(value, args)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(written))
		for i, item := range written {
			kept[i] = withoutMissing(item, args)
		}
		return kept
	}
	return written
}
