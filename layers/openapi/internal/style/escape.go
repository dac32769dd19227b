package style

import (
	"fmt"
	"net/url"
	"strings"
)

// EscapeURL escapes all but the characters that have no meaning anywhere in a URL.
func EscapeURL(text string) string {
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
}

// EscapeCookie escapes only what a cookie cannot hold, since many servers unescape nothing.
func EscapeCookie(text string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || strings.IndexByte(`",;\`, c) >= 0 {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

// EscapeCookieName is [EscapeCookie] for a name, which ends at an equals sign.
func EscapeCookieName(name string) string {
	return strings.ReplaceAll(EscapeCookie(name), "=", "%3D")
}

// Join writes pairs as name=value, with a separator between them.
func Join(pairs []Pair, separator string, escapeName func(string) string) string {
	entries := make([]string, len(pairs))
	for i, pair := range pairs {
		entries[i] = escapeName(pair.Name) + "=" + pair.Value
	}
	return strings.Join(entries, separator)
}
