package shell

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/compose/compose/internal/secret"
)

func TestRedactionDoesNotDependOnWherePiecesAreCut(t *testing.T) {
	secrets, pattern := secret.Set{}.With("hunter2-hunter2", "two\nline-secret"), regexp.MustCompile(`key_[0-9]+`)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 200 {
		words, count := []string{"hunter2-hunter2", "hunter", "key_123456", "key_", " ", "é", "two\nline-secret", "\n", "\r\n"}, 40
		if round%50 == 0 { // one line, too long to be held
			words, count = words[:6], 40000
		}
		var source strings.Builder
		for range count {
			source.WriteString(words[random.IntN(len(words))])
		}
		r := newRedactor(secrets, []*regexp.Regexp{pattern})
		var got []byte
		for rest := source.String(); rest != ""; {
			n := min(len(rest), 1+random.IntN(count/2))
			if got, rest = append(got, r.next([]byte(rest[:n]))...), rest[n:]; len(r.line) > maxLine {
				t.Fatalf("%d bytes are held back", len(r.line))
			}
		}
		if got, want := string(append(got, r.flush()...)), pattern.ReplaceAllString(secrets.Redact(source.String()), secret.Mask); got != want {
			t.Fatalf("round %d:\n got %.300q\nwant %.300q", round, got, want)
		}
	}
}
