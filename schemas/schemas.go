// Package schemas holds the JSON Schemas of the formats that compose reads and
// writes. A test generates the files from the Go types, and fails if they differ.
package schemas

import "embed"

//go:embed *.json
var files embed.FS

// Names lists the schemas.
func Names() []string { return []string{"spec", "test", "answers", "result", "event", "snapshot"} }

// Get returns the named schema, or nil if there is none. That of a spec covers
// the built-in layer types.
func Get(name string) []byte {
	data, _ := files.ReadFile(name + ".json")
	return data
}
