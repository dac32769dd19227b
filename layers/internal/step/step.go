// Package step helps tools to answer a flow's steps. A program reads such a
// result, so it is given whole or not at all.
package step

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
)

const (
	// MaxResult is the size in bytes past which a step's result is an error.
	MaxResult = 16 << 20
	// maxExcerpt is how much of a tool's own words an error quotes.
	maxExcerpt = 4 << 10
)

// TooLarge returns the error for a result past [MaxResult]. what names it, as in "the reply".
func TooLarge(what string) error {
	return fmt.Errorf("%s is larger than %d MiB, which is the limit for a step's result", what, MaxResult>>20)
}

// Excerpt masks and shortens what a tool said of its failure.
func Excerpt(said string, secrets secret.Set) string {
	return text.Cut(secrets.Redact(said), maxExcerpt)
}

// ReadAll returns all of r, or [TooLarge].
func ReadAll(r io.Reader, what string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxResult+1))
	if len(data) > MaxResult {
		return nil, TooLarge(what)
	}
	return data, err
}

// Decode reads UTF-8, UTF-16 or else Windows-1252. It drops a byte order mark, and
// keeps line endings as they are. isText is false for binary data.
func Decode(data []byte) (content string, isText bool) {
	if wide := text.UTF16(data); wide != nil {
		data, _ = wide.NewDecoder().Bytes(data) // what is invalid is replaced
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if bytes.IndexByte(data, 0) >= 0 {
		return "", false
	}
	if !utf8.Valid(data) {
		data, _ = charmap.Windows1252.NewDecoder().Bytes(data) // every byte has a reading
	}
	return string(data), true
}
