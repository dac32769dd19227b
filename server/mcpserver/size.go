package mcpserver

import (
	"fmt"

	"github.com/compose/compose/internal/yamltree"
)

// maxInput bounds one message of a client, in bytes, as a server bounds a request's body.
const maxInput = 48 << 20

// checkSize refuses a message that is too large. It comes before the SDK, which
// decodes a message several times, and some of it value by value.
func checkSize(message []byte) error {
	if len(message) > maxInput {
		return fmt.Errorf("it is larger than %d MiB", maxInput>>20)
	}
	return yamltree.CheckValues(message, yamltree.AllLevels)
}
