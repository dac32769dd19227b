//go:build linux || darwin || freebsd

package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// hardLinked reports whether a file has more than one name.
func hardLinked(info fs.FileInfo) (fileID, bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || stat.Nlink < 2 {
		return fileID{}, false
	}
	return fileID{device: uint64(stat.Dev), inode: stat.Ino}, true //nolint:unconvert // the type of Dev depends on the system
}

// nextData returns the first stretch of a file, between offset and size, that is
// not a hole. If there is none, it starts and ends at size.
func nextData(file *os.File, offset, size int64) (start, end int64) {
	start, err := file.Seek(offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return size, size
	} else if err != nil { // the file system does not tell
		return offset, size
	}
	end, err = file.Seek(start, unix.SEEK_HOLE)
	if err != nil || end <= start {
		end = size
	}
	return min(start, size), min(end, size)
}
