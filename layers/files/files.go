// Package files is the layer type "files": tools with which a model reads,
// searches, changes and hands over the files of a workspace. They start no
// process, so they need no sandbox.
package files

import (
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/internal/typedtool"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
)

// Config is a files layer's config.
type Config struct {
	ReadOnly       bool  `json:"read_only,omitempty" doc:"Offer only file_read, file_glob and file_grep."`
	MaxExportBytes int64 `json:"max_export_bytes,omitempty" default:"52428800" min:"1" doc:"The largest file that file_export hands over."`
}

// Type returns the layer type.
func Type() compositor.Type {
	slot := workspace.Slot()
	slot.Required = true
	return compositor.Define(compositor.Type{Name: "files", Doc: "Tools for the files of a workspace.", Slots: []compositor.Slot{slot}}, build)
}

// These tools have gained optional arguments, and a call without those does what it did.
// So they keep their first digests, under which such a call may still be waiting.
const (
	grepDigest = "c750b3d0b6c835459b10d7c0"
	editDigest = "9e37f905f9513a907f854bf4"
)

type layer struct {
	maxExport int64
	tools     []*runner.Tool
	documents compositor.DocumentReader // nil if the program has none

	// The calls of a turn run side by side, and two edits of a file must both hold.
	seed  maphash.Seed
	locks [32]sync.Mutex
}

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{maxExport: config.MaxExportBytes, documents: b.DocumentReader(), seed: maphash.MakeSeed()}
	l.tools = []*runner.Tool{
		typedtool.WithSteps(&runner.Tool{
			Name: "file_read", Idempotent: true, ReadOnly: true,
			Description: "Read a text file with line numbers, see an image, or list a folder. Paths start at the workspace's folder.",
		}, (*instance).read, (*instance).readStep),
		typedtool.WithSteps(&runner.Tool{
			Name: "file_glob", Idempotent: true, ReadOnly: true, Description: "Find files by name. Leaves out what git ignores.",
		}, (*instance).glob, (*instance).globStep),
		typedtool.WithSteps(&runner.Tool{
			Name: "file_grep", Idempotent: true, ReadOnly: true, Description: "Find lines in text files. Leaves out what git ignores.",
			Digest: grepDigest,
		}, (*instance).grep, (*instance).grepStep),
	}
	if !config.ReadOnly {
		l.tools = append(l.tools,
			typedtool.New(&runner.Tool{
				Name: "file_write", Idempotent: true, Description: "Make or replace a file, with the folders above it.",
			}, (*instance).write),
			typedtool.New(&runner.Tool{
				Name: "file_edit", Description: "Replace a piece of text that occurs exactly once in a file, or every occurrence of it.",
				Digest: editDigest,
			}, (*instance).edit),
			typedtool.New(&runner.Tool{
				Name: "file_export", Idempotent: true,
				Description: fmt.Sprintf("Hand a finished file of up to %d bytes to the user, who gets no other file of the workspace.", l.maxExport),
			}, (*instance).export),
		)
	}
	for _, tool := range l.tools {
		tool.Target = target
	}
	return l, nil
}

func target(call *runner.Call) runner.Target {
	return call.Layer.Value.(*instance).workspace.Target()
}

func (l *layer) Tools() []*runner.Tool { return l.tools }
