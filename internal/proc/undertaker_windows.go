package proc

import "os"

// An Undertaker does nothing on Windows.
type Undertaker struct{}

// NewUndertaker returns nil.
func NewUndertaker(...*os.File) *Undertaker { return nil }

// Add does nothing.
func (*Undertaker) Add(int) {}

// Dismiss does nothing.
func (*Undertaker) Dismiss() {}
