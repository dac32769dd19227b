package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const (
	maxEdited = 16 << 20
	maxListed = 10 // of the lines on which old_text occurs
)

type editArgs struct {
	Path       string `json:"path"`
	OldText    string `json:"old_text" jsonschema:"The exact text, with its indentation and without line numbers."`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"Replace every occurrence, however many there are."`
}

func (f *instance) edit(_ context.Context, in editArgs) (runner.ToolResult, error) {
	defer f.lock()()
	file, info, err := f.openFile(in.Path)
	if err != nil {
		return runner.ToolResult{}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxEdited))
	file.Close()
	if info.Size() > maxEdited {
		err = fmt.Errorf("it is larger than %d MiB", maxEdited>>20)
	}
	if isHardLinked(info) {
		err = errHardLinked
	}
	var done replaced
	if err == nil {
		data, done, err = f.change(data, in)
	}
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("%s was not changed: %w", in.Path, err)
	}
	if err := f.workspace.WriteFile(in.Path, data); err != nil {
		return runner.ToolResult{}, err
	}
	if done.count > 1 {
		return say("Changed %s in %d places, at the lines %s.", in.Path, done.count, done.lines)
	}
	return say("Changed %s at line %s.", in.Path, done.lines)
}

// A file is never changed in place, since its other names may be outside the workspace.
var errHardLinked = errors.New("it has a hard link, whose other name would keep the old text; if that is meant, replace it with file_write")

var errAbsent = errors.New("old_text is not in it")

// change returns a file's bytes as they are after an edit.
func (f *instance) change(data []byte, in editArgs) ([]byte, replaced, error) {
	changed, done, err := replaceEncoded(data, in, f.secrets())
	if err == nil {
		return changed, done, checkNotebookEdit(in.Path, data, changed)
	}
	isShownAsCells := f.layer.documents != nil && doctype.Of(in.Path, data) == doctype.Notebook && isJSON(data)
	if errors.Is(err, errAbsent) && isShownAsCells {
		err = fmt.Errorf("%w; %s", errAbsent, notebookAdvice)
	}
	return nil, done, err
}

// replaced says what an edit has changed.
type replaced struct {
	count int
	lines string // the first few
}

// replaceEncoded is replace for a file's bytes, which keep their encoding.
func replaceEncoded(data []byte, in editArgs, secrets secret.Set) ([]byte, replaced, error) {
	saved := encodingOf(data)
	if saved == nil {
		return nil, replaced{}, errors.New("it is a binary file, or its encoding is UTF-16 with no byte order mark")
	}
	decoded, _ := saved.NewDecoder().Bytes(data) // a failure shows in the way back
	if back, err := saved.NewEncoder().Bytes(decoded); err != nil || !bytes.Equal(back, data) {
		return nil, replaced{}, errors.New("its encoding is unknown, so an edit could damage it")
	}
	changed, done, err := replace(string(decoded), in, secrets)
	if err != nil {
		return nil, replaced{}, err
	}
	data, err = saved.NewEncoder().Bytes([]byte(changed))
	if err != nil {
		return nil, replaced{}, errors.New("it is not Unicode, and new_text has a character that its encoding lacks")
	}
	return data, done, nil
}

// encodingOf returns the encoding in which a file is edited, or nil for a binary file.
// A UTF-8 text keeps any stray bytes as they are.
func encodingOf(data []byte) encoding.Encoding {
	// UTF-16 comes first, since its text has NUL bytes too.
	if wide := text.UTF16(data); wide != nil {
		return wide
	}
	switch {
	case bytes.IndexByte(data, 0) >= 0:
		return nil
	case utf8.Valid(data), isMostlyUTF8(data):
		return encoding.Nop
	}
	return charmap.Windows1252
}

// isMostlyUTF8 reports whether data has at least as many UTF-8 characters beyond ASCII as
// it has stray bytes. Reading needs no such choice, but new text has to be written in one way.
func isMostlyUTF8(data []byte) bool {
	balance := 0
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if size > 1 {
			balance++
		} else if r == utf8.RuneError {
			balance--
		}
		data = data[size:]
	}
	return balance >= 0
}

// replace changes the one occurrence of the old text, or all of them.
// "\n" and "\r\n" match each other; new lines end as those around them do.
func replace(content string, in editArgs, secrets secret.Set) (changed string, done replaced, err error) {
	if endsLinesWithCR(content) {
		changed, done, err = replace(strings.ReplaceAll(content, "\r", "\n"), in, secrets)
		return strings.ReplaceAll(changed, "\n", "\r"), done, err
	}
	plain := lineFeeds(content)
	old := lineFeeds(in.OldText)
	with := lineFeeds(in.NewText)
	if old == "" {
		return "", done, errors.New("old_text is empty; to make a file, use file_write")
	}
	if old == with {
		return "", done, errors.New("old_text and new_text are the same")
	}
	found := occurrences(plain, old, in.ReplaceAll, secrets)
	if len(found) == 0 {
		return "", done, fmt.Errorf("%w; %s", errAbsent, whyNot(maskLines(plain, secrets), old))
	}
	done = replaced{count: len(found), lines: linesOf(plain, found)}
	if len(found) > 1 && !in.ReplaceAll {
		return "", done, fmt.Errorf("old_text occurs more than once, at the lines %s; add some of the text around the one you mean, or set replace_all", done.lines)
	}
	if growth := int64(len(found)) * int64(len(with)-len(old)); len(found) > 1 && growth > maxEdited {
		return "", done, fmt.Errorf("it would grow by more than %d MiB", maxEdited>>20)
	}
	return splice(content, found, len(old), with), done, nil
}

// splice puts a text in the place of each stretch of a length. The offsets rise, and like
// the length they count "\r\n" as one.
func splice(content string, offsets []int, length int, with string) string {
	var out strings.Builder
	withCRLF := strings.ReplaceAll(with, "\n", "\r\n")
	lastEnd := strings.LastIndexByte(content, '\n')
	lineEnd := -1 // of the line with the stretch, or of the one before if that has no end
	copied := 0   // bytes of the content
	counted := 0  // the same place, as an offset
	for _, offset := range offsets {
		from := advance(content, copied, offset-counted)
		if from > lastEnd {
			lineEnd = lastEnd
		} else if from > lineEnd {
			lineEnd = from + strings.IndexByte(content[from:], '\n')
		}
		out.WriteString(content[copied:from])
		if lineEnd > 0 && content[lineEnd-1] == '\r' {
			out.WriteString(withCRLF)
		} else {
			out.WriteString(with)
		}
		copied = advance(content, from, length)
		counted = offset + length
	}
	out.WriteString(content[copied:])
	return out.String()
}

func lineFeeds(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

func lineAt(content string, offset int) int { return 1 + strings.Count(content[:offset], "\n") }

// occurrences returns the offsets of old: all that do not overlap, or else any, up to one
// more than can be listed. It looks only between the secrets, so that an edit can neither
// damage one nor confirm a guess at a part of it.
func occurrences(content, old string, all bool, secrets secret.Set) []int {
	stride := 1
	if all {
		stride = len(old)
	}
	var found []int
	from := 0
	end := secret.Span{Start: len(content), End: len(content)}
	for _, next := range append(secrets.Spans(content), end) {
		for from < next.Start && (all || len(found) <= maxListed) {
			at := strings.Index(content[from:next.Start], old)
			if at < 0 {
				break
			}
			found = append(found, from+at)
			from += at + stride
		}
		from = max(from, next.End)
	}
	return found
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

func linesOf(content string, offsets []int) string {
	var lines []string
	for _, offset := range offsets[:min(len(offsets), maxListed+1)] {
		lines = append(lines, fmt.Sprint(lineAt(content, offset)))
	}
	if len(lines) > maxListed {
		lines[maxListed] = "…"
	}
	return strings.Join(lines, ", ")
}

var lineNumber = lazy.Regexp(`^\s*\d+\t`)

// whyNot looks for what the model may have meant by text that is not there. The
// content is masked, as the model has seen it.
func whyNot(content, old string) string {
	if lineNumber().MatchString(old) {
		return "leave out the line numbers that file_read shows"
	}
	if strings.Contains(old, secret.Mask) && strings.Contains(content, secret.Mask) {
		return secret.Mask + " stands for a secret, which cannot be edited; change the text before it or after it"
	}
	have := strings.Split(content, "\n")
	want := strings.Split(strings.TrimSpace(old), "\n")
	words := strings.Fields(want[0])
	start := slices.IndexFunc(have, func(line string) bool { return slices.Equal(strings.Fields(line), words) })
	if start < 0 || len(words) == 0 {
		return "read the file again, and copy the text exactly"
	}
	similar := strings.Join(have[start:min(len(have), start+len(want))], "\n")
	return fmt.Sprintf("mind the spaces and tabs too. From line %d on, the file has:\n%s", start+1, text.Head(similar, 2000))
}
