// Package bounded reads input whole, unless it is past a limit.
package bounded

import (
	"fmt"
	"io"
)

// ReadAll returns all of r. Past limit bytes, which is a whole number of MiB, it
// stops with an error that has the name and the limit.
func ReadAll(r io.Reader, name string, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, limit>>20)
	}
	return data, err
}
