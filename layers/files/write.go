package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const maxEdited = 16 << 20

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (f *instance) write(_ context.Context, in writeArgs) (runner.ToolResult, error) {
	defer f.lock()()
	if err := f.workspace.WriteFile(in.Path, []byte(in.Content)); err != nil {
		return runner.ToolResult{}, err
	}
	return say("Wrote %d bytes to %s.", len(in.Content), in.Path)
}

type editArgs struct {
	Path    string `json:"path"`
	OldText string `json:"old_text" jsonschema:"The exact text, with its indentation and without line numbers."`
	NewText string `json:"new_text"`
}

func (f *instance) edit(_ context.Context, in editArgs) (runner.ToolResult, error) {
	defer f.lock()()
	file, info, err := f.openFile(in.Path)
	if err != nil {
		return runner.ToolResult{}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxEdited))
	if file.Close(); info.Size() > maxEdited {
		err = fmt.Errorf("it is larger than %d MiB", maxEdited>>20)
	}
	var line int
	if err == nil {
		data, line, err = replaceEncoded(data, in.OldText, in.NewText)
	}
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("%s was not changed: %w", in.Path, err)
	}
	if err := f.workspace.WriteFile(in.Path, data); err != nil {
		return runner.ToolResult{}, err
	}
	return say("Changed %s at line %d.", in.Path, line)
}

// openFile opens what must not be a folder.
func (f *instance) openFile(name string) (*os.File, fs.FileInfo, error) {
	file, err := f.workspace.Open(name)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a folder, not a file", name)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// replaceEncoded is replace for a file's bytes, which keep their encoding.
func replaceEncoded(data []byte, old, with string) ([]byte, int, error) {
	saved := text.UTF16(data)
	switch {
	case saved != nil:
	case bytes.IndexByte(data, 0) >= 0:
		return nil, 0, errors.New("it is a binary file")
	case utf8.Valid(data):
		saved = encoding.Nop
	default:
		saved = charmap.Windows1252
	}
	decoded, _ := saved.NewDecoder().Bytes(data) // a failure shows in the way back
	if back, err := saved.NewEncoder().Bytes(decoded); err != nil || !bytes.Equal(back, data) {
		return nil, 0, errors.New("its encoding is unknown, so an edit could damage it")
	}
	changed, line, err := replace(string(decoded), old, with)
	if err != nil {
		return nil, 0, err
	}
	if data, err = saved.NewEncoder().Bytes([]byte(changed)); err != nil {
		return nil, 0, errors.New("it is not Unicode, and new_text has a character that its encoding lacks")
	}
	return data, line, nil
}

// replace changes the one occurrence of old, and returns the line where it was.
// "\n" and "\r\n" match each other; new lines end as those around them do.
func replace(content, old, with string) (changed string, line int, err error) {
	if endsLinesWithCR(content) {
		changed, line, err = replace(strings.ReplaceAll(content, "\r", "\n"), old, with)
		return strings.ReplaceAll(changed, "\n", "\r"), line, err
	}
	feeds := func(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }
	plain := feeds(content)
	old, with = feeds(old), feeds(with)
	at := strings.Index(plain, old)
	switch {
	case old == "":
		return "", 0, errors.New("old_text is empty; to make a file, use file_write")
	case old == with:
		return "", 0, errors.New("old_text and new_text are the same")
	case at < 0:
		return "", 0, fmt.Errorf("old_text is not in it; %s", whyNot(plain, old))
	case strings.Contains(plain[at+1:], old):
		return "", 0, fmt.Errorf("old_text occurs more than once, at the lines %s; add some of the text around the one you mean", linesOf(plain, old))
	}
	from := advance(content, 0, at)
	to := advance(content, from, len(old))
	end := strings.LastIndexByte(content, '\n')
	if next := strings.IndexByte(content[from:], '\n'); next >= 0 {
		end = from + next
	}
	if end > 0 && content[end-1] == '\r' {
		with = strings.ReplaceAll(with, "\n", "\r\n")
	}
	return content[:from] + with + content[to:], 1 + strings.Count(plain[:at], "\n"), nil
}

// advance moves an offset n bytes on, where "\r\n" counts as one.
func advance(content string, offset, n int) int {
	for ; n > 0; n-- {
		if strings.HasPrefix(content[offset:], "\r\n") {
			offset++
		}
		offset++
	}
	return offset
}

func linesOf(content, old string) string {
	var lines []string
	for from := 0; len(lines) < 10; {
		at := strings.Index(content[from:], old)
		if at < 0 {
			return strings.Join(lines, ", ")
		}
		lines, from = append(lines, fmt.Sprint(1+strings.Count(content[:from+at], "\n"))), from+at+1
	}
	return strings.Join(lines, ", ") + ", …"
}

var lineNumber = regexp.MustCompile(`^\s*\d+\t`)

// whyNot looks for what the model may have meant by text that is not there.
func whyNot(content, old string) string {
	if lineNumber.MatchString(old) {
		return "leave out the line numbers that file_read shows"
	}
	have, want := strings.Split(content, "\n"), strings.Split(strings.TrimSpace(old), "\n")
	words := strings.Fields(want[0])
	start := slices.IndexFunc(have, func(line string) bool { return slices.Equal(strings.Fields(line), words) })
	if start < 0 || len(words) == 0 {
		return "read the file again, and copy the text exactly"
	}
	similar := strings.Join(have[start:min(len(have), start+len(want))], "\n")
	return fmt.Sprintf("mind the spaces and tabs too. From line %d on, the file has:\n%s", start+1, text.Head(similar, 2000))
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
