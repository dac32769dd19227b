package secret

import (
	"strings"

	"github.com/compose/compose/internal/lazy"
)

// A Stream redacts text that arrives in pieces. What it returns adds up to what
// [Set.Redact] makes of the whole text, wherever the pieces are cut.
type Stream struct {
	Set Set // once the stream is in use, only [Stream.Follow] may change it
	// KeepLines gives each line of a secret a mask of its own, so that the lines
	// after it keep their numbers.
	KeepLines bool

	index   *index
	held    string
	covered int // how many bytes of held lie under a mask that was already returned

	found func(Span) // if set, it is told of each secret in the text that mask gets
}

// A Span is the place of a secret in a text, from Start up to End.
type Span struct{ Start, End int }

// Spans returns the places of the secrets in text, by their starts. They may overlap.
func (s Set) Spans(text string) []Span {
	if len(s) == 0 {
		return nil
	}
	var spans []Span
	stream := Stream{Set: s, found: func(span Span) { spans = append(spans, span) }}
	stream.mask(text, false)
	return spans
}

var lineBreaks = lazy.Regexp(`[\r\n]+`)

// Next returns what can be shown of the text so far. It holds back an ending
// that may turn out to be the start of a secret.
func (s *Stream) Next(piece string) string {
	if len(s.Set) == 0 {
		return piece
	}
	return s.mask(s.held+piece, true)
}

// Flush returns what was held back, at the end of the text.
func (s *Stream) Flush() string {
	if s.held == "" {
		return ""
	}
	return s.mask(s.held, false)
}

// mask tries each place in text at which a secret may start. If more text is to
// come, it stops at the first place that cannot be decided yet and holds the rest.
func (s *Stream) mask(text string, more bool) string {
	if s.index == nil {
		s.index = indexOf(s.Set)
	}
	m := matcher{reader: reader{text: text}, index: s.index}
	var out strings.Builder
	done := s.covered // the text before this is in out, or under a mask
	at := s.index.nextStart(text, 0)
	for at < len(text) {
		if strings.HasPrefix(text[at:], Mask) {
			at = s.index.nextStart(text, at+len(Mask))
			continue
		}
		end := m.longest(at)
		if more && m.reachedEnd {
			break
		}
		if end > at && at >= done {
			out.WriteString(text[done:at])
			out.WriteString(Mask)
		}
		if end > at && s.found != nil {
			s.found(Span{Start: at, End: end})
		}
		if end > max(at, done) && s.KeepLines {
			for _, breaks := range lineBreaks().FindAllString(text[max(at, done):end], -1) {
				out.WriteString(breaks + Mask)
			}
		}
		if end > at {
			done = max(done, end)
		}
		at = s.index.nextStart(text, at+1)
	}
	s.held = text[at:]
	s.covered = max(done-at, 0)
	rest := text[min(done, at):at]
	if out.Len() == 0 {
		return rest
	}
	out.WriteString(rest)
	return out.String()
}
