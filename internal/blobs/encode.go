package blobs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/segmentio/asm/base64"

	"github.com/compose/compose/internal/schema"
)

// A Deposit holds attachments and raw JSON while the value that they belong in is
// encoded. Its zero value is empty.
type Deposit struct{ held []held }

type held struct {
	ticket ticket
	data   []byte
	isJSON bool
}

// placeholder returns what stands for h in the encoded value.
func (h held) placeholder() []byte {
	if h.isJSON {
		return fmt.Appendf(nil, `"%s"`, h.ticket.text())
	}
	return h.ticket.text()
}

// size returns how many bytes appendTo adds.
func (h held) size() int {
	if h.isJSON {
		return len(h.data)
	}
	return base64.StdEncoding.EncodedLen(len(h.data))
}

// appendTo appends h as encoding/json would have written it.
func (h held) appendTo(out []byte) []byte {
	if h.isJSON {
		return append(out, h.data...)
	}
	return AppendBase64(out, h.data)
}

// Hold returns what to encode in the place of data.
func (d *Deposit) Hold(data []byte) []byte {
	if len(data) < minLength {
		return data
	}
	t := newTicket()
	d.held = append(d.held, held{ticket: t, data: data})
	return t[:]
}

// HoldJSON returns what to encode in the place of raw, with [schema.Encode].
// What that would change or refuse is left to it.
func (d *Deposit) HoldJSON(raw json.RawMessage) json.RawMessage {
	if len(raw) < minLength || !schema.IsCompact(raw) {
		return raw
	}
	h := held{ticket: newTicket(), data: raw, isJSON: true}
	d.held = append(d.held, h)
	return h.placeholder()
}

// Expand returns JSON with the held values in their places. It must have
// each ticket once, in the order of the calls that made them.
func (d *Deposit) Expand(encoded []byte) []byte {
	if len(d.held) == 0 {
		return encoded
	}
	size := len(encoded)
	for _, h := range d.held {
		size += h.size()
	}
	out := make([]byte, 0, size)
	for _, h := range d.held {
		before, after, _ := bytes.Cut(encoded, h.placeholder())
		encoded = after
		out = append(out, before...)
		out = h.appendTo(out)
	}
	return append(out, encoded...)
}

// AppendBase64 is the standard encoding's AppendEncode, several times as fast.
func AppendBase64(out, data []byte) []byte {
	start := len(out)
	size := base64.StdEncoding.EncodedLen(len(data))
	out = slices.Grow(out, size)[:start+size]
	base64.StdEncoding.Encode(out[start:], data)
	return out
}
