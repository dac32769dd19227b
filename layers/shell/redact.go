package shell

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/compose/compose/internal/secret"
)

const (
	maxLine  = 64 << 10 // a line up to this size is held back until it ends, and masked whole
	maxMatch = 4 << 10  // in a longer line, a match up to this size is still found
)

// A redactor masks secrets and patterns in output, wherever its pieces are cut.
type redactor struct {
	secrets  secret.Stream
	patterns []*regexp.Regexp
	line     []byte // the unfinished one, if there are patterns

	between, out []byte // buffers that are reused, to keep the peak of memory low
}

func newRedactor(secrets []string, patterns []*regexp.Regexp) *redactor {
	return &redactor{secrets: secret.Stream{Set: secrets}, patterns: patterns}
}

// next returns what can be shown of the output so far, valid until the next call.
func (r *redactor) next(p []byte) []byte {
	if len(r.secrets.Set) > 0 {
		r.between = append(r.between[:0], r.secrets.Next(string(p))...)
		p = r.between
	}
	if len(r.patterns) == 0 {
		return p
	}
	r.out = r.out[:0]
	for line := range bytes.Lines(p) {
		cut := 0
		r.line = append(r.line, line...)
		if line[len(line)-1] == '\n' {
			cut = len(r.line)
		} else if len(r.line) > maxLine {
			cut = r.safeCut(len(r.line) - maxMatch)
		}
		if cut > 0 {
			r.out = append(r.out, r.mask(r.line[:cut])...)
			r.line = r.line[:copy(r.line, r.line[cut:])]
		}
	}
	return r.out
}

// safeCut moves a cut in the unfinished line so that it splits no match.
func (r *redactor) safeCut(cut int) int {
	for _, pattern := range r.patterns {
		for _, match := range pattern.FindAllIndex(r.line, -1) {
			if match[0] < cut && cut < match[1] {
				cut = match[0]
				if cut < maxLine/2 { // holding back so long a match could take unbounded memory
					cut = match[1]
				}
			}
		}
	}
	return cut
}

func (r *redactor) mask(line []byte) []byte {
	text := bytes.TrimRight(line, "\r\n")
	ending := line[len(text):]
	changed := false
	for _, pattern := range r.patterns {
		if pattern.Match(text) {
			text = pattern.ReplaceAllLiteral(text, []byte(secret.Mask))
			changed = true
		}
	}
	if !changed {
		return line
	}
	return append(text, ending...)
}

// preview returns the finished words of the unfinished line, so that a prompt
// such as "Name: " shows. They come again with the rest of the line.
func (r *redactor) preview() string {
	masked := r.mask(r.line)
	masked = masked[:bytes.LastIndexAny(masked, " \t")+1]
	return string(masked[max(0, len(masked)-shownBytes/4):])
}

// flush returns what was held back, at the end of the output.
func (r *redactor) flush() []byte {
	rest := r.mask(slices.Concat(r.line, []byte(r.secrets.Flush())))
	r.line = nil
	r.between = nil
	r.out = nil
	return rest
}
