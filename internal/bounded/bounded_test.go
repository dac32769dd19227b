package bounded_test

import (
	"crypto/rand"
	"io"
	"testing"

	"github.com/compose/compose/internal/bounded"
	"github.com/compose/compose/internal/testkit/rig"
)

func TestTheLimitIsReadAndEndlessInputIsNot(t *testing.T) {
	data, err := bounded.ReadAll(io.LimitReader(rand.Reader, 1<<20), "f", 1<<20)
	rig.Equal(t, []any{len(data), err}, []any{1 << 20, nil})
	_, err = bounded.ReadAll(rand.Reader, "f", 1<<20)
	rig.Equal(t, err.Error(), "f is larger than 1 MiB")
}
