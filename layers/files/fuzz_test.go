//go:build unix

package files

import (
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/testkit/need"
)

func FuzzIgnoreRulesAgreeWithGit(f *testing.F) {
	git := need.Program(f, "git")
	var names []string // in git's order
	for _, folder := range []string{"", "a/", "a/b/", "ab/"} {
		for _, name := range []string{"!n", "#h", "*", "-", "0", "A", "[", `\`, "]", "c", "c ", "x.go", "{q}"} {
			names = append(names, folder+name)
		}
	}
	slices.Sort(names)
	dir := f.TempDir()
	for _, name := range names {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, nil, 0o644)); err != nil {
			f.Fatal(err)
		}
	}
	run := func(t testing.TB, args ...string) string {
		cmd := exec.Command(git, append([]string{"-C", dir}, args...)...)
		cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	run(f, "init", "-q", "--template=")

	f.Add("*.go\n!/a/**/x.*\nb/\n")
	f.Add("a/**\n\\#h\n\\!n\nc\\ \n{q}")
	f.Add("[![:lower:]0-9]\n**/[]x-]*  \na*/?")
	f.Add(`\\ `)                      // the space is not escaped
	f.Add("/a[!x]c\n/ab[[:punct:]]0") // no set matches a slash
	f.Add("a/***/c")
	f.Add("[[:misspelt:]]\n[[:]a:]")
	f.Add("a/**//") // it matches nothing
	starsInAName := regexp.MustCompile(`[^/*\n]\*\*`)
	f.Fuzz(func(t *testing.T, rules string) {
		// Git reads bytes, where we read characters and any line ending.
		if strings.ContainsFunc(rules, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) {
			return
		}
		// Git 2.39 lets the stars of a**/c match a slash, though its manual says that they do not.
		if starsInAName.MatchString(rules) {
			return
		}
		if err := os.WriteFile(filepath.Join(dir, ".git", "rules"), []byte(rules), 0o644); err != nil {
			t.Fatal(err)
		}
		var g ignorer
		g.add("", []byte(rules))
		var shown strings.Builder
		for _, name := range names {
			isIgnored := g.has(name, false)
			for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
				isIgnored = isIgnored || g.has(folder, true)
			}
			if !isIgnored {
				shown.WriteString(name + "\x00")
			}
		}
		want := run(t, "ls-files", "-z", "--others", "--exclude-from=.git/rules")
		if diff := cmp.Diff(strings.Split(want, "\x00"), strings.Split(shown.String(), "\x00")); diff != "" {
			t.Errorf("with %q (-git +ours):\n%s", rules, diff)
		}
	})
}
