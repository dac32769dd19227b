package runner

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner/internal/jsonscan"
)

// valueSeparator stands between the values of a JSON text when a screen gets them
// apart. It is no white space, so that a pattern does not match across it.
const valueSeparator = "\n\x1e\n"

// screenDecoded shows a screen a text with the strings of its JSON decoded. A text that
// passes stays as it was written. Only one that the screen changes takes further calls.
func (c *conversation) screenDecoded(ctx context.Context, s screen, written string) (string, error) {
	shown := c.decoded(written)
	passed, err := c.applyScreen(ctx, s, shown)
	switch {
	case err != nil:
		return "", err
	case passed == shown:
		return written, nil
	}

	wasJSON := jsonscan.IsDocument(written)
	if shown == written && (json.Valid([]byte(passed)) || !jsonscan.HoldsDocument(written)) {
		return passed, nil
	}
	if redacted, ok := c.redactValues(ctx, s, written); ok {
		return redacted, nil
	}
	if wasJSON { // its structure is lost, and what is left of it becomes one string
		quoted, _ := schema.Encode(passed) // a string always encodes
		return string(quoted), nil
	}
	return passed, nil
}

// decoded masks again, since a secret may show only once it is decoded.
func (c *conversation) decoded(written string) string {
	plain := jsonscan.Decoded(written)
	if plain == written {
		return written
	}
	return c.run.clean(plain)
}

// redactValues has a screen change the values of a text's JSON, all in one call, and
// puts them back. It reports false unless the whole text then passes unchanged, since
// what the screen objects to may span a key and its value.
func (c *conversation) redactValues(ctx context.Context, s screen, written string) (string, bool) {
	var values []string
	jsonscan.Replace(written, func(value string) string {
		values = append(values, c.run.clean(value))
		return value
	})
	passed, err := c.applyScreen(ctx, s, strings.Join(values, valueSeparator))
	changed := strings.Split(passed, valueSeparator)
	if err != nil || len(changed) != len(values) {
		return "", false
	}
	redacted := jsonscan.Replace(written, func(string) string {
		next := changed[0]
		changed = changed[1:]
		return next
	})

	shown := c.decoded(redacted)
	passed, err = c.applyScreen(ctx, s, shown)
	return redacted, err == nil && passed == shown
}
