package files_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestAStepGetsFilesWholeAndBare(t *testing.T) {
	long := strings.Repeat("a line of text\n", 5000)
	wide := strings.Repeat("é", 1<<20) + "\n"
	s, _ := open(t, map[string]string{
		"a.txt": "one\r\ntwo\r\nthree\r\n", "empty": "", "latin": "caf\xe9", "utf16": "\xff\xfeh\x00i\x00",
		"blob": "\x7fELF\x00\x01", "doc.pdf": "%PDF-1.7", "long.txt": long, "wide": wide + "next",
		"huge": "first\n" + strings.Repeat("0123456789abcde\n", 1<<20), "sub/b": strings.Repeat("b", 1000),
	})
	const limit = " is larger than 16 MiB, which is the limit for a step's result"
	for _, test := range []struct{ tool, args, want string }{
		{"file_read", `{"path":"a.txt"}`, "one\r\ntwo\r\nthree\r\n"},
		{"file_read", `{"path":"a.txt","start_line":2,"end_line":2}`, "two\r\n"},
		{"file_read", `{"path":"a.txt","start_line":4}`, "error: a.txt: there is no line 4; the file ends with line 3"},
		{"file_read", `{"path":"empty"}`, ""},
		{"file_read", `{"path":"latin"}`, "café"},
		{"file_read", `{"path":"utf16"}`, "hi"},
		{"file_read", `{"path":"long.txt"}`, long},
		{"file_read", `{"path":"wide","end_line":1}`, wide},
		{"file_read", `{"path":"wide","start_line":2}`, "next"},
		{"file_read", `{"path":"huge"}`, "error: huge: the text" + limit},
		{"file_read", `{"path":"huge","end_line":1}`, "first\n"},
		{"file_read", `{"path":"doc.pdf"}`, " +application/pdf"},
		{"file_read", `{"path":"blob"}`, "error: blob (application/octet-stream) is not text, an image or a PDF"},
		{"file_read", `{"path":"sub"}`, "b"},
		{"file_glob", `{"pattern":"*.txt"}`, "a.txt\nlong.txt"},
		{"file_glob", `{"pattern":"*.go"}`, ""},
		{"file_grep", `{"pattern":"b","path":"sub"}`, "sub/b:1:" + strings.Repeat("b", 1000)},
		{"file_grep", `{"pattern":"z","path":"sub"}`, ""},
		{"file_grep", `{"pattern":"0","path":"huge"}`, "error: the list" + limit},
		{"file_grep", `{"pattern":"z","path":"wide"}`, "error: wide: line 1 is too long to search, at 1 MiB or more; narrow the path or the glob"},
	} {
		if got := rig.Step(t, s.Plan, test.tool, test.args); got != test.want {
			t.Errorf("%s %s: got %.200q, want %.200q", test.tool, test.args, got, test.want)
		}
	}
	matches := rig.Step(t, s.Plan, "file_grep", `{"pattern":"line","path":"long.txt"}`)
	rig.Equal(t, strings.Count(matches, "a line of text"), 5000)
}
