package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"

	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// readStep is file_read for a flow. It gives a text, or that of a document, with no numbers and no pages,
// and an image or a PDF as an attachment.
func (f *instance) readStep(ctx context.Context, in readArgs) (runner.ToolResult, error) {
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
		return f.list(in.Path, &listing{whole: true})
	}

	var source io.Reader = file
	if kindOf(in.Path, file) != doctype.PDF {
		source, err = f.textOf(ctx, in.Path, io.NewSectionReader(file, 0, info.Size()))
		if err != nil {
			return runner.ToolResult{}, err
		}
	}
	c := newContent(f.secrets())
	c.reset(source)
	if !c.binary {
		data, err := c.span(ctx, first, in.EndLine)
		if err != nil {
			return runner.ToolResult{}, fmt.Errorf("%s: %w", in.Path, err)
		}
		content, isText := step.Decode(data, nil)
		if !isText {
			return runner.ToolResult{}, fmt.Errorf("%s holds a NUL byte, so it is not text", in.Path)
		}
		return runner.ToolResult{Content: content}, nil
	}
	attachment := llm.Attachment{Name: filepath.Base(in.Path), MediaType: c.mediaType}
	if !attachment.IsImage() && c.mediaType != "application/pdf" {
		return runner.ToolResult{}, fmt.Errorf("%s (%s) is not text, an image or a PDF", in.Path, c.mediaType)
	}
	attachment.Data, err = step.ReadAll(c, in.Path)
	if err != nil {
		return runner.ToolResult{}, err
	}
	return runner.ToolResult{Attachments: []llm.Attachment{attachment}}, nil
}

// span returns the lines from first to last, whole and with their endings. A last
// of 0 is the end of the file.
func (c *content) span(ctx context.Context, first, last int) ([]byte, error) {
	var data []byte
	reached := 0
	for number := 1; last == 0 || number <= last; {
		piece, err := c.ReadSlice(c.newline)
		if len(piece) > 0 {
			reached = number
		}
		if number >= first {
			data = append(data, piece...)
		}
		if len(data) > step.MaxResult {
			return nil, step.TooLarge("the text")
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if errors.Is(err, bufio.ErrBufferFull) { // the line goes on
			continue
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		number++
	}
	return data, checkReached(first, reached)
}

func (f *instance) globStep(ctx context.Context, in globArgs) (runner.ToolResult, error) {
	return f.listNames(ctx, in, &listing{whole: true})
}

func (f *instance) grepStep(ctx context.Context, in grepArgs) (runner.ToolResult, error) {
	return f.listLines(ctx, in, &listing{whole: true})
}

// addWholeMatches lists the lines of one file that match, uncut. A line that is too
// long to be searched to its end is an error.
func addWholeMatches(ctx context.Context, matches *matchList, c *content, pattern *regexp.Regexp) error {
	var tooLong error
	err := c.lines(func(number int, line []byte) bool {
		if len(line) >= maxLine {
			tooLong = fmt.Errorf("line %d is too long to search, at %d MiB or more; narrow the path or the glob", number, maxLine>>20)
			return false
		}
		if pattern.Match(line) {
			return matches.addMatch(number, string(line))
		}
		return matches.addOther(number, line) && ctx.Err() == nil
	})
	if err := cmp.Or(err, tooLong); err != nil {
		return fmt.Errorf("%s: %w", matches.name, err)
	}
	return nil
}
