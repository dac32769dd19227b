package chat

import (
	"bufio"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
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

func TestALineMayBeAsLongAsAMessage(t *testing.T) {
	longest := strings.Repeat("x", runner.MaxMessageSize)
	lines := newLineScanner(strings.NewReader(longest + "\r\n" + longest + "x\n"))
	var sizes []int
	for lines.Scan() {
		sizes = append(sizes, len(lines.Bytes()))
	}
	rig.Equal(t, sizes, []int{len(longest)})
	rig.Equal(t, lines.Err().Error(), bufio.ErrTooLong.Error())
}
