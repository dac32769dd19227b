// Package blobs reads and writes JSON that holds attachments at the speed of base64.
//
// encoding/json takes each byte of a string through its scanner at least twice,
// and writes into buffers that it doubles as they fill. That costs many times
// what the base64 does. So here it sees only a short ticket in the place of each
// attachment, and the tickets are exchanged afterwards. Large values that are JSON
// already can be written in the same way, which saves copies of them.
package blobs

import "crypto/rand"

// minLength is the length below which a value is not worth a ticket.
const minLength = 1024

// A ticket is random, so that no input can hold one.
type ticket [18]byte

func newTicket() ticket {
	var t ticket
	_, _ = rand.Read(t[:]) // it never fails
	return t
}

// text returns the ticket as it stands in a JSON string.
func (t ticket) text() []byte { return AppendBase64(nil, t[:]) }
