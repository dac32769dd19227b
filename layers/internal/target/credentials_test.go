package target_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/layers/internal/target"
)

func TestNoCredentialsOfAURLAreShown(t *testing.T) {
	secrets := secret.Set{}.With("https://ann:pw@hooks/T0123?a=1", "tok-0123456789")
	for given, want := range map[string]string{
		"https://host/users/@me":                        "https://host/users/@me",
		"https://ann:p@ss@host/a b?key=x y":             "https://host/a b",
		"--db=postgres://ann:pw@host/db?password=pw":    "--db=postgres://host/db",
		`curl "https://a@one?k=1" https://two/?k=2 | x`: `curl "https://one" https://two/ | x`,
		"https://host/tok-0123456789/send":              "https://host/[redacted]/send",
		"https://ann:pw@hooks/T0123?a=1&key=short":      "[redacted]",
		"is it there?": "is it there?",
	} {
		if diff := cmp.Diff(want, target.WithoutCredentials(given, secrets)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", given, diff)
		}
	}
}
