package proc

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// HasUnread reports whether a child has yet to read something that was written to its
// input. It is false where the system does not say.
func HasUnread(input io.Writer) bool {
	pipe, ok := input.(*os.File)
	if !ok {
		return false
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return false
	}
	unread := 0
	_ = raw.Control(func(fd uintptr) { // a closed pipe holds nothing
		unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ)
	})
	return unread > 0
}
