package secret_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/compose/compose/internal/rig"
	"github.com/compose/compose/internal/secret"
)

func TestRedact(t *testing.T) {
	set := secret.Set{}.With("1234567", "12345678\n", "12345678-longer", `a "<b>" c/d`)
	for given, want := range map[string]string{
		"1234567 12345678 12345678-longer":                "1234567 # #",
		`a \"<b>\" c/d, a \"\u003cb\u003e\" c/d`:          "#, #",
		"a+%22%3Cb%3E%22+c%2Fd a%20%22%3Cb%3E%22%20c%2Fd": "# #",
	} {
		rig.Equal(t, set.Redact(given), strings.ReplaceAll(want, "#", secret.Mask))
	}
	rig.Equal(t, string(set.RedactJSON([]byte(`{"a":"12345678"}`))), `{"a":"[redacted]"}`)
	rig.Equal(t, string(set.RedactJSON([]byte(`{"a":12345678}`))), `{"value":"[redacted]"}`)
}

func TestAStreamHidesSecretsHoweverItIsSplit(t *testing.T) {
	set := secret.Set{}.With("abababab", "abcabcabcab", "bcabcabc")
	parts := []string{"a", "b", "c", "abab", "abcabc", " "}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var whole, shown string
		for range 12 {
			whole += parts[random.IntN(len(parts))]
		}
		stream := secret.Stream{Set: set}
		for rest := whole; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 5))
			shown, rest = shown+stream.Next(rest[:n]), rest[n:]
		}
		if shown += stream.Flush(); set.Redact(shown) != shown || set.Redact(whole) == whole && shown != whole {
			t.Fatalf("%q is shown as %q", whole, shown)
		}
	}
}
