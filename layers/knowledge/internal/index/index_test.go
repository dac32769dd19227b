package index

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type files = map[string]string

func write(t testing.TB, dir string, contents files) {
	t.Helper()
	for name, content := range contents {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

// folder writes the files and returns options that index them all.
func folder(t testing.TB, contents files) Options {
	t.Helper()
	options := Options{Dir: t.TempDir(), Base: t.TempDir(), Paths: []string{"."}}
	write(t, options.Base, contents)
	return options
}

// build opens an index and updates it.
func build(t testing.TB, options Options) (*Index, Report) {
	t.Helper()
	x, err := Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = x.Close() })
	report, err := x.Update(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return x, report
}

func search(t testing.TB, x *Index, q Query) []Hit {
	t.Helper()
	if q.Limit == 0 {
		q.Limit = 10
	}
	hits, err := x.Search(t.Context(), q)
	if err != nil {
		t.Fatalf("search for %q: %v", q.Text, err)
	}
	return hits
}

func sources(t testing.TB, x *Index, q Query) string {
	t.Helper()
	var names []string
	for _, hit := range search(t, x, q) {
		names = append(names, hit.Source)
	}
	return strings.Join(names, " ")
}

func TestWordsAreFoundAsPeopleTypeThem(t *testing.T) {
	x, _ := build(t, folder(t, files{
		"en": "The runners were running.", "fr": "Crème brûlée à Łódź, Straße, ﬁnance", "code": "func parseHTTPHeader(max_age int)",
		"tokyo": "東京の天気は晴れです。猫が好き。", "kyoto": "京都のデータベース", "zh": "我们的数据库支持全文搜索和狗粮",
		"ko": "서울에서 만나요", "th": "ฉันชอบกินข้าวผัด", "hi": "हिन्दी भाषा", "ru": "Привет, МИР", "dept": "Ask IT first.", "Payroll.txt": "Monthly.",
	}))
	for query, want := range map[string]string{
		"RUNS": "en", "the were": "", "creme": "fr", "bru\u0302le\u0301e": "fr", "lodz": "fr", "strasse": "fr", "finance": "fr",
		"header": "code", "http": "code", "parsehttpheader": "code", "maxAge": "code",
		"東京": "tokyo", "京都": "kyoto", "猫": "tokyo", "猫はどこ": "tokyo", "ﾃﾞｰﾀ": "kyoto", "数据库": "zh", "搜索": "zh", "狗吃什么": "zh",
		"서울": "ko", "ข้าวผัด": "th", "भाषा": "hi", "भेष": "", "мир": "ru", "IT": "dept", "payroll": "Payroll.txt",
		`"running`: "en", "running AND NOT (": "en", "body:running* ^ -x NEAR(": "en", "'; DROP TABLE files; --": "", "": "", "\x00\xff?": "",
	} {
		if got := sources(t, x, Query{Text: query}); got != want {
			t.Errorf("%q found %q, want %q", query, got, want)
		}
	}
}

func TestAScopeIsAWholeFolderName(t *testing.T) {
	contents := files{"kb/acme/a": "cat", "kb/acme/old/b": "cat", "kb/acme2/c": "cat", "kb/acme.txt": "cat", "kb/ACME_/d": "cat"}
	for _, withVectors := range []bool{false, true} {
		options := folder(t, contents)
		options.Paths = []string{"kb"}
		if withVectors {
			options.Embedder = &topics{}
		}
		x, _ := build(t, options)
		for scope, want := range map[string]int{"": 5, "acme": 2, "acme/old": 1, "acm": 0, "acm_": 0, "%": 0, "*": 0, "..": 0, "kb": 0} {
			if got := search(t, x, Query{Text: "cat", Scope: scope}); len(got) != want {
				t.Errorf("scope %q with vectors %t: %d hits, want %d", scope, withVectors, len(got), want)
			}
		}
	}
}

func TestPathsAreFilesFoldersOrGlobs(t *testing.T) {
	options := folder(t, files{
		"a.md": "x", "b.txt": "x", "sub/c.md": "x", "sub/deep/d.md": "x", "[old]/e.md": "x",
		".hidden": "x", ".git/f": "x", "sub/node_modules/g.md": "x", "sub/server.key": "x", "sub/logo.png": "x",
	})
	for paths, want := range map[string]string{
		".":               "[old]/e.md a.md b.txt sub/c.md sub/deep/d.md",
		"*.md":            "a.md",
		"**/*.md":         "[old]/e.md a.md sub/c.md sub/deep/d.md",
		"s*":              "sub/c.md sub/deep/d.md",
		"[old]":           "[old]/e.md",
		"[old]/*":         "[old]/e.md",
		"*.{md,txt} a.md": "a.md b.txt",
		".hidden":         ".hidden",
	} {
		found, err := scan(t.Context(), options.Base, strings.Fields(paths))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range found.files {
			got = append(got, f.source)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s holds %v, want %s", paths, got, want)
		}
	}
	for path, want := range map[string]string{"nowhere/*.md": "nowhere does not exist", "[a": "not a valid glob"} {
		if err := Check(filepath.Join(options.Base, path)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", path, err, want)
		}
	}
}

func TestUnreadableFilesAreNamedEveryTimeAndTheRestIndexed(t *testing.T) {
	options := folder(t, files{"kb/good.md": "fine", "kb/bad.txt": "\x00\x01\x02", "secret": "password"})
	options.Paths = []string{"kb", "*.rst"}
	kb := filepath.Join(options.Base, "kb")
	if err := errors.Join(os.Symlink("../secret", filepath.Join(kb, "out")), os.Symlink("good.md", filepath.Join(kb, "in"))); err != nil {
		t.Skip(err)
	}
	want := []Warning{
		{"*.rst: it holds no documents", ""},
		{"kb/bad.txt: it holds a NUL byte, so it is not text, or its encoding is UTF-16 with no byte order mark; save it as UTF-8, or set the key encoding to utf-16le if it is that", "bad.txt"},
		{"kb/out: it is a link that leads out of its folder", "out"},
	}
	for range 2 {
		x, report := build(t, options)
		if diff := cmp.Diff(want, report.Warnings, cmp.AllowUnexported(Warning{})); diff != "" {
			t.Error(diff)
		}
		if got := sources(t, x, Query{Text: "fine password"}); got != "kb/in kb/good.md" {
			t.Errorf("found %q", got)
		}
	}
}

func TestAnUpdatedIndexIsLikeAFreshOne(t *testing.T) {
	options := folder(t, files{"kept": "apple pear", "edited": "apple plum", "removed": "apple fig", "other": "kiwi", "more": "lime"})
	x, _ := build(t, options)
	write(t, options.Base, files{"edited": "apple cherry pie", "added": "pear"})
	if err := os.Remove(filepath.Join(options.Base, "removed")); err != nil {
		t.Fatal(err)
	}
	_, report := build(t, options)
	if diff := cmp.Diff(Report{Files: 5, Chunks: 5, Read: 2, Removed: 1}, report); diff != "" {
		t.Error(diff)
	}
	options.Dir = t.TempDir()
	fresh, _ := build(t, options)
	q := Query{Text: "apple pear plum fig cherry"}
	if diff := cmp.Diff(search(t, fresh, q), search(t, x, q)); diff != "" {
		t.Error(diff)
	}
}

func TestAStartWithNothingChangedReadsNoContent(t *testing.T) {
	options := folder(t, files{"a": "apple"})
	build(t, options)
	// Only reading the file could reveal this change.
	path := filepath.Join(options.Base, "a")
	before, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	write(t, options.Base, files{"a": "melon"})
	if err := os.Chtimes(path, before.ModTime(), before.ModTime()); err != nil {
		t.Fatal(err)
	}
	x, report := build(t, options)
	if got := sources(t, x, Query{Text: "apple"}); got != "a" || report.Read != 0 {
		t.Errorf("found %q after reading %d files", got, report.Read)
	}
}

func TestADamagedIndexIsBuiltAgain(t *testing.T) {
	options := folder(t, files{"a": "apple"})
	x, _ := build(t, options)
	if err := errors.Join(x.Close(), os.WriteFile(x.path, []byte(strings.Repeat("junk", 999)), 0o600)); err != nil {
		t.Fatal(err)
	}
	if x, _ = build(t, options); sources(t, x, Query{Text: "apple"}) != "a" {
		t.Error("the file was not found")
	}
}

func TestAnInterruptedUpdateKeepsWhatItDid(t *testing.T) {
	large := strings.Repeat("apple"+strings.Repeat(" ", 999), batchBytes/1000)
	options := folder(t, files{"a": large, "b": large})
	x, err := Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	defer x.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = x.Update(ctx, func(_ string, done, total int) {
		if done > total/2 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("error = %v", err)
	}
	if _, report := build(t, options); report.Read != 1 || report.Files != 2 {
		t.Errorf("report = %+v", report)
	}
}

func TestSeveralProcessesReadEachFileOnce(t *testing.T) {
	const count = 300
	if dir := os.Getenv("INDEX_TEST_DIR"); dir != "" {
		x, report := build(t, Options{Dir: dir, Base: os.Getenv("INDEX_TEST_BASE"), Paths: []string{"."}})
		fmt.Println(report.Read, len(search(t, x, Query{Text: "apple", Limit: 2 * count})))
		return
	}
	contents := files{}
	for i := range count {
		contents[fmt.Sprint(i)] = "apple"
	}
	options := folder(t, contents)
	var all sync.WaitGroup
	var reads [4]int
	for i := range reads {
		all.Go(func() {
			child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), "INDEX_TEST_DIR="+options.Dir, "INDEX_TEST_BASE="+options.Base)
			out, err := child.CombinedOutput()
			var hits int
			if _, scanErr := fmt.Sscan(string(out), &reads[i], &hits); err != nil || scanErr != nil || hits != count {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	all.Wait()
	if reads[0]+reads[1]+reads[2]+reads[3] != count {
		t.Errorf("the processes read %v files", reads)
	}
}
