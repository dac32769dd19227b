package csvrows

import (
	"bufio"
	"bytes"
	"unicode"
)

// A requoter rewrites what people write and encoding/csv refuses: a quote inside a cell
// that does not start with one, and space around a quoted cell. That package's own
// LazyQuotes would also let a quote that is left open swallow the rows after it.
type requoter struct {
	lines     *bufio.Reader
	separator []byte
	inQuotes  bool // the last line ended inside a quoted cell
	out       bytes.Buffer
	err       error
}

var quote = []byte(`"`)

func (r *requoter) Read(p []byte) (int, error) {
	for r.out.Len() == 0 {
		if r.err != nil {
			return 0, r.err
		}
		var line []byte
		line, r.err = r.lines.ReadBytes('\n')
		r.writeLine(line)
	}
	return r.out.Read(p)
}

func (r *requoter) writeLine(line []byte) {
	if !bytes.Contains(line, quote) {
		r.out.Write(line)
		return
	}
	rest := bytes.TrimRight(line, "\r\n")
	ending := line[len(rest):]
	for {
		var found bool
		rest, found = bytes.CutPrefix(r.writeCell(rest), r.separator)
		if !found {
			break
		}
		r.out.Write(r.separator)
	}
	r.out.Write(rest) // text after a closing quote, which the reader refuses
	r.out.Write(ending)
}

// writeCell writes the cell that starts or goes on in line, and returns what follows it.
func (r *requoter) writeCell(line []byte) []byte {
	if r.inQuotes {
		return r.writeQuoted(line)
	}
	if inside, isQuoted := bytes.CutPrefix(r.trimSpace(line), quote); isQuoted {
		r.out.Write(quote)
		return r.writeQuoted(inside)
	}
	cell, _, _ := bytes.Cut(line, r.separator)
	r.out.Write(quote)
	r.out.Write(bytes.ReplaceAll(cell, quote, []byte(`""`)))
	r.out.Write(quote)
	return line[len(cell):]
}

// writeQuoted writes the inside of a quoted cell, and its closing quote if the line has that.
func (r *requoter) writeQuoted(line []byte) []byte {
	for {
		text, rest, found := bytes.Cut(line, quote)
		r.out.Write(text)
		r.inQuotes = !found
		if !found {
			return nil
		}
		r.out.Write(quote)
		var isDoubled bool
		line, isDoubled = bytes.CutPrefix(rest, quote)
		if isDoubled {
			r.out.Write(quote)
			continue
		}
		if next := r.trimSpace(rest); len(next) == 0 || bytes.HasPrefix(next, r.separator) {
			return next
		}
		return rest
	}
}

// trimSpace removes the space at the start, but not a tab that separates cells.
func (r *requoter) trimSpace(line []byte) []byte {
	return bytes.TrimLeftFunc(line, func(c rune) bool { return unicode.IsSpace(c) && !bytes.ContainsRune(r.separator, c) })
}
