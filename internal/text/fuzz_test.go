package text_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"github.com/compose/compose/internal/text"
)

func FuzzAFileReadsAlikeWholeAndInPieces(f *testing.F) {
	for _, seed := range []string{"\ufeffa\r\nb\ré\n", "\xff\xfea\x00\r\x00\n\x00\x3d\xd8\x00\xde", "\xfe\xff\x00a", "a\nb\xe9", "a\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		whole, wholeErr := text.Decode(file)
		read, readErr := io.ReadAll(text.NewReader(iotest.OneByteReader(bytes.NewReader(file))))
		if fmt.Sprint(readErr) != fmt.Sprint(wholeErr) || wholeErr == nil && string(read) != whole {
			t.Errorf("whole it gives %q, %v; in pieces %q, %v", whole, wholeErr, read, readErr)
		}
	})
}

func FuzzEscapedTextCannotControlATerminal(f *testing.F) {
	f.Add("a\x1b[2J\u009b\r\n\t\u202e\xff \U000e0041 👩\u200d💻 \\u200b", uint8(8))
	isControl := func(r rune) bool {
		return unicode.IsControl(r) && r != '\n' && r != '\t' || r == '\u202e'
	}
	f.Fuzz(func(t *testing.T, s string, limit uint8) {
		line := text.Line(s, 1+int(limit))
		for _, shown := range []string{text.Printable(s), text.ExactProse(s), text.Exact(s), text.ShellWord(s), line} {
			if strings.ContainsFunc(shown, isControl) || !utf8.ValidString(shown) {
				t.Errorf("%q is shown as %q", s, shown)
			}
		}
		if strings.Contains(line, "\n") || utf8.RuneCountInString(line) > 1+int(limit) {
			t.Errorf("%q is no line of %d characters", line, 1+int(limit))
		}

		quoted, _ := json.Marshal(s) // a string always encodes
		exact := text.Exact(string(quoted))
		var back string
		if err := json.Unmarshal([]byte(exact), &back); err != nil || back != string([]rune(s)) || strings.ContainsFunc(exact, text.IsHidden) {
			t.Errorf("%s is shown as %s, which reads as %q, %v", quoted, exact, back, err)
		}
	})
}
