// Package promise lets a test hold a listing of what users may rely on.
package promise

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Keep fails if a line of the file at path is not among today's lines, or if
// the file lacks one of them. With update it adds the new lines. It never
// removes one.
func Keep(t testing.TB, path string, today []string, update bool) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(today, line) {
			t.Errorf("this is gone or has changed, which breaks users: %s", line)
		}
	}
	for _, line := range today {
		if !update && !slices.Contains(promised, line) {
			t.Errorf("this is new; if it is meant as a promise, run this test with -update: %s", line)
		}
	}
	if update {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, today))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
