// Package memdisk keeps a package's temporary files in memory. That is for tests which make
// thousands of commits to throw-away stores, and would spend most of their time on syncing those.
package memdisk

import (
	"flag"
	"os"
)

// Use points TMPDIR at a folder in memory, if the machine has a large one. It leaves a TMPDIR
// that is set, and benchmarks keep the disk. Call it in TestMain. It parses the flags.
func Use() {
	flag.Parse()
	isBenchmark := flag.Lookup("test.bench").Value.String() != ""
	folder := largeFolder()
	if isBenchmark || folder == "" || os.Getenv("TMPDIR") != "" {
		return
	}
	if err := os.Setenv("TMPDIR", folder); err != nil {
		panic(err)
	}
}
