package knowledge

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/charset"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/layers/knowledge/internal/index"
	"github.com/compose/compose/llm"
)

// maxFileWarnings bounds what one search says of unreadable files.
const maxFileWarnings = 10

// files is a layer's own index, which opens on first use.
type files struct {
	options index.Options
	cache   string // XDG_CACHE_HOME, if it is set

	mu    sync.Mutex
	index *index.Index
}

func newFiles(b *compositor.Build, config *Config, embedder llm.Embedder) *files {
	f := &files{
		options: index.Options{Base: b.Path("."), Paths: config.Paths, Encoding: config.Encoding, Embedder: embedder},
		cache:   b.Getenv("XDG_CACHE_HOME"),
	}
	if _, err := charset.Lookup(config.Encoding); err != nil {
		b.Errorf(&config.Encoding, "%v", err)
	}
	if embedder != nil {
		f.options.Model = fmt.Sprintf("%T", embedder)
		if model, ok := embedder.(optional.NamedEmbedder); ok {
			f.options.Model = model.Info().Provider + "/" + model.Info().Name
		}
		if model, ok := embedder.(optional.BatchEmbedder); ok {
			f.options.BatchSize = model.BatchSize()
		}
	}
	for i, path := range config.Paths {
		if path == "" {
			b.Errorf(&config.Paths[i], `a path is empty; write "." for the spec's own folder`)
		} else if err := index.Check(b.Path(path)); err != nil {
			b.Errorf(&config.Paths[i], "%v", err)
		}
	}
	return f
}

func (f *files) open(ctx context.Context) (_ *index.Index, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.index != nil {
		return f.index, nil
	}
	options := f.options
	cache := f.cache
	if cache == "" {
		cache, err = os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("there is no folder for the index; set XDG_CACHE_HOME: %w", err)
		}
	}
	options.Dir = filepath.Join(cache, "compose", "index")
	f.index, err = index.Open(ctx, options)
	return f.index, err
}

func (f *files) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.index == nil {
		return nil
	}
	return f.index.Close()
}

// Documents lists the files that the layer would search now. It opens none of them.
func (l *layer) Documents(ctx context.Context) ([]string, error) {
	if l.files == nil {
		return nil, nil
	}
	return index.List(ctx, l.files.options)
}

// update brings a layer's index into line with its files.
func (l *layer) update(ctx context.Context) (*index.Index, index.Report, error) {
	x, err := l.files.open(ctx)
	if err != nil {
		return nil, index.Report{}, err
	}
	show, _ := ctx.Value(progressKey{}).(func(Progress))
	shown := false
	report, err := x.Update(ctx, func(stage string, done, total int) {
		if show != nil {
			shown = true
			show(Progress{l.name, stage, done, total})
		}
	})
	if shown {
		show(Progress{Layer: l.name})
	}
	return x, report, err
}

// searchFiles searches the files as they are now.
func (l *layer) searchFiles(ctx context.Context, query Query, warn func(string)) ([]Hit, error) {
	x, report, err := l.update(ctx)
	if err != nil {
		return nil, err
	}
	warnOfFiles(report.Warnings, query.Scope, "not indexed: ", warn)
	warnOfFiles(report.Doubts, query.Scope, "perhaps misread: ", warn)

	q := index.Query{Text: query.Text, Scope: query.Scope, Limit: query.Limit}
	if l.reranker == nil {
		q.MinSimilarity = l.config.MinScore
	}
	found, err := x.Search(ctx, q)
	hits := make([]Hit, len(found))
	for i, f := range found {
		hits[i] = Hit{
			Source: f.Source, Lines: f.Lines, Page: f.Page, Place: f.Place, ID: f.Record, Heading: f.Heading,
			Score: f.Score, Similarity: f.Similarity, Text: f.Text,
		}
	}
	return hits, err
}

// warnOfFiles passes on the first warnings about the files in a scope, each after the prefix.
func warnOfFiles(warnings []index.Warning, scope, prefix string, warn func(string)) {
	count := 0
	for _, warning := range warnings {
		if warning.In(scope) { // a tenant is not told of another's files
			count++
			if count <= maxFileWarnings {
				warn(prefix + warning.Message)
			}
		}
	}
	if count > maxFileWarnings {
		warn(fmt.Sprintf("%s%d more files, which `compose index` lists", prefix, count-maxFileWarnings))
	}
}
