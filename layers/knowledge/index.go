package knowledge

import (
	"context"
	"fmt"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/meter"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// Indexed describes one layer's index after an update.
type Indexed struct {
	Layer    string   `json:"layer"` // a sub-agent's is named as in "researcher/knowledge"
	Files    int      `json:"files"`
	Chunks   int      `json:"chunks"`
	Read     int      `json:"read"`     // files that were new or changed
	Removed  int      `json:"removed"`  // files that are gone
	Embedded int      `json:"embedded"` // chunks that were sent to the embedder
	Warnings []string `json:"warnings"` // each names a file that is missing, wholly or in part
	// PossiblyMisread has a line for each file that is in the index, but may have been misread.
	PossiblyMisread []string `json:"possibly_misread,omitempty"`
	// Usage is that of the calls for embeddings.
	Usage llm.Usage `json:"retrieval_usage,omitzero"`
}

// Index updates the indexes of a plan and of its sub-agents, which each search
// would otherwise do for itself.
func Index(ctx context.Context, plan *compositor.Plan) ([]Indexed, error) {
	all := []Indexed{}
	for _, l := range layersOf(plan) {
		if l.files == nil {
			continue
		}
		metered, used := meter.Start[llm.Usage](ctx)
		_, report, err := l.update(metered)
		if err != nil {
			return nil, redact(plan, fmt.Errorf("layer %q: %w", l.name, err))
		}
		indexed := Indexed{
			Layer:    l.name,
			Files:    report.Files,
			Chunks:   report.Chunks,
			Read:     report.Read,
			Removed:  report.Removed,
			Embedded: report.Embedded,
			Warnings: []string{},
			Usage:    used.Total(),
		}
		for _, warning := range report.Warnings {
			indexed.Warnings = append(indexed.Warnings, warning.Message)
		}
		for _, doubt := range report.Doubts {
			indexed.PossiblyMisread = append(indexed.PossiblyMisread, doubt.Message)
		}
		all = append(all, indexed)
	}
	for owner, tool := range runner.DeclaredTools(plan) {
		if tool.Kind() != runner.KindAgent {
			continue
		}
		inner, err := Index(ctx, tool.Agent)
		if err != nil {
			return nil, err
		}
		for _, indexed := range inner {
			indexed.Layer = owner.Name + "/" + indexed.Layer
			all = append(all, indexed)
		}
	}
	return all, nil
}

// Progress says how far the update of an index is.
type Progress struct {
	Layer string
	// Stage is "reading", counted in bytes, or "embedding", in chunks. It is empty
	// in an update's last report, whether it succeeded or not.
	Stage       string
	Done, Total int
}

type progressKey struct{}

// WithProgress returns a context under which every update of an index, by
// [Index], [Search] or a run, reports to show. Calls may come from several
// goroutines.
func WithProgress(ctx context.Context, show func(Progress)) context.Context {
	return context.WithValue(ctx, progressKey{}, show)
}
