package session

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/snapshot"
)

// contentDigest fingerprints what a snapshot holds of a conversation: its messages,
// its inputs and its layers' state. The layout of its JSON plays no part.
//
// A fork may begin with a snapshot that was edited, and no event says how. So its
// first run records this digest, and a rewind compares it with what it has rebuilt.
func contentDigest(s *snapshot.Snapshot) string {
	sum := sha256.New()
	writeContent(sum, &s.Conversation)
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

func writeContent(w io.Writer, c *snapshot.Conversation) {
	for _, name := range slices.Sorted(maps.Keys(c.Inputs)) {
		fmt.Fprintf(w, "input %q ", name)
		writeCanonical(w, c.Inputs[name])
	}
	for _, original := range slices.Concat(c.Messages, c.Results, c.Queued) {
		m := *original
		m.Attachments = nil // they can be large, so they are not encoded
		writeCanonical(w, &m)
		for _, a := range original.Attachments {
			fmt.Fprintf(w, "file %q %q %x ", a.Name, a.MediaType, sha256.Sum256(a.Data))
		}
	}
	for _, layer := range c.Layers {
		if layer.HoldsState() {
			fmt.Fprintf(w, "layer %q ", layer.Name)
			writeCanonical(w, layer.State)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.Agents)) {
		fmt.Fprintf(w, "agent %q ", id)
		writeContent(w, c.Agents[id])
	}
}

// writeCanonical writes a value as JSON, with the keys of its objects in order.
func writeCanonical(w io.Writer, value any) {
	encoded, _ := schema.Encode(value) // the store refuses a snapshot that does not encode
	tree, _ := schema.Decode(encoded)
	fmt.Fprintf(w, "%q ", schema.Text(tree))
}
