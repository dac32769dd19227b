package eval

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/workspace"
)

// readingTools are those with which a model can read any file of a workspace.
var readingTools = []string{"file_read", "file_grep", "shell_run"}

// filesWithAnswers lists the file of rows, and those into which evaluations copy the rows.
func (e *Evaluation) filesWithAnswers() []string {
	files := []string{e.Batch.Rows}
	for _, dir := range []string{e.Dir, e.Baseline} {
		if dir != "" {
			files = append(files, filepath.Join(dir, resultsFile), filepath.Join(dir, ReportFile), filepath.Join(dir, workFolder, questionsFile))
		}
	}
	return files
}

// checkDataIsHidden refuses a variant that would be shown the expected values, or could go and read them.
func (e *Evaluation) checkDataIsHidden(ctx context.Context, v Variant) error {
	documents, err := documentsOf(ctx, v.Plan)
	if err != nil {
		return err
	}
	hidden := e.filesWithAnswers()
	for _, path := range slices.Concat(v.Plan.Files, documents) {
		if slices.ContainsFunc(hidden, func(other string) bool { return sameFile(path, other) }) {
			return refuse("%s reads %s, which would show its model the expected values; keep that file apart from the spec's own", v.name, path)
		}
	}

	for _, p := range withSubAgents(v.Plan) {
		exposed := firstInWorkspace(p, hidden)
		if exposed == "" {
			continue
		}
		i := slices.IndexFunc(readingTools, func(tool string) bool { return e.Stubs.MayRun(p, tool) })
		if i >= 0 {
			return refuse("%s is in the workspace of %s, whose model could read the expected values with %s; keep --data, --out and --baseline outside that folder",
				exposed, v.name, readingTools[i])
		}
		e.Batch.Warn(fmt.Sprintf("%s is in the workspace of %s, whose commands can read the expected values", exposed, v.name))
	}
	return nil
}

// firstInWorkspace returns the first of some files that can be read in a workspace of a plan, or "".
func firstInWorkspace(plan *compositor.Plan, files []string) string {
	readable := skillFolders(plan)
	for _, l := range plan.Layers {
		if space, ok := l.Value.(*workspace.Layer); ok {
			readable = append(readable, space.ReadablePaths()...)
		}
	}
	for _, file := range files {
		if slices.ContainsFunc(readable, func(folder string) bool { return isWithin(file, folder) }) {
			return file
		}
	}
	return ""
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// isWithin reports whether a path is another, or is under it. It need not exist.
func isWithin(path, other string) bool {
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		path = actual
	}
	path, _ = filepath.Abs(path) // after an error it is empty, and in no folder
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if sameFile(path, other) {
			return true
		}
	}
	return false
}
