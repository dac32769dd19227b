//go:build race

package pdfium

// interpret is set under the race detector, which makes compiling the module take
// about a minute, and cannot see into compiled code anyway.
const interpret = true
