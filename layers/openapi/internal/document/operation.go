package document

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/openapi/internal/tree"
)

var methods = []string{
	http.MethodGet, http.MethodHead, http.MethodOptions,
	http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodTrace,
}

// An Operation is one method of one path.
type Operation struct {
	// ID is unique in the document. It is the operationId, unless that is missing or an
	// earlier operation has it.
	ID string
	// TakenID is the operationId if an earlier operation has it.
	TakenID string
	Method  string
	Path    string // as it is written, such as /orders/{id}

	document *Document
	node     *yamltree.Node
	pathItem *yamltree.Node
}

func (d *Document) listOperations() {
	for _, path := range tree.Entries(d.root, "paths") {
		if strings.HasPrefix(path.Key, "x-") {
			continue
		}
		item, err := d.follow(path.Value)
		if err != nil {
			d.Unread = append(d.Unread, fmt.Errorf("the path %q is left out: %w", text.Line(path.Key, 120), err))
			continue
		}
		for _, entry := range item.Fields {
			method := strings.ToUpper(entry.Key)
			if !slices.Contains(methods, method) {
				continue
			}
			d.Operations = append(d.Operations, &Operation{Method: method, Path: path.Key, document: d, node: entry.Value, pathItem: item})
			d.statesSecurity = d.statesSecurity || tree.Field(entry.Value, "security") != nil
		}
	}
}

// nameOperations gives each operation its ID. Those that the document gives come first,
// so that a made one never takes their place.
func (d *Document) nameOperations() {
	uses := map[string]int{}
	for _, o := range d.Operations {
		id := strings.TrimSpace(tree.Text(o.node, "operationId"))
		if uses[id] > 0 {
			o.TakenID = id
		} else if id != "" {
			o.ID = id
			uses[id]++
		}
	}
	for _, o := range d.Operations {
		if o.ID != "" {
			continue
		}
		made := strings.ToLower(o.Method) + "_" + strings.Join(strings.FieldsFunc(o.Path, isSeparator), "_")
		made = strings.TrimSuffix(made, "_")
		o.ID = made
		for uses[o.ID] > 0 {
			uses[made]++
			o.ID = fmt.Sprintf("%s_%d", made, uses[made])
		}
		uses[o.ID]++
	}
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// IsRead reports whether the operation's method is one that changes nothing.
func (o *Operation) IsRead() bool {
	return o.Method == http.MethodGet || o.Method == http.MethodHead || o.Method == http.MethodOptions
}

// String names the operation in a message.
func (o *Operation) String() string {
	return fmt.Sprintf("%q (%s %s)", text.Line(o.ID, 120), o.Method, text.Line(o.Path, 120))
}

// Description returns the summary and the description together.
func (o *Operation) Description() string {
	summary := strings.TrimSpace(tree.Text(o.node, "summary"))
	description := strings.TrimSpace(tree.Text(o.node, "description"))
	if !strings.HasPrefix(description, summary) {
		description = strings.TrimSpace(summary + "\n\n" + description)
	}
	description = cmp.Or(description, tree.Text(o.pathItem, "summary"), o.Method+" "+o.Path)
	if tree.IsTrue(o.node, "deprecated") {
		return "Deprecated. " + description
	}
	return description
}

// Server returns the URL of the operation's first server, with the defaults of its
// variables. It may be relative or empty, and a variable with no default stays in braces.
func (o *Operation) Server() string {
	servers := slices.Concat(tree.Items(o.node, "servers"), tree.Items(o.pathItem, "servers"), tree.Items(o.document.root, "servers"))
	if len(servers) == 0 {
		return ""
	}
	var pairs []string
	for _, variable := range tree.Entries(servers[0], "variables") {
		if value := tree.Field(variable.Value, "default"); value != nil {
			pairs = append(pairs, "{"+variable.Key+"}", value.Text)
		}
	}
	return strings.NewReplacer(pairs...).Replace(strings.TrimSpace(tree.Text(servers[0], "url")))
}

// JSONReply returns the media type in which a successful reply comes as JSON, or "".
func (o *Operation) JSONReply() string {
	for _, status := range tree.Entries(o.node, "responses") {
		if !strings.HasPrefix(status.Key, "2") {
			continue
		}
		response, _ := o.document.follow(status.Value) // a broken one only says nothing
		for _, content := range tree.Entries(response, "content") {
			if kind := mediaType(content.Key); isJSON(kind) && !strings.Contains(kind, "*") {
				return kind
			}
		}
	}
	return ""
}
