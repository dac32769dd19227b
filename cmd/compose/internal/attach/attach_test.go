package attach_test

import (
	"io"
	"strings"
	"testing"

	"github.com/compose/compose/cmd/compose/internal/attach"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestReadingStopsOnceAMessageIsFull(t *testing.T) {
	var opened []string
	half := "%PDF-" + strings.Repeat(" ", runner.MaxMessageSize/2)
	_, err := attach.Read(func(path string) (io.ReadCloser, error) {
		opened = append(opened, path)
		return io.NopCloser(strings.NewReader(half)), nil
	}, "a", "b", "c")
	rig.Equal(t, opened, []string{"a", "b"})
	rig.Equal(t, err.Error(), "with b, the attachments are larger than 32 MiB")
}
