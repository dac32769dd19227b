package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/compose/compose/runner"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (f *instance) write(_ context.Context, in writeArgs) (runner.ToolResult, error) {
	defer f.lock()()
	if err := f.checkRewrite(in.Path, in.Content); err != nil {
		return runner.ToolResult{}, err
	}
	if err := f.checkNotebookRewrite(in.Path, in.Content); err != nil {
		return runner.ToolResult{}, err
	}
	note, err := f.save(in.Path, []byte(in.Content))
	if err != nil {
		return runner.ToolResult{}, err
	}
	return say("Wrote %d bytes to %s.%s", len(in.Content), in.Path, note)
}

// save makes or replaces a file. If that parts it from a hard link, it returns a
// sentence for the end of the tool's result.
func (f *instance) save(name string, data []byte) (note string, err error) {
	if file, info, err := f.openFile(name); err == nil {
		file.Close()
		if isHardLinked(info) {
			note = " It had a hard link, whose other name keeps the old text."
		}
	}
	return note, f.workspace.WriteFile(name, data)
}

// openFile opens what must not be a folder.
func (f *instance) openFile(name string) (*os.File, fs.FileInfo, error) {
	file, info, err := f.open(name)
	if err != nil {
		return nil, nil, err
	}
	if info.IsDir() {
		file.Close()
		return nil, nil, fmt.Errorf("%s is a folder, not a file", name)
	}
	return file, info, nil
}

type exportArgs struct {
	Path string `json:"path"`
	Name string `json:"name,omitempty" jsonschema:"What to call it, if not by its own name."`
}

func (f *instance) export(_ context.Context, in exportArgs) (runner.ToolResult, error) {
	file, info, err := f.openFile(in.Path)
	if err != nil {
		return runner.ToolResult{}, err
	}
	defer file.Close()
	if limit := f.layer.maxExport; info.Size() > limit {
		return runner.ToolResult{}, fmt.Errorf("%s was not exported: it has %d bytes, and the limit is %d; shorten, split or compress it", in.Path, info.Size(), limit)
	}
	kept, err := f.workspace.Export(cmp.Or(in.Name, filepath.Base(in.Path)), io.LimitReader(file, info.Size()))
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("%s was not exported: %w", in.Path, err)
	}
	source := in.Path
	if !filepath.IsAbs(source) {
		source = filepath.Join(f.workspace.Dir(), source)
	}
	if other, taken := f.exported.LoadOrStore(kept.Name, source); taken && other != source {
		return runner.ToolResult{}, fmt.Errorf("%s was not exported: another file has been, as %s; give this one another name", in.Path, kept.Name)
	}
	return runner.ToolResult{Content: fmt.Sprintf("The user gets %s (%d bytes).", kept.Name, kept.Size), Files: []runner.File{kept}}, nil
}
