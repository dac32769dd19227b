package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/runner"
)

const (
	maxLine = 1 << 20  // bytes of a line that are looked at
	budget  = 18 << 10 // of one result, below the default of max_result_chars
)

// A content is a file of any size, read as a stream. Text comes with its secrets masked.
type content struct {
	*bufio.Reader
	secrets   secret.Set
	mediaType string
	binary    bool
	newline   byte
}

func newContent(secrets secret.Set) *content {
	return &content{Reader: bufio.NewReaderSize(nil, maxLine), secrets: secrets}
}

// reset starts on a file. Text in UTF-16 is read as UTF-8.
func (c *content) reset(file io.Reader) {
	head := make([]byte, 8<<10)
	n, _ := io.ReadFull(file, head) // an error comes again with the next read
	head = head[:n]
	file = io.MultiReader(bytes.NewReader(head), file)
	c.mediaType, _, _ = strings.Cut(http.DetectContentType(head), ";")
	if encoding := text.UTF16(head); encoding != nil {
		file = encoding.NewDecoder().Reader(file)
		c.binary = false
	} else {
		c.binary = bytes.IndexByte(head, 0) >= 0 || c.mediaType == "application/pdf" || !utf8.Valid(head) && !strings.HasPrefix(c.mediaType, "text/")
	}
	c.newline = '\n'
	if endsLinesWithCR(string(head)) {
		c.newline = '\r'
	}
	if !c.binary {
		file = masked(file, c.newline, c.secrets)
	}
	c.Reset(file)
	if mark, _ := c.Peek(3); string(mark) == "\ufeff" {
		_, _ = c.Discard(3) // they are in the buffer
	}
}

func endsLinesWithCR(s string) bool { return !strings.Contains(s, "\n") && strings.Count(s, "\r") > 1 }

// lines calls visit with each line, without its ending, until that returns
// false. Of a very long line it gives the start. A byte that is not UTF-8 is read as
// Windows-1252.
func (c *content) lines(visit func(number int, line []byte) bool) error {
	for number := 1; ; number++ {
		line, err := c.ReadSlice(c.newline)
		if len(line) < maxLine && !utf8.Valid(line) {
			line = []byte(c.secrets.Redact(string(text.Repair(line)))) // a secret beyond ASCII shows only now
		}
		if len(line) > 0 && !visit(number, bytes.TrimRight(line, "\r\n")) {
			return nil
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = c.ReadSlice(c.newline)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// show returns a line for the model, from an offset and up to limit bytes.
func show(line []byte, from, limit int) string {
	to := min(len(line), from+limit)
	for i := 0; i < utf8.UTFMax && from > 0 && !utf8.RuneStart(line[from]); i++ {
		from--
	}
	for i := 0; i < utf8.UTFMax && to < len(line) && !utf8.RuneStart(line[to]); i++ {
		to++
	}
	shown := string(line[from:to])
	if from > 0 {
		shown = "[…] " + shown
	}
	if to < len(line) {
		shown += " [… the line goes on]"
	}
	return shown
}

// A listing gathers the lines of a result, as far as they fit.
type listing struct {
	strings.Builder
	whole bool // it is a step's result, which has all its lines and no notes, or is an error
	full  bool
}

func (l *listing) add(line string) bool {
	if l.whole && l.Len()+len(line) > step.MaxResult {
		l.full = true
	}
	// A model always gets the first line, however long it is.
	if !l.whole && l.Len() > 0 && l.Len()+len(line) >= budget {
		l.full = true
	}
	if l.full {
		return false
	}
	l.WriteString(line)
	l.WriteByte('\n')
	return true
}

// result returns the lines. A model is told none if there are none, and more if
// some did not fit.
func (l *listing) result(none, more string) (runner.ToolResult, error) {
	switch {
	case l.whole && l.full:
		return runner.ToolResult{}, step.TooLarge("the list")
	case l.full:
		return say("%s[%s]", l.String(), more)
	case l.Len() == 0 && !l.whole:
		return say("%s", none)
	}
	return say("%s", strings.TrimSuffix(l.String(), "\n"))
}
