package text_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/compose/compose/internal/text"
)

func TestAReaderAgreesWithDecode(t *testing.T) {
	for _, file := range []string{
		"", "a\r\nb\rc\n\r\n", "\ufeffé日本\uFFFD", "\xff\xfea\x00\r\x00\n\x00\xe9\x00", "\x00a\x00,\x00b\x00\n",
		"a\r\nb\r\ncaf\xe9", "a\x00\x00", "cut \xe6\x97", strings.Repeat("日\r\n", 3000),
	} {
		want, wantErr := text.Decode([]byte(file))
		for _, r := range []io.Reader{strings.NewReader(file), iotest.OneByteReader(strings.NewReader(file))} {
			got, err := io.ReadAll(text.NewReader(r))
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && string(got) != want {
				t.Errorf("%.40q: got %.40q, %v; want %.40q, %v", file, got, err, want, wantErr)
			}
		}
	}
}
