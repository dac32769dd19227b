// Package openapi is the layer type "openapi": an HTTP tool for each operation of an
// OpenAPI 3 document.
//
// The document is read with the spec, from a file. Only a call contacts the service.
package openapi

import (
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/callscope"
	"github.com/compose/compose/layers/internal/httptool"
	"github.com/compose/compose/layers/openapi/internal/document"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const maxDocumentSize = 64 << 20

// Config is an openapi layer's config.
type Config struct {
	Document string                   `json:"document" required:"true" doc:"The file of an OpenAPI 3.0 or 3.1 document, in JSON or YAML."`
	BaseURL  spec.Template            `json:"base_url,omitempty" refs:"context" secret:"url" doc:"The address that comes before each operation's path. Default: the document's first server."`
	Headers  map[string]spec.Template `json:"headers,omitempty" refs:"context,call,credential" secret:"true" doc:"Sent with each request, in place of any parameter of the same name."`
	Query    map[string]spec.Template `json:"query,omitempty" refs:"context,call,credential" secret:"true" doc:"Added to each request's query, in place of any parameter of the same name."`

	Allow   []string            `json:"allow,omitzero" oneOrMany:"true" doc:"The operations to offer, by their ids without the prefix, or globs of them. Default: all."`
	Prefix  string              `json:"prefix,omitempty" doc:"Put before each tool's name, such as shop_."`
	Fixed   map[string]any      `json:"fixed,omitempty" refs:"inputs,context,call" doc:"Parameters that the model neither sees nor sets, in each operation that has them."`
	Pick    map[string][]string `json:"pick,omitempty" doc:"For an operation's id, the only fields of its JSON reply that are kept, as dotted paths such as items.id."`
	Confirm string              `json:"confirm,omitempty" enum:"writes,all,none" default:"writes" doc:"Which calls wait for an approval. A write is any method but GET, HEAD and OPTIONS."`
	Timeout spec.Duration       `json:"timeout,omitempty" default:"2m" min:"0.001" doc:"The longest that a call may take."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{
		Name: "openapi", Doc: "An HTTP tool for each operation of an OpenAPI document.",
		Slots: []compositor.Slot{
			runcontext.Slot(),
			auth.Slot("The credential that goes where the document's security schemes say, or where ${credential} stands in headers or query."),
		},
		Check: checkRoom,
	}, build)
}

type layer struct {
	callscope.Layer
	clients   *httptool.Clients
	tools     []*runner.Tool
	explained compositor.Explanation
	allowAt   spec.Place
}

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{clients: httptool.NewClients(), allowAt: b.At(&config.Allow)}
	l.Context = runcontext.Of(b)
	m := newMaker(b, config, l)
	if doc := readDocument(b, &config.Document); doc != nil {
		m.addTools(doc)
	}
	return l, nil
}

// readDocument reports why a document cannot be read, and then returns nil.
func readDocument(b *compositor.Build, name *string) *document.Document {
	if strings.Contains(*name, "://") {
		b.Errorf(name, "a document is read from a file and never fetched; save it beside the spec, and name that file")
		return nil
	}
	data, isRead := b.ReadFile(name, maxDocumentSize)
	if !isRead {
		return nil
	}
	doc, err := document.Parse(*name, data)
	if err != nil {
		b.Errorf(name, "%v", err)
		return nil
	}
	for _, unread := range doc.Unread {
		b.Warnf(name, "%v", unread)
	}
	return doc
}

func (l *layer) Tools() []*runner.Tool { return l.tools }

func (l *layer) Explain() compositor.Explanation { return l.explained }

// Close ends the connections that the tools keep between calls.
func (l *layer) Close() error {
	l.clients.Close()
	return nil
}
