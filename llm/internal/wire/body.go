package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/compose/compose/internal/blobs"
)

// A Body is a request in pieces, which are sent one after another. No piece
// is ever written to again: the transport may still be reading after a reply.
type Body struct {
	head   []byte
	groups []piece // shared with later requests, so only to be resliced
	marked []piece // the last groups, if they have cache breakpoints
	Tail   [][]byte
}

// A piece is JSON in which each [FileData] stands for the next of its files. A
// file is encoded as it is sent, so that no copy of it is made or kept.
type piece struct {
	text  []byte
	files [][]byte
}

// Mark puts cache breakpoints where this request ends and where the last one
// did, since Claude looks only 20 blocks back for a hit. It replaces the last n
// bytes of those two groups with marked. The last group is not the assistant's.
func (b *Body) Mark(n int, marked []byte) {
	from := max(0, len(b.groups)-3)
	b.marked = make([]piece, 0, 5) // three groups and two marks
	for i, group := range b.groups[from:] {
		if (len(b.groups)-from-i)%2 == 1 {
			group.text = group.text[:len(group.text)-n]
			b.marked = append(b.marked, group, piece{text: marked})
		} else {
			b.marked = append(b.marked, group)
		}
	}
	b.groups = b.groups[:from]
}

func (b *Body) size() int64 {
	n := len(b.head)
	for _, pieces := range [][]piece{b.groups, b.marked} {
		for _, p := range pieces {
			n += len(p.text)
			for _, data := range p.files {
				n += base64.StdEncoding.EncodedLen(len(data)) - len(FileData)
			}
		}
	}
	for _, text := range b.Tail {
		n += len(text)
	}
	return int64(n)
}

func (b *Body) open() (io.ReadCloser, error) { return &bodyReader{rest: *b}, nil }

// A bodyReader sends rest.head, then file, then current, and then the other
// pieces of rest.
type bodyReader struct {
	rest    Body
	file    []byte
	current piece
	quantum [4]byte // of base64, for a buffer that has no room for it whole
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		switch {
		case len(r.rest.head) > 0:
			copied := copy(p[n:], r.rest.head)
			r.rest.head = r.rest.head[copied:]
			n += copied
		case len(r.file) > 0:
			n += r.encodeFile(p[n:])
		case !r.advance():
			return n, io.EOF
		}
	}
	return n, nil
}

// encodeFile writes as much of the file as fits in p, and returns how many bytes
// that took.
func (r *bodyReader) encodeFile(p []byte) int {
	if len(p) < len(r.quantum) {
		taken := min(len(r.file), 3)
		r.rest.head = base64.StdEncoding.AppendEncode(r.quantum[:0], r.file[:taken])
		r.file = r.file[taken:]
		return 0
	}
	taken := min(len(r.file), len(p)/4*3)
	written := blobs.AppendBase64(p[:0], r.file[:taken])
	r.file = r.file[taken:]
	return len(written)
}

// advance moves on to what is sent next, and reports whether there is any.
func (r *bodyReader) advance() bool {
	rest := &r.rest
	switch {
	case len(r.current.files) > 0:
		rest.head, r.current.text, _ = bytes.Cut(r.current.text, []byte(FileData))
		r.file = r.current.files[0]
		r.current.files = r.current.files[1:]
	case len(r.current.text) > 0:
		rest.head = r.current.text
		r.current.text = nil
	case len(rest.groups) > 0:
		r.current = rest.groups[0]
		rest.groups = rest.groups[1:]
	case len(rest.marked) > 0:
		r.current = rest.marked[0]
		rest.marked = rest.marked[1:]
	case len(rest.Tail) > 0:
		rest.head = rest.Tail[0]
		rest.Tail = rest.Tail[1:]
	default:
		return false
	}
	return true
}

func (*bodyReader) Close() error { return nil }

// fixedKeys opens the request's object with the adapter's keys and the user's.
func (v *Variant) fixedKeys() ([]byte, error) {
	keys := map[string]any{"model": v.Model, "stream": v.Streams()}
	for key, value := range v.api.Fixed {
		if !v.Set[Without(key)] {
			keys[key] = value
		}
	}
	for key, value := range v.ExtraBody {
		if slices.Contains([]string{"messages", "input", "system", "instructions", "tools", "stream"}, key) {
			return nil, fmt.Errorf("extra_body cannot set %q, which the adapter writes", key)
		}
		keys[key] = value
	}
	var b []byte
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		value, err := json.Marshal(keys[key])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		if string(value) != "null" {
			b = appendKey(b, key, string(value))
		}
	}
	b[0] = '{'
	return b, nil
}

// Key appends a top-level key and its JSON value, unless the value is empty or
// the user's extra body has the key.
func (c *Client) Key(b []byte, key, value string) []byte {
	_, taken := c.ExtraBody[key]
	if taken || value == "" {
		return b
	}
	return appendKey(b, key, value)
}

func appendKey(b []byte, key, value string) []byte {
	b = String(append(b, ','), key)
	return append(append(b, ':'), value...)
}
