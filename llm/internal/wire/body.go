package wire

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
)

// A Body is a request in pieces, which are sent one after another. No piece
// is ever written to again: the transport may still be reading after a reply.
type Body struct {
	head   []byte
	Groups [][]byte // shared with later requests, so only to be resliced
	Tail   [][]byte
}

// Mark puts cache breakpoints where this request ends and where the last one
// did, since Claude looks only 20 blocks back for a hit. It replaces the last n
// bytes of those two groups with marked. The last group is not the assistant's.
func (b *Body) Mark(n int, marked []byte) {
	from := max(0, len(b.Groups)-3)
	for i, group := range b.Groups[from:] {
		if (len(b.Groups)-from-i)%2 == 1 {
			b.Tail = append(b.Tail, group[:len(group)-n], marked)
		} else {
			b.Tail = append(b.Tail, group)
		}
	}
	b.Groups = b.Groups[:from]
}

func (b *Body) size() int64 {
	n := len(b.head)
	for _, pieces := range [][][]byte{b.Groups, b.Tail} {
		for _, piece := range pieces {
			n += len(piece)
		}
	}
	return int64(n)
}

func (b *Body) open() (io.ReadCloser, error) { return &bodyReader{*b}, nil }

// A bodyReader has the piece that it is at in head.
type bodyReader struct{ Body }

func (r *bodyReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		switch {
		case len(r.head) > 0:
			copied := copy(p[n:], r.head)
			n, r.head = n+copied, r.head[copied:]
		case len(r.Groups) > 0:
			r.head, r.Groups = r.Groups[0], r.Groups[1:]
		case len(r.Tail) > 0:
			r.head, r.Tail = r.Tail[0], r.Tail[1:]
		default:
			return n, io.EOF
		}
	}
	return n, nil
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
