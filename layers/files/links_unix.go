//go:build unix

package files

import (
	"io/fs"
	"syscall"
)

// isHardLinked reports whether a file has more than one name.
func isHardLinked(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 1
}
