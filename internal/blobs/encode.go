package blobs

import (
	"bytes"
	"slices"

	"github.com/segmentio/asm/base64"
)

// A Deposit holds attachments while the value that they belong in is encoded.
// Its zero value is empty.
type Deposit struct{ held []held }

type held struct {
	ticket ticket
	data   []byte
}

// Hold returns what to encode in the place of data.
func (d *Deposit) Hold(data []byte) []byte {
	if len(data) < minLength {
		return data
	}
	t := newTicket()
	d.held = append(d.held, held{t, data})
	return t[:]
}

// Expand returns JSON with the held attachments in their places. It must have
// each ticket once, in the order of the calls of Hold.
func (d *Deposit) Expand(encoded []byte) []byte {
	if len(d.held) == 0 {
		return encoded
	}
	size := len(encoded)
	for _, h := range d.held {
		size += base64.StdEncoding.EncodedLen(len(h.data))
	}
	out := make([]byte, 0, size)
	for _, h := range d.held {
		before, after, _ := bytes.Cut(encoded, h.ticket.text())
		encoded = after
		out = append(out, before...)
		out = AppendBase64(out, h.data)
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
