// Package runclock gives the command's runs the clock by which their waits begin and end.
package runclock

import "time"

// New returns the clock of one run. Only tests replace it, before any run, so that they
// need not be faster than a short timer or timeout.
var New = func() func() time.Time { return time.Now }
