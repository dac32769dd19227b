package blobs

import (
	"bytes"
	"reflect"

	"github.com/segmentio/asm/base64" // as encoding/base64, with vector instructions
)

// key comes before the strings that may be attachments.
var key = []byte(`"data":`)

// Decode returns what decode returns for data. It may call decode twice, so that
// must have no side effect, nor depend on the contents of a []byte that it decodes.
func Decode[T any](data []byte, decode func([]byte) (T, error)) (T, error) {
	short, lifted := lift(data)
	if len(lifted) == 0 {
		return decode(data)
	}
	value, err := decode(short)
	if err == nil {
		lifted.restore(reflect.ValueOf(&value))
	}
	// A ticket that is left over went somewhere else, such as into a call's
	// arguments, or stands for a string that is not base64.
	if err != nil || len(lifted) > 0 {
		return decode(data)
	}
	return value, nil
}

// tickets has the strings that were lifted out, each by the bytes of its ticket.
type tickets map[ticket][]byte

// lift returns data with a ticket in place of each long string that follows the key.
func lift(data []byte) ([]byte, tickets) {
	var short []byte
	lifted := tickets{}
	copied := 0
	for at := 0; ; {
		start, end, found := nextString(data, at)
		if !found {
			break
		}
		at = end
		text := data[start:end]
		if len(text) < minLength || bytes.IndexByte(text, '\\') >= 0 {
			continue
		}
		t := newTicket()
		lifted[t] = text
		short = append(short, data[copied:start]...)
		short = append(short, t.text()...)
		copied = end
	}
	if len(lifted) == 0 {
		return data, nil
	}
	return append(short, data[copied:]...), lifted
}

// nextString finds the next string that follows the key, up to its first quote.
func nextString(data []byte, at int) (start, end int, found bool) {
	rest := data[at:]
	for {
		_, rest, found = bytes.Cut(rest, key)
		if !found {
			return 0, 0, false
		}
		rest, found = bytes.CutPrefix(bytes.TrimLeft(rest, " "), []byte(`"`))
		if found {
			start = len(data) - len(rest)
			length := bytes.IndexByte(rest, '"')
			return start, start + length, length >= 0
		}
	}
}

// restore exchanges the tickets in v, and removes those that it has exchanged.
func (lifted tickets) restore(v reflect.Value) {
	if len(lifted) == 0 {
		return
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		lifted.restore(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanInterface() {
				lifted.restore(v.Field(i))
			}
		}
	case reflect.Map:
		for _, value := range v.Seq2() {
			lifted.restore(value)
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			lifted.exchange(v)
			return
		}
		for i := range v.Len() {
			lifted.restore(v.Index(i))
		}
	}
}

// exchange replaces a slice of bytes that is a ticket.
func (lifted tickets) exchange(v reflect.Value) {
	if v.Len() != len(ticket{}) || !v.CanSet() {
		return
	}
	t := ticket(v.Bytes())
	text, ok := lifted[t]
	if !ok {
		return
	}
	decoded := make([]byte, base64.StdEncoding.DecodedLen(len(text)))
	size, err := base64.StdEncoding.Decode(decoded, text)
	// The decoder skips line breaks, which a JSON string cannot hold.
	if err != nil || base64.StdEncoding.EncodedLen(size) != len(text) {
		return
	}
	v.SetBytes(decoded[:size])
	delete(lifted, t)
}
