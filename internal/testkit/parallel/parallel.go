// Package parallel lets more tests run at once than there are cores.
package parallel

import (
	"flag"
	"runtime"
	"strconv"
)

// AtLeast raises the default of the flag -parallel to n, for a package whose
// tests spend their time waiting. Call it in TestMain, before flags are parsed.
func AtLeast(n int) {
	n = max(n, runtime.GOMAXPROCS(0))
	if err := flag.Set("test.parallel", strconv.Itoa(n)); err != nil {
		panic(err)
	}
}
