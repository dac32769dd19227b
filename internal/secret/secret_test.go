package secret_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/secret"
)

const key = "q7Xw2LmP9vRt4Zc8/Hn3Bd6Ks+1Yf5Gj0UaE8oVi"

// pem returns a key file with so many lines between its first and its last.
func pem(lines int) []string {
	random := rand.NewChaCha8([32]byte{})
	file := []string{"-----BEGIN PRIVATE KEY-----"}
	for range lines {
		raw := make([]byte, 48)
		_, _ = random.Read(raw) // it never fails
		file = append(file, base64.StdEncoding.EncodeToString(raw))
	}
	return append(file, "-----END PRIVATE KEY-----")
}

func expectMasked(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.ReplaceAll(want, "█", secret.Mask), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestASecretIsMaskedHoweverItIsEchoed(t *testing.T) {
	set := secret.Set{}.With("1234567", "12345678\n", "12345678-longer", "678-overlap", `a "<b>" c/d`, "pass/word+1", `100%41\n&amp;`, "clé-🔑-secrète")
	for name, test := range map[string]struct{ given, want string }{
		"plain":                      {"1234567 12345678 12345678-longer", "1234567 █ █"},
		"overlapping":                {"12345678-overlap.", "█."},
		"side by side":               {"1234567812345678", "██"},
		"JSON":                       {`a \"<b>\" c/d, a \"\u003cb\u003E\" c\/d`, "█, █"},
		"JSON in JSON":               {`pass\\\/word\\u002B1 pass\\/word+1`, "█ █"},
		"a URL":                      {"a+%22%3Cb%3E%22+c%2Fd a%20%22%3cb%3E%22%20c%2fd", "█ █"},
		"a URL in a URL":             {"?to=pass%252Fword%252b1&x", "?to=█&x"},
		"HTML":                       {"a &quot;&lt;b&gt;&#34; c&#x2F;d pass&sol;word&plus;1", "█ █"},
		"HTML in JSON":               {`pass\u0026#47;word\u0026amp;#43;1`, "█"},
		"escapes of its own":         {`100%41\n&amp; 100%41\\n\u0026amp; 100%2541%5Cn%26amp%3B`, "█ █ █"},
		"beyond ASCII":               {`cl\u00e9-\ud83d\udd11-secr&egrave;te cl%C3%A9-%f0%9f%94%91-secr\xc3\xa8te`, "█ █"},
		"after the start of escapes": {`%12345678 \12345678 &12345678;`, `%█ \█ &█;`},
		"wrapped":                    {"pass/wo\r\nrd+1", "█"},
		"UTF-16 read as bytes":       {"1\x002\x003\x004\x005\x006\x007\x008 1�2�3�4�5�6�7�8", "█ █"},
		"base64":                     {"cGFzcy93b3JkKzE=", "█E="},
		"near misses":                {`pass\word+1 pass%2Eword+1 pass&sun;word+1 pass/word 1`, `pass\word+1 pass%2Eword+1 pass&sun;word+1 pass/word 1`},
	} {
		t.Run(name, func(t *testing.T) { expectMasked(t, set.Redact(test.given), test.want) })
	}
}

func TestEachSubstantialLineOfASecretIsMasked(t *testing.T) {
	file := pem(2)
	for _, separator := range []string{"\n", "\r\n", `\n`} {
		whole := strings.Join(file, separator)
		set := secret.Set{}.With(whole)
		expectMasked(t, set.Redact(whole), "█")
		expectMasked(t, set.Redact(strings.Join(file, "\n> ")), file[0]+"\n> █\n> █\n> "+file[3])
	}
	expectMasked(t, secret.Set{}.With("{\n  \"a\": 1\n}").Redact(`{ "a": 1 }`), `{ "a": 1 }`)
}

func TestJSONStaysValid(t *testing.T) {
	set := secret.Set{}.With("12345678", `/ends-with\`)
	for given, want := range map[string]string{
		`{"a":"12345678"}`:        `{"a":"█"}`,
		`{"a":"\u00312345678"}`:   `{"a":"█"}`,
		`["\/ends-with\\","b"]`:   `["█","b"]`,
		`{"a":12345678}`:          `{"value":"█"}`,
		`{"a": "\u0031 2345678"}`: `{"a": "\u0031 2345678"}`,
	} {
		expectMasked(t, string(set.RedactJSON([]byte(given))), want)
	}
}

// leaks reports whether text has 8 bytes of value in a row.
func leaks(value, text string) bool {
	for i := 0; i+8 <= len(value); i++ {
		if strings.Contains(text, value[i:i+8]) {
			return true
		}
	}
	return false
}

func TestBase64IsMaskedAtAnyAlignmentAndWrap(t *testing.T) {
	const value = "a?b>c~" + key // its base64 differs between the alphabets
	set := secret.Set{}.With(value)
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for before := range 60 {
			encoded := encoding.EncodeToString([]byte(strings.Repeat(".", before) + value + strings.Repeat(".", 60)))
			masked := set.Redact(encoded[:76] + "\n" + encoded[76:])
			inside := encoded[before*4/3 : (before+len(value))*4/3]
			if leaks(inside, strings.ReplaceAll(masked, "\n", "")) {
				t.Errorf("after %d bytes: %q", before, masked)
			}
		}
	}
}

// escape spells a text in one notation. It escapes what it must, and some more.
func escape(random *rand.Rand, text string) string {
	notation := random.IntN(3)
	var out strings.Builder
	for _, c := range text {
		plain := string(c)
		optional := random.IntN(4) == 0
		digits := []string{"x", "X"}[random.IntN(2)]
		switch {
		case notation == 0 && optional:
			for _, unit := range utf16.Encode([]rune{c}) {
				fmt.Fprintf(&out, `\u%04`+digits, unit)
			}
		case notation == 0:
			quoted, _ := json.Marshal(plain) // a string always encodes
			out.Write(quoted[1 : len(quoted)-1])
		case notation == 1 && optional:
			for _, b := range []byte(plain) {
				fmt.Fprintf(&out, "%%%02"+digits, b)
			}
		case notation == 1:
			out.WriteString(url.QueryEscape(plain))
		case optional:
			fmt.Fprintf(&out, "&#x%"+digits+";", c)
		default:
			out.WriteString(html.EscapeString(plain))
		}
	}
	return out.String()
}

func randomText(random *rand.Rand, parts []string, count int) string {
	var text strings.Builder
	for range count {
		text.WriteString(parts[random.IntN(len(parts))])
	}
	return text.String()
}

// streamed masks a text in pieces of a few bytes.
func streamed(random *rand.Rand, set secret.Set, text string) string {
	stream := secret.Stream{Set: set}
	var shown strings.Builder
	for text != "" {
		n := 1 + random.IntN(min(len(text), 5))
		shown.WriteString(stream.Next(text[:n]))
		text = text[n:]
	}
	return shown.String() + stream.Flush()
}

func TestAnyMixOfEscapesIsMasked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := strings.Split(`a n u 0 2 F / + \ % & ; " < [ é 🔑`, " ")
	for range 1000 {
		value := randomText(random, parts, 6) + " " + randomText(random, parts, 6)
		set := secret.Set{}.With(value)
		echo := value
		for range random.IntN(3) {
			echo = escape(random, echo)
		}
		if random.IntN(2) == 0 { // as when the echo is stored
			quoted, _ := json.Marshal(echo) // a string always encodes
			echo = string(quoted[1 : len(quoted)-1])
		}
		for _, got := range []string{set.Redact("( " + echo + " )"), streamed(random, set, "( "+echo+" )")} {
			if got != "( "+secret.Mask+" )" {
				t.Fatalf("%q, echoed as %q, is shown as %q", value, echo, got)
			}
		}
	}
}

func TestMaskingIsTheSameInPiecesAndTwice(t *testing.T) {
	set := secret.Set{}.With("abababab", "abcabcabcab", "bcabcabc", "redacted", "ed]abcabc", "abcabc[red", "éabcabc%")
	parts := []string{"a", "b", "c", "abab", "abcabc", " ", "\n", "é", "%", "61", "25", `\`, "u0061", "&", "#98;", "[", "red", "acted", "ed]", secret.Mask}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		whole := randomText(random, parts[:2+random.IntN(len(parts)-1)], 16)
		once := set.Redact(whole)
		if twice := set.Redact(once); twice != once {
			t.Fatalf("%q is masked as %q, and then as %q", whole, once, twice)
		}
		if shown := streamed(random, set, whole); shown != once {
			t.Fatalf("%q is masked as %q, but in pieces as %q", whole, once, shown)
		}
	}
}

func TestAStreamHoldsBackOnlyWhatMayBeASecret(t *testing.T) {
	stream := secret.Stream{Set: secret.Set{}.With(key, "aaaaaaaa")}
	for _, step := range []struct{ piece, want string }{
		{"a line that ends in q\n", "a line that ends in q\n"},
		{"key: " + key[:20], "key: "},
		{key[20:], "█"},
		{" 100%", " 100"},
		{" ", "% "},
		{strings.Repeat("a", 100), "█"},
		{strings.Repeat("a", 100) + ".", "."},
	} {
		expectMasked(t, stream.Next(step.piece), step.want)
	}
}

func TestAStreamCanKeepTheLinesOfASecret(t *testing.T) {
	stream := secret.Stream{Set: secret.Set{}.With("one\n\ntwo\nthree", "three\nfour"), KeepLines: true}
	shown := stream.Next("a one\n\ntw") + stream.Next("o\nthree\nfour b\n") + stream.Flush()
	expectMasked(t, shown, "a █\n\n█\n█\n█ b\n")
}

func TestSpansLocateSecrets(t *testing.T) {
	got := secret.Set{}.With("12345678", "5678/abcd").Spans("a 12345678%2fabcd 12345678")
	if diff := cmp.Diff([]secret.Span{{Start: 2, End: 10}, {Start: 6, End: 17}, {Start: 18, End: 26}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func BenchmarkRedact(b *testing.B) {
	sets := map[string]secret.Set{
		"key": secret.Set{}.With(key),
		"pem": secret.Set{}.With(key, strings.Join(pem(26), "\n")),
	}
	texts := map[string]string{
		"prose":       "The quick brown fox jumps over the lazy dog, and 12 more follow it.\n",
		"json":        `{"id":1234,"text":"a \"quoted\" line\n","url":"https:\/\/example.com\/a%20b?c=1&amp;d=2"},`,
		"backslashes": `\`,
		"near misses": key[:39],
		"secrets":     key + " ",
	}
	for setName, set := range sets {
		for textName, unit := range texts {
			for _, size := range []int{100, 100_000, 1_000_000} {
				text := strings.Repeat(unit, size/len(unit))
				b.Run(fmt.Sprintf("%s/%s/%d", setName, textName, size), func(b *testing.B) {
					b.SetBytes(int64(len(text)))
					b.ReportAllocs()
					for b.Loop() {
						set.Redact(text)
					}
				})
			}
		}
	}
}
