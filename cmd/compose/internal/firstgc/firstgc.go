// Package firstgc puts off the first garbage collection of a program that imports it.
//
// The runtime would collect at 4 MB, of which the initialisation of libraries takes
// most. So even the shortest command would pay for a collection that it does not need.
// This is a package, since main begins too late.
package firstgc

import (
	"os"
	"runtime"
	"runtime/debug"
)

// percent also scales the heap that the first collection waits for, to 12 MB.
const percent = 300

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(percent)
	// The first collection frees this object, and so restores the usual pace.
	runtime.AddCleanup(new(*byte), func(usual int) { debug.SetGCPercent(usual) }, usual)
}
