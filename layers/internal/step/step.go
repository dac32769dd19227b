// Package step helps tools to answer a flow's steps. A program reads such a
// result, so it is given whole or not at all.
package step

import (
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/encoding"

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

// Decode is [text.ToUTF8], and so keeps line endings as they are. isText is false for binary data.
func Decode(data []byte, declared encoding.Encoding) (content string, isText bool) {
	data = text.ToUTF8(data, declared)
	if bytes.IndexByte(data, 0) >= 0 {
		return "", false
	}
	return string(data), true
}
