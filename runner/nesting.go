package runner

import (
	"fmt"

	"github.com/compose/compose/internal/schema"
)

// maxStoredDepth bounds the levels of JSON that a run stores as it was given.
// encoding/json reads at most 10,000, which include those of the event or the
// snapshot around the value.
const maxStoredDepth = 9000

// checkNesting refuses JSON that could be stored, but not read back.
func checkNesting(raw []byte) error {
	if schema.Depth(raw) > maxStoredDepth {
		return fmt.Errorf("it is nested more than %d levels deep", maxStoredDepth)
	}
	return nil
}
