// Package knowledge is the layer type "knowledge": it grounds an agent's answers
// in documents, and checks what the answers cite.
//
// A layer searches files through an index of its own, or any other store
// through a [Retriever]. It does so once for the user's message, or whenever
// the model calls knowledge_search. All the knowledge layers of a spec share
// one search, one tool and one numbering of passages.
package knowledge

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const (
	promptMode = "prompt"
	toolMode   = "tool"
)

// Config is a knowledge layer's config.
type Config struct {
	Paths       []string      `json:"paths,omitempty" oneOrMany:"true" doc:"Files, folders and globs to search. Required unless the retriever slot is bound."`
	Encoding    string        `json:"encoding,omitempty" doc:"The encoding of the text files that are not UTF-8 and declare none, such as gbk or shift_jis."`
	Description string        `json:"description,omitempty" doc:"What the documents are about. In tool mode it tells the model when to search them."`
	Mode        string        `json:"mode,omitempty" default:"prompt" enum:"prompt,tool" doc:"prompt searches once for the user's message; tool lets the model call knowledge_search."`
	TopK        int           `json:"top_k,omitempty" default:"5" min:"1" max:"100" doc:"The most passages from one search. Layers that are searched together give as many in all as the highest of theirs."`
	MinScore    *float64      `json:"min_score,omitempty" doc:"Drops passages that score lower: by the reranker, else by the embedder's cosine, else by the retriever."`
	Scope       spec.Template `json:"scope,omitempty" refs:"inputs,context" doc:"Searches only this subfolder of each of the paths, such as ${context.tenant}."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{
		Name: "knowledge",
		Doc:  "Searches documents for passages that ground the answer, and checks its citations.",
		Slots: []compositor.Slot{
			{Name: "embedder", Doc: "A model that embeds text, to search by meaning as well as by words.", Accepts: reflect.TypeFor[llm.Embedder]()},
			{Name: "reranker", Doc: "A model that puts the best candidates first.", Accepts: reflect.TypeFor[llm.Reranker]()},
			{Name: "retriever", Doc: "A store of the program's own, to search instead of paths.", Accepts: reflect.TypeFor[Retriever]()},
			runcontext.Slot(),
		},
		StateVersion: 1,
		Check:        join,
	}, build)
}

// A layer is one body of documents. It has either files or a retriever.
type layer struct {
	name      string
	config    *Config
	files     *files
	retriever Retriever
	reranker  llm.Reranker
	context   *runcontext.Values

	// Set by join, on one layer for all.
	tools        []*runner.Tool
	instructions runner.Instructions
}

var _ optional.KnowledgeLayer = (*layer)(nil)

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{name: b.Name, config: config, context: runcontext.Of(b)}
	l.retriever, _ = b.Dep("retriever").(Retriever)
	l.reranker, _ = b.Dep("reranker").(llm.Reranker)
	embedder, _ := b.Dep("embedder").(llm.Embedder)

	switch {
	case l.retriever == nil && len(config.Paths) == 0:
		b.Errorf(&config.Paths, "say which files, folders or globs to search")
	case l.retriever == nil:
		l.files = newFiles(b, config, embedder)
	case len(config.Paths) > 0 || embedder != nil:
		b.Errorf(nil, "a layer with a retriever takes neither paths nor an embedder; add another knowledge layer for those")
	}
	if config.Encoding != "" && l.retriever != nil {
		b.Errorf(&config.Encoding, "it applies to the files of paths, and this layer has a retriever")
	}
	if config.MinScore != nil && embedder == nil && l.reranker == nil && l.retriever == nil {
		b.Errorf(&config.MinScore, "it needs an embedder or a reranker; the scores of a search by words have no fixed scale")
	}
	l.checkScope(b)
	return l, nil
}

// join gives a plan's knowledge layers one set of instructions and one tool. It
// runs once all are built, because a constructor sees only its own.
func join(plan *compositor.Plan, c *spec.Checker) {
	layers := layersOf(plan)
	if layers != nil {
		layers[0].instructions = instructions(layers, plan.Spec.Parent() != nil)
	}
	if searchable := inMode(layers, toolMode); searchable != nil {
		searchable[0].tools = []*runner.Tool{newTool(searchable)}
	}
	if runner.HasFlow(plan) {
		for _, l := range inMode(layers, promptMode) {
			c.Warnf(plan.Layer(l.name).At("config"), "a flow never searches this layer; set mode: tool, and call %s in a step", toolName)
		}
	}
}

// Instructions implements [runner.Instructor].
func (l *layer) Instructions(map[string]any) runner.Instructions { return l.instructions }

// Explain implements [compositor.Explainer].
func (l *layer) Explain() compositor.Explanation {
	what := "its retriever"
	if l.files != nil {
		what = strings.Join(l.config.Paths, ", ")
	}
	if l.config.Scope != "" {
		what += " within " + string(l.config.Scope)
	}
	note := fmt.Sprintf("searches %s in %s mode, for up to %d passages", what, l.config.Mode, l.config.TopK)
	return compositor.Explanation{Notes: []string{note}}
}

// Tools implements [runner.Toolset].
func (l *layer) Tools() []*runner.Tool { return l.tools }

// Close releases the index.
func (l *layer) Close() error {
	if l.files == nil {
		return nil
	}
	return l.files.close()
}

// layersOf lists a plan's knowledge layers.
func layersOf(plan *compositor.Plan) []*layer {
	var layers []*layer
	for _, l := range plan.Layers {
		if value, ok := l.Value.(*layer); ok {
			layers = append(layers, value)
		}
	}
	return layers
}

func inMode(layers []*layer, mode string) []*layer {
	var chosen []*layer
	for _, l := range layers {
		if l.config.Mode == mode {
			chosen = append(chosen, l)
		}
	}
	return chosen
}

func names(layers []*layer) []string {
	list := make([]string, len(layers))
	for i, l := range layers {
		list[i] = l.name
	}
	return list
}
