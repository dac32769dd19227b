package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

const maxImage = 3_750_000 // 5 MB in base64, the most that every provider takes

type readArgs struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line,omitempty" jsonschema:"The first line to read, counting from 1."`
	EndLine   int    `json:"end_line,omitempty" jsonschema:"The last line to read."`
}

func (in readArgs) firstLine() (int, error) {
	first := cmp.Or(in.StartLine, 1)
	if first < 1 || in.EndLine != 0 && in.EndLine < first {
		return 0, fmt.Errorf("there are no lines from %d to %d; lines count from 1", first, in.EndLine)
	}
	return first, nil
}

// checkReached returns an error if a file that is not empty ends before a line.
func checkReached(line, reached int) error {
	if reached > 0 && reached < line {
		return fmt.Errorf("there is no line %d; the file ends with line %d", line, reached)
	}
	return nil
}

// open opens a file or a folder.
func (f *instance) open(name string) (*os.File, fs.FileInfo, error) {
	file, err := f.workspace.Open(name)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func (f *instance) read(ctx context.Context, in readArgs) (runner.ToolResult, error) {
	first, err := in.firstLine()
	if err != nil {
		return runner.ToolResult{}, err
	}
	file, info, err := f.open(in.Path)
	if err != nil {
		return runner.ToolResult{}, err
	}
	defer file.Close()
	if info.IsDir() {
		return f.list(in.Path, new(listing))
	}
	saved := io.NewSectionReader(file, 0, info.Size())
	source, err := f.textOf(ctx, in.Path, saved)
	if err != nil {
		return runner.ToolResult{}, err
	}
	c := newContent(f.secrets())
	c.reset(source)
	image := llm.Attachment{Name: filepath.Base(in.Path), MediaType: c.mediaType}
	switch {
	case !c.binary:
		result, err := readLines(ctx, c, first, in.EndLine)
		if err == nil && source != saved && kindOf(in.Path, file) == doctype.Notebook {
			result.Content += "\n" + notebookNote
		}
		return result, err
	case c.mediaType == "application/octet-stream":
		return say("%s is a binary file (%s, %d bytes), or its encoding is UTF-16 with no byte order mark, so it cannot be shown as text.", in.Path, c.mediaType, info.Size())
	case !image.IsImage():
		return say("%s is a binary file (%s, %d bytes), which cannot be shown as text.", in.Path, c.mediaType, info.Size())
	case info.Size() > maxImage:
		return runner.ToolResult{}, fmt.Errorf("%s is an image of %d bytes, and at most %d can be shown; scale it down", in.Path, info.Size(), maxImage)
	default:
		image.Data, err = io.ReadAll(io.LimitReader(c, maxImage))
		return runner.ToolResult{Content: fmt.Sprintf("%s is an image (%s).", in.Path, c.mediaType), Attachments: []llm.Attachment{image}}, err
	}
}

func readLines(ctx context.Context, c *content, first, last int) (runner.ToolResult, error) {
	var out listing
	var reached int
	err := c.lines(func(number int, line []byte) bool {
		reached = number
		if number < first {
			// Skipping to a late line takes long, so now and then see whether the call has ended.
			return number%1024 != 0 || ctx.Err() == nil
		}
		return out.add(fmt.Sprintf("%d\t%s", number, show(line, 0, budget-100))) && number != last
	})
	err = cmp.Or(err, ctx.Err(), checkReached(first, reached))
	if err != nil {
		return runner.ToolResult{}, err
	}
	return out.result("(the file is empty)", fmt.Sprintf("there is more; go on with start_line %d", reached))
}

func (f *instance) list(folder string, out *listing) (runner.ToolResult, error) {
	top := true
	err := f.workspace.Walk(folder, func(name string, info fs.FileInfo, _ opener) error {
		if top {
			top = false
			return nil
		}
		name = path.Base(name)
		if info.IsDir() {
			name += "/"
		}
		if !out.add(name) {
			return fs.SkipAll
		}
		return fs.SkipDir
	})
	if err != nil {
		return runner.ToolResult{}, err
	}
	return out.result("(the folder is empty)", "there are more; use file_glob")
}
