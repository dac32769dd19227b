package eval

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// checkDataIsHidden refuses a variant that would be shown the file of rows, or what an
// evaluation has written of it. It warns of one whose tools could go and read the file.
func (e *Evaluation) checkDataIsHidden(ctx context.Context, v Variant) error {
	documents, err := documentsOf(ctx, v.Plan)
	if err != nil {
		return err
	}
	hidden := []string{e.Batch.Rows, filepath.Join(e.Dir, resultsFile), filepath.Join(e.Dir, ReportFile), e.workPath(questionsFile)}
	for _, path := range slices.Concat(v.Plan.Files, documents) {
		if slices.ContainsFunc(hidden, func(other string) bool { return sameFile(path, other) }) {
			return refuse("%s reads %s, which would show its model the expected values; keep that file apart from the spec's own", v.name, path)
		}
	}

	for _, p := range withSubAgents(v.Plan) {
		for _, l := range p.Spec.Layers {
			root := l.Get("root")
			if l.Type != "workspace" || root == "" {
				continue
			}
			if !filepath.IsAbs(root) {
				root = filepath.Join(filepath.Dir(l.At().File), root)
			}
			if isInside(e.Batch.Rows, root) {
				e.Batch.Warn(fmt.Sprintf("%s is in the workspace of %s, where its model can read the expected values", e.Batch.Rows, v.name))
			}
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

func isInside(path, folder string) bool {
	path, _ = filepath.Abs(path) // after an error it is empty, and in no folder
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		if sameFile(path, folder) {
			return true
		}
	}
	return false
}
