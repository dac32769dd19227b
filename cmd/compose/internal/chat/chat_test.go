package chat

import (
	"bufio"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestLinesAreWholeHoweverTheyArrive(t *testing.T) {
	lines := bufio.NewScanner(iotest.OneByteReader(strings.NewReader("a long one\n\nb\nlast")))
	lines.Split(scanLines())
	var got []string
	for lines.Scan() {
		got = append(got, lines.Text())
	}
	rig.Equal(t, got, []string{"a long one", "", "b", "last"})
}
