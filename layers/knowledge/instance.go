package knowledge

import (
	"context"
	"strings"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/meter"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// A library is what all the knowledge layers of one run share.
type library struct {
	layers   []*layer
	inputs   map[string]any
	secrets  secret.Set
	subAgent bool
	ledger   ledger
	warned   sync.Map // of messages, each given once a run
}

// An instance is one layer in one run. The first speaks for the whole library.
type instance struct {
	library *library
	name    string
	first   bool
}

// CheckState implements [compositor.StateChecker].
func (l *layer) CheckState(saved compositor.State) error {
	_, err := decodeState(saved)
	return err
}

// Enter implements [compositor.Enterer].
func (l *layer) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	saved, err := decodeState(entry.State)
	if err != nil {
		return nil, err
	}
	if _, err := l.scope(entry.Inputs); err != nil {
		return nil, err
	}
	lib, first := compositor.Shared(entry, func() *library {
		return &library{inputs: entry.Inputs, secrets: entry.Secrets, subAgent: len(entry.Path) > 0}
	})
	lib.layers = append(lib.layers, l)
	lib.ledger.restore(l.name, saved)
	return &instance{library: lib, name: l.name, first: first}, nil
}

// State implements [compositor.Saver].
func (in *instance) State() any { return in.library.ledger.state(in.name) }

// Instructions implements [runner.Instructor].
func (in *instance) Instructions(map[string]any) runner.Instructions {
	if !in.first {
		return runner.Instructions{}
	}
	return instructions(in.library.layers, in.library.subAgent)
}

func instructions(layers []*layer, subAgent bool) runner.Instructions {
	rules := "Base your answer on the passages from the knowledge base, and say so if they do not hold it. "
	if inMode(layers, toolMode) != nil {
		rules = "Search the knowledge base with " + toolName + " before you answer from memory. " + rules
	}
	if subAgent { // its numbers would mean other passages to its caller
		return runner.Instructions{Suffix: rules + "Name the source and lines of each passage that you use."}
	}
	return runner.Instructions{Suffix: rules + "Cite each passage that you use by its number in square brackets, such as [1]."}
}

// Ground implements [runner.Grounder].
func (in *instance) Ground(ctx context.Context, prompt string) (*runner.Retrieved, error) {
	layers := inMode(in.library.layers, promptMode)
	if !in.first || layers == nil {
		return nil, nil
	}
	return in.library.retrieve(ctx, layers, prompt, false)
}

// Report implements [runner.Reporter].
func (in *instance) Report(result *runner.Result) {
	if in.first {
		for _, number := range cited(result.Output) {
			result.Citations = append(result.Citations, in.library.ledger.lookUp(number))
		}
	}
}

// retrieve searches some layers, and numbers what the model will be shown. For a
// flow's step the passages are whole, and their grounding is bare JSON.
func (lib *library) retrieve(ctx context.Context, layers []*layer, query string, forStep bool) (*runner.Retrieved, error) {
	s := search{query: query, inputs: lib.inputs, secrets: lib.secrets, whole: forStep, warn: func(message string) {
		if _, repeated := lib.warned.LoadOrStore(message, true); !repeated {
			runner.Warnf(ctx, "%s", message)
		}
	}}
	metered, used := meter.Start[llm.Usage](ctx)
	hits, err := s.across(metered, layers)
	if err != nil {
		return nil, err
	}
	if !forStep {
		hits = withinBudget(hits)
	}
	passages := make([]runner.Passage, len(hits))
	for i, hit := range hits {
		passages[i] = runner.Passage{Source: hit.Source, Lines: hit.Lines, Page: hit.Page, Place: hit.Place, ID: hit.ID, Score: hit.Score, Text: hit.Text}
		if !lib.subAgent {
			passages[i].Number = lib.ledger.number(hit)
		}
	}
	grounding := present(hits, passages)
	if !forStep {
		grounding = preface + grounding
	}
	return &runner.Retrieved{
		Layer:     strings.Join(names(layers), ", "),
		Query:     shorten(query),
		Passages:  passages,
		Grounding: grounding,
		Usage:     used.Total(),
	}, nil
}
