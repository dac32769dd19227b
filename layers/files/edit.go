package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const (
	maxEdited = 16 << 20
	maxListed = 10 // of the lines on which old_text occurs
)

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
	file.Close()
	if info.Size() > maxEdited {
		err = fmt.Errorf("it is larger than %d MiB", maxEdited>>20)
	}
	var line int
	if err == nil {
		data, line, err = replaceEncoded(data, in.OldText, in.NewText, f.secrets())
	}
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("%s was not changed: %w", in.Path, err)
	}
	if err := f.workspace.WriteFile(in.Path, data); err != nil {
		return runner.ToolResult{}, err
	}
	return say("Changed %s at line %d.", in.Path, line)
}

// replaceEncoded is replace for a file's bytes, which keep their encoding.
func replaceEncoded(data []byte, old, with string, secrets secret.Set) ([]byte, int, error) {
	saved := encodingOf(data)
	if saved == nil {
		return nil, 0, errors.New("it is a binary file")
	}
	decoded, _ := saved.NewDecoder().Bytes(data) // a failure shows in the way back
	if back, err := saved.NewEncoder().Bytes(decoded); err != nil || !bytes.Equal(back, data) {
		return nil, 0, errors.New("its encoding is unknown, so an edit could damage it")
	}
	changed, line, err := replace(string(decoded), old, with, secrets)
	if err != nil {
		return nil, 0, err
	}
	data, err = saved.NewEncoder().Bytes([]byte(changed))
	if err != nil {
		return nil, 0, errors.New("it is not Unicode, and new_text has a character that its encoding lacks")
	}
	return data, line, nil
}

// encodingOf guesses how a file's text was saved. It returns nil for a binary file.
func encodingOf(data []byte) encoding.Encoding {
	// UTF-16 comes first, since its text has NUL bytes too.
	if wide := text.UTF16(data); wide != nil {
		return wide
	}
	switch {
	case bytes.IndexByte(data, 0) >= 0:
		return nil
	case utf8.Valid(data):
		return encoding.Nop
	}
	return charmap.Windows1252
}

// replace changes the one occurrence of old, and returns the line where it was.
// "\n" and "\r\n" match each other; new lines end as those around them do.
func replace(content, old, with string, secrets secret.Set) (changed string, line int, err error) {
	if endsLinesWithCR(content) {
		changed, line, err = replace(strings.ReplaceAll(content, "\r", "\n"), old, with, secrets)
		return strings.ReplaceAll(changed, "\n", "\r"), line, err
	}
	plain := lineFeeds(content)
	old = lineFeeds(old)
	with = lineFeeds(with)
	if old == "" {
		return "", 0, errors.New("old_text is empty; to make a file, use file_write")
	}
	if old == with {
		return "", 0, errors.New("old_text and new_text are the same")
	}
	found := occurrences(plain, old, secrets)
	if len(found) == 0 {
		return "", 0, fmt.Errorf("old_text is not in it; %s", whyNot(maskLines(plain, secrets), old))
	}
	if len(found) > 1 {
		return "", 0, fmt.Errorf("old_text occurs more than once, at the lines %s; add some of the text around the one you mean", linesOf(plain, found))
	}
	at := found[0]
	from := advance(content, 0, at)
	to := advance(content, from, len(old))
	end := strings.LastIndexByte(content, '\n')
	if next := strings.IndexByte(content[from:], '\n'); next >= 0 {
		end = from + next
	}
	if end > 0 && content[end-1] == '\r' {
		with = strings.ReplaceAll(with, "\n", "\r\n")
	}
	return content[:from] + with + content[to:], lineAt(plain, at), nil
}

func lineFeeds(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

func lineAt(content string, offset int) int { return 1 + strings.Count(content[:offset], "\n") }

// occurrences returns the offsets of old, up to one more than can be listed. It
// looks only between the secrets, so that an edit can neither damage one nor
// confirm a guess at a part of it.
func occurrences(content, old string, secrets secret.Set) []int {
	var found []int
	from := 0
	end := secret.Span{Start: len(content), End: len(content)}
	for _, next := range append(secrets.Spans(content), end) {
		for from < next.Start && len(found) <= maxListed {
			at := strings.Index(content[from:next.Start], old)
			if at < 0 {
				break
			}
			found = append(found, from+at)
			from += at + 1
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
	for _, offset := range offsets {
		lines = append(lines, fmt.Sprint(lineAt(content, offset)))
	}
	if len(lines) > maxListed {
		lines[maxListed] = "…"
	}
	return strings.Join(lines, ", ")
}

var lineNumber = regexp.MustCompile(`^\s*\d+\t`)

// whyNot looks for what the model may have meant by text that is not there. The
// content is masked, as the model has seen it.
func whyNot(content, old string) string {
	if lineNumber.MatchString(old) {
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
