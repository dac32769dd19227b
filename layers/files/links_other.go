//go:build !unix

package files

import "io/fs"

// isHardLinked reports false, since a FileInfo does not count links on these systems.
func isHardLinked(fs.FileInfo) bool { return false }
