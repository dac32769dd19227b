package secret_test

import (
	"encoding/json"
	"html"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/compose/compose/internal/secret"
)

func inJSONString(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

// Each two bits of escapes choose one round of escaping.
func FuzzNoSecretIsLeft(f *testing.F) {
	f.Add(key, "token=", "&a=%2", uint8(0b000010), uint8(9))
	f.Add(`pa"ss\wörd <&> 😀`, `{"a":"\`, `"} [redacted]`, uint8(0b010110), uint8(14))
	f.Add("the first line\nthe second line", "&amp", "the first\r\n line", uint8(0b001101), uint8(3))
	f.Add("%"+strings.Repeat("\x00", 200)+"end", "", "", uint8(0b000010), uint8(9)) // each NUL may also be padding
	escapers := []func(string) string{strings.Clone, inJSONString, url.QueryEscape, html.EscapeString}
	f.Fuzz(func(t *testing.T, value, before, after string, escapes, cut uint8) {
		value = strings.TrimSpace(value)
		set := secret.Set{}.With(value)
		const longest = 500 // a longer secret that repeats itself only makes the fuzzer slow
		if len(set) == 0 || len(value) > longest || !utf8.ValidString(value) {
			return
		}
		written := value
		for round := range 3 {
			written = escapers[escapes>>(2*round)&3](written)
		}
		text := before + written + after

		masked := set.Redact(text)
		for shown := range strings.SplitSeq(masked, secret.Mask) {
			if strings.Contains(shown, written) || strings.Contains(shown, value) {
				t.Errorf("%q became %q", text, masked)
			}
		}
		if again := set.Redact(masked); again != masked {
			t.Errorf("%q was masked again, as %q", masked, again)
		}
		stream := secret.Stream{Set: set}
		at := int(cut) % len(text)
		if streamed := stream.Next(text[:at]) + stream.Next(text[at:]) + stream.Flush(); streamed != masked {
			t.Errorf("%q gives %q whole, and %q when it is cut at %d", text, masked, streamed, at)
		}
	})
}
