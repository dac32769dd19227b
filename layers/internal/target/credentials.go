package target

import (
	"regexp"
	"strings"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/secret"
)

// Each pattern's group is a part of a URL where secrets go.
var secretParts = []func() *regexp.Regexp{
	lazy.Regexp(`://([^/?#\s]*@)`),
	lazy.Regexp(`://[^?\s]*(\?[^\s"']*)`),  // the query of a URL in a script
	lazy.Regexp(`^\w+://[^?]*(\?(?s:.*))`), // that of a URL alone, which may have spaces
}

// WithoutCredentials removes the userinfo and the query of each URL in a text,
// and masks the secrets in the rest. It finds both in the whole text, since a
// removal could leave a part of a secret, and a mask could hide where a query starts.
func WithoutCredentials(text string, secrets secret.Set) string {
	const kept, masked, removed = 0, 1, 2
	fates := make([]byte, len(text))
	mark := func(start, end int, fate byte) {
		for i := start; i < end; i++ {
			fates[i] = fate
		}
	}
	for _, span := range secrets.Spans(text) {
		mark(span.Start, span.End, masked)
	}
	for _, pattern := range secretParts {
		for _, match := range pattern().FindAllStringSubmatchIndex(text, -1) {
			mark(match[2], match[3], removed)
		}
	}
	var out strings.Builder
	inMask := false
	for i, fate := range fates {
		switch {
		case fate == kept:
			out.WriteByte(text[i])
			inMask = false
		case fate == masked && !inMask:
			out.WriteString(secret.Mask)
			inMask = true
		}
	}
	return out.String()
}
