package files_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
)

func TestGlobAndGrep(t *testing.T) {
	s, dir := open(t, map[string]string{
		".gitignore": "\ufeffbuild/\r\n*.log\r\n", ".git/HEAD": "needle", "build/out.go": "needle", "src/x.log": "needle", "blob": "\x00\x00needle",
		"main.go": "package main\n// Needle\n", "src/a.go": "needle\n", "src/deep/b.ts": "a needle\n",
		"min.js": strings.Repeat("x", 5000) + "thimble" + strings.Repeat("y", 5000), "many.txt": strings.Repeat("pin\n", 9000),
	})
	glob := func(pattern string, pairs ...any) llmtest.Reply {
		return call("file_glob", append(pairs, "pattern", pattern)...)
	}
	grep := func(pattern string, pairs ...any) llmtest.Reply {
		return call("file_grep", append(pairs, "pattern", pattern)...)
	}
	expect(t, s.Use(
		glob("*.go"), glob("./*.go"), glob("src/**/*.{go,ts}"), glob("*", "path", "src"), glob("deep/*", "path", "src"),
		glob(filepath.ToSlash(dir)+"/src/*.go"), glob("*", "path", "build"), glob("HEAD"), glob("["), glob("*", "path", "missing"),
	), "main.go\nsrc/a.go", "main.go", "src/a.go\nsrc/deep/b.ts", "src/a.go\nsrc/deep/b.ts", "src/deep/b.ts",
		"src/a.go", "build/out.go", "(no file matches)", "error: …not a valid glob…", "error: cannot read missing…")
	expect(t, s.Use(grep("needle"), grep("(?i)needle", "glob", "*.go"), grep("needle", "path", "src/x.log"), grep("("), grep("thimble"), grep("pin")),
		"src/a.go:1:needle\nsrc/deep/b.ts:1:a needle", "main.go:2:// Needle\nsrc/a.go:1:needle", "src/x.log:1:needle",
		"error: invalid pattern: missing closing…", "min.js:1:[…] x…xthimbley…y [… the line goes on]", "many.txt:1:pin\n…[there are more; narrow…")
}

func TestIgnoringAgreesWithGit(t *testing.T) {
	git := need.Program(t, "git")
	files := map[string]string{}
	for _, folder := range []string{"", "a/", "a/b/", "b/", "b/a/", "ab/"} {
		for _, name := range []string{"x.log", "y.go", "c", "#h", "!n", "{q}", "s p", ".dot"} {
			files[folder+name] = ""
		}
	}
	patterns := []string{
		"*.log", "a", "a/", "/a", "b/a", "a/*", "a/**", "**/b", "**/a/c", "a/**/c", "c/", "/c", "*", "*/", "?", "[xy].*", "[!x].*", "#h", `\#h`,
		`\!n`, "{q}", "{a,b}", "s p", "c  ", "", ".*", "a*", "/*.go", "**", "b/**/", "*/c", "a/b/", "/", "[",
		"[[:lower:]]", "[![:alpha:]]*", "*[[:space:]]*", "[[:punct:]]?", "[[:digit:]c]", "[[:nope:]]", "[]x].*", "[^x].go", "[{]q}", "[x-]*",
	}
	s, dir := open(t, files)
	run := func(args ...string) string {
		cmd := exec.Command(git, append([]string{"-C", dir}, args...)...)
		cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		rig.Must(t, err)
		return string(out)
	}
	run("init", "-q")
	rig.Must(t, os.MkdirAll(filepath.Join(dir, ".git/info"), 0o755))
	random := rand.New(rand.NewPCG(3, 4))
	for range 150 {
		rules := map[string]string{}
		for _, name := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			for range random.IntN(4) {
				rules[name] += []string{"", "", "!"}[random.IntN(3)] + patterns[random.IntN(len(patterns))] + "\n"
			}
			rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(rules[name]), 0o644))
		}
		s.Snapshot = nil
		got := strings.Split(strings.TrimPrefix(s.Use(call("file_glob", "pattern", "*"))[0], "(no file matches)"), "\n")
		want := strings.Split(strings.TrimSuffix(run("ls-files", "-z", "--others", "--exclude-standard"), "\x00"), "\x00")
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("with %q (-git +ours):\n%s", rules, diff)
		}
	}
}
