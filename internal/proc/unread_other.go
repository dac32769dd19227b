//go:build !linux

package proc

import "io"

// HasUnread is false, since this system does not say what a child has yet to read.
func HasUnread(io.Writer) bool { return false }
