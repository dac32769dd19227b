//go:build !(linux || darwin || freebsd)

package sandbox

import (
	"io/fs"
	"os"
)

// On these systems a copy knows of neither hard links nor holes.

func hardLinked(fs.FileInfo) (fileID, bool) { return fileID{}, false }

func nextData(_ *os.File, offset, size int64) (start, end int64) { return offset, size }
