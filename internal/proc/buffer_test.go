package proc_test

import (
	"slices"
	"testing"

	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/internal/testkit/rig"
)

func TestBufferKeepsBothEndsHoweverItIsWritten(t *testing.T) {
	for output, want := range map[string]string{
		"abcdefg":              "abcdefg",
		"abcdefghijklmnopqrst": "abc\n[cut: 13 of 20 bytes left out]\nqrst",
		"abé--éxyz":            "ab\n[cut: 4 of 11 bytes left out]\nxyz",
	} {
		for size := 1; size <= len(output); size++ {
			b := &proc.Buffer{Head: 3, Tail: 4}
			for piece := range slices.Chunk([]byte(output), size) {
				n, _ := b.Write(piece)
				rig.Equal(t, n, len(piece))
			}
			rig.Equal(t, b.String(), want)
		}
	}
}
