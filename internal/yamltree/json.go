package yamltree

import (
	"encoding/json"
	"strings"
)

// FromGo returns the tree of a Go value's JSON form. It has no positions.
func FromGo(v any) (*Node, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return parseJSON("", string(data), AllLevels)
}

// parseJSON reads a document that is known to be valid JSON.
func parseJSON(file, source string, levels int) (*Node, error) {
	check := jsonChecker{jsonScanner: newJSONScanner(file, source)}
	if err := check.value(check.next(), 1); err != nil {
		return nil, err
	}
	s := newJSONScanner(file, source)
	return s.node(s.next(), levels), nil
}

// A jsonScanner splits valid JSON into tokens without allocating, which
// [json.Decoder] does for each of them.
type jsonScanner struct {
	source     string
	start, end int // of the latest token

	counted int // the offset up to which lines and columns are counted
	pos     Pos // of that offset
}

func newJSONScanner(file, source string) jsonScanner {
	return jsonScanner{source: source, pos: Pos{file, 1, 1}}
}

// next returns a bracket, a string with its quotes, a number, true, false or
// null. It passes over commas and colons, and returns "" at the end.
func (s *jsonScanner) next() string {
	s.start = s.end
	for s.start < len(s.source) && isSeparator(s.source[s.start]) {
		s.start++
	}
	if s.start == len(s.source) {
		return ""
	}
	s.end = s.start + 1
	switch s.source[s.start] {
	case '[', ']', '{', '}': // a bracket is a whole token
	case '"':
		for s.source[s.end] != '"' {
			if s.source[s.end] == '\\' {
				s.end++
			}
			s.end++
		}
		s.end++
	default:
		for s.end < len(s.source) && !isSeparator(s.source[s.end]) && !isClosing(s.source[s.end]) {
			s.end++
		}
	}
	return s.source[s.start:s.end]
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }
func isOpening(c byte) bool   { return c == '[' || c == '{' }
func isClosing(c byte) bool   { return c == ']' || c == '}' }

// position returns the place of an offset, which is at or after the one asked for last.
func (s *jsonScanner) position(offset int) Pos {
	if s.pos.File == "" {
		return Pos{}
	}
	for _, c := range s.source[s.counted:offset] {
		s.pos.Column++
		if c == '\n' {
			s.pos.Line++
			s.pos.Column = 1
		}
	}
	s.counted = offset
	return s.pos
}

// node reads the value that starts with the latest token, as a tree of so many levels.
func (s *jsonScanner) node(token string, levels int) *Node {
	n := &Node{Kind: kindOf(token), Pos: s.position(s.start)}
	switch {
	case n.Kind == Scalar:
		n.Plain = token[0] != '"'
		n.Text = unquote(token)
		n.source = &s.source
	case n.Kind != Null && levels <= 1:
		n.unparsed = s.skipToClosing()
	case n.Kind == List:
		for item := s.next(); item != "]"; item = s.next() {
			n.Items = append(n.Items, s.node(item, levels-1))
		}
	case n.Kind == Map:
		for key := s.next(); key != "}"; key = s.next() {
			field := Field{Key: unquote(key), Pos: s.position(s.start)}
			field.Value = s.node(s.next(), levels-1)
			n.Fields = append(n.Fields, field)
		}
		n.indexFields()
	}
	return n
}

func kindOf(token string) Kind {
	switch token {
	case "null":
		return Null
	case "[":
		return List
	case "{":
		return Map
	}
	return Scalar
}

// skipToClosing returns the text of the list or object that the latest token opens.
func (s *jsonScanner) skipToClosing() string {
	start := s.start
	for open := 1; open > 0; {
		first := s.next()[0]
		if isOpening(first) {
			open++
		} else if isClosing(first) {
			open--
		}
	}
	return s.source[start:s.end]
}

// unquote returns the text that a scalar's token stands for.
func unquote(token string) string {
	if token[0] != '"' {
		return token
	}
	if !strings.Contains(token, `\`) {
		return token[1 : len(token)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(token), &text) // the document is valid
	return text
}

// appendCompact writes valid JSON as [Node.AppendJSON] writes a tree: with no
// spaces, and no escapes that a string does not need.
func appendCompact(dst []byte, source string) []byte {
	s := newJSONScanner("", source)
	done := 0
	for token := s.next(); token != ""; token = s.next() {
		dst = append(dst, strings.TrimSpace(source[done:s.start])...) // a comma, a colon or nothing
		if strings.Contains(token, `\u`) || strings.Contains(token, `\/`) {
			dst = appendValue(dst, unquote(token))
		} else {
			dst = append(dst, token...)
		}
		done = s.end
	}
	return dst
}
