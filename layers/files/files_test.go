package files_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"image"
	"image/png"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

var (
	call   = rig.Call
	expect = rig.Match
)

func TestMain(m *testing.M) { rig.Main(m) }

// open starts a session whose workspace, dir, has the given files.
func open(t *testing.T, files map[string]string) (s *rig.Session, dir string) {
	dir = rig.Folder(t, files)
	return rig.StartIn(t, t.TempDir(), fmt.Sprintf("- {type: workspace, config: {root: %q}}", dir), "- type: files"), dir
}

func read(path string, pairs ...any) llmtest.Reply {
	return call("file_read", append(pairs, "path", path)...)
}

func TestRead(t *testing.T) {
	s, _ := open(t, map[string]string{
		"a.txt": "one\ntwo\nthree", "empty": "", "sub/b": "", "blob": "\x7fELF\x00\x01", "bitmap.txt": "BMW\n",
		"long.txt": strings.Repeat("a line of text\n", 5000), "wide.txt": strings.Repeat("é", 2<<20) + "\nnext\n",
	})
	expect(t, s.Use(
		read("a.txt"), read("a.txt", "start_line", 2, "end_line", 2), read("a.txt", "start_line", 3, "end_line", 9),
		read("a.txt", "start_line", 4), read("a.txt", "start_line", 3, "end_line", 2), read("empty"), read("blob"), read("bitmap.txt"),
		read("missing"), read("a.txt/x"), read("."), read("long.txt"), read("wide.txt"), read("wide.txt", "start_line", 2),
	),
		"1\tone\n2\ttwo\n3\tthree", "2\ttwo", "3\tthree",
		"error: there is no line 4; the file ends with line 3", "error: there are no lines from 3 to 2…", "(the file is empty)",
		"blob is a binary file (application/octet-stream, 6 bytes)…", "1\tBMW",
		"error: cannot read missing: …", "error: …is not a folder", "a.txt\nbitmap.txt\nblob\nempty\nlong.txt\nsub/\nwide.txt",
		"1\ta line…\n975\ta line of text\n[there is more; go on with start_line 976]", "1\téé…éé [… the line goes on]\n2\tnext", "2\tnext")
}

func TestTextReadsAndEditsAlikeHoweverItIsSaved(t *testing.T) {
	wide := func(s string) (out string) {
		for _, r := range s {
			out += string([]byte{byte(r), byte(r >> 8)})
		}
		return out
	}
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"plain": func(s string) string { return s }, "CRLF": crlf,
		"CR":      func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"BOM":     func(s string) string { return "\ufeff" + s },
		"UTF-16":  func(s string) string { return wide("\ufeff" + crlf(s)) },
		"Latin-1": func(s string) string { return strings.ReplaceAll(s, "é", "\xe9") },
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := open(t, map[string]string{"f": save("menu\ncafé\ntea\n")})
			expect(t, s.Use(read("f"), call("file_grep", "pattern", "^café$"), call("file_edit", "path", "f", "old_text", "café\ntea", "new_text", "thé\nmilk\nwater")),
				"1\tmenu\n2\tcafé\n3\ttea", "f:2:café", "Changed f at line 2.")
			if got, want := rig.Read(dir, "f"), save("menu\nthé\nmilk\nwater\n"); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAnImageIsShownAsOne(t *testing.T) {
	var picture bytes.Buffer
	rig.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	s, _ := open(t, map[string]string{"chart": picture.String(), "huge.png": picture.String() + strings.Repeat("x", 4<<20)})
	expect(t, s.Use(read("chart"), read("huge.png")), "chart is an image (image/png).", "error: …scale it down")
	if got := s.Result.Snapshot.Messages[2].Attachments; len(got) != 1 || !got[0].IsImage() || !bytes.Equal(got[0].Data, picture.Bytes()) {
		t.Errorf("the attachments are %v", got)
	}
}

func TestEdit(t *testing.T) {
	for _, c := range []struct{ content, old, with, want, told string }{
		{"a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n", "Changed f at line 2."},
		{"a\r\nb", "b", "x\ny", "a\r\nx\r\ny", "Changed…"},
		{"a\r\nb\r\n", "\nb\n", "", "a", "Changed…"},
		{"a\nb\n", "a\r\nb", "$1", "$1\n", "Changed…"},
		{"x\ny\nx\n", "x", "z", "", "error: f was not changed: old_text occurs more than once, at the lines 1, 3;…"},
		{"aaa", "aa", "b", "", "error: …more than once…"},
		{"if a {\n\tb()\n}\n", "if a {\n    b()", "c", "", "error: …From line 1 on, the file has:\nif a {\n\tb()"},
		{"a\n", "1\ta", "c", "", "error: …leave out the line numbers…"},
		{"a\n", "q", "c", "", "error: …read the file again…"},
		{"a\n", "", "c", "", "error: …old_text is empty…"},
		{"a\n", "a", "a", "", "error: …are the same"},
		{"caf\xe9", "caf", "茶", "", "error: …its encoding lacks"},
		{"\x01\x00\x00a", "a", "b", "", "error: …binary file…"},
	} {
		s, dir := open(t, map[string]string{"f": c.content})
		expect(t, s.Use(call("file_edit", "path", "f", "old_text", c.old, "new_text", c.with)), c.told)
		if c.want == "" {
			c.want = c.content
		}
		if got := rig.Read(dir, "f"); got != c.want {
			t.Errorf("%q with %q for %q is %q", c.content, c.with, c.old, got)
		}
	}
}

func TestEditsSideBySideAllHold(t *testing.T) {
	s, dir := open(t, map[string]string{"f": "abcdefgh"})
	var turn llmtest.Reply
	for _, letter := range strings.Split("abcdefgh", "") {
		turn.Calls = append(turn.Calls, call("file_edit", "path", "f", "old_text", letter, "new_text", strings.ToUpper(letter)).Calls...)
	}
	if s.Use(turn); rig.Read(dir, "f") != "ABCDEFGH" {
		t.Errorf("the file is %q", rig.Read(dir, "f"))
	}
}

func TestReadOnlyOffersOnlyReading(t *testing.T) {
	s := rig.StartIn(t, rig.Folder(t, nil), "- type: workspace", "- {type: files, config: {read_only: true}}")
	var names []string
	for _, tool := range runner.Preview(s.Plan, nil).Tools {
		names = append(names, tool.Name)
	}
	if slices.Sort(names); !slices.Equal(names, []string{"file_glob", "file_grep", "file_read"}) {
		t.Errorf("the tools are %v", names)
	}
}

func TestAnExportOutlivesItsWorkspaceAndItsRun(t *testing.T) {
	for _, want := range []runner.Status{runner.Succeeded, runner.Failed, runner.Cancelled} {
		s := rig.StartIn(t, rig.Folder(t, nil), "- type: workspace", "- {type: files, config: {max_export_bytes: 10}}",
			"on_exit: {default: delete}", "limits: {max_turns: 10}")
		export := call("file_export", "path", "out/report.json")
		write := func(content string) llmtest.Reply {
			return call("file_write", "path", "out/report.json", "content", content)
		}
		turns := []llmtest.Reply{
			write("far too long"), export, write("[1]"), export, write("[1,2]"), export,
			call("file_write", "path", "report.json", "content", "{}"), call("file_export", "path", "report.json"), write("changed"),
		}
		ctx, cancel := context.WithCancel(t.Context())
		if want != runner.Succeeded {
			turns = append(turns, read("."), read("."))
		}
		s.Request.OnEvent = func(e runner.Event) {
			if done, ok := e.Data.(*runner.ToolFinished); ok && done.Name == "file_read" && want == runner.Cancelled {
				cancel()
			}
		}
		got, _ := s.Try(ctx, turns...)
		cancel()
		expect(t, []string{got[1], got[5], got[7]}, "error: …it has 12 bytes, and the limit is 10…", "The user gets report.json (5 bytes).", "error: …another name")
		if s.Status != want || len(s.Files) != 1 {
			t.Fatalf("want %s: %s, with %v", want, s.Status, s.Files)
		}
		file := s.Files[0]
		listed := runner.File{Name: "report.json", MediaType: "application/json", Size: 5, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("[1,2]"))), Path: file.Path}
		if diff := cmp.Diff(listed, file); diff != "" || rig.Read(file.Path) != "[1,2]" || !filepath.IsAbs(file.Path) {
			t.Errorf("%s: the copy holds %q\n%s", want, rig.Read(file.Path), diff)
		}
	}
}
