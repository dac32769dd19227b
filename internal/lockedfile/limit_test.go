package lockedfile_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/lockedfile"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

func TestASnapshotPastTheLimitLeavesTheFileAsItWas(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.json")
	file, err := lockedfile.Open(path)
	rig.Must(t, err)
	defer file.Close()
	s := snapshot.Start("s")
	rig.Must(t, file.Replace(s.Marshal))
	before := rig.Read(path)

	// The messages share one attachment, so they take 1 MiB here and 533 MiB as JSON.
	photo := &llm.Message{Role: llm.RoleUser, Attachments: []llm.Attachment{{Data: make([]byte, 1<<20)}}}
	s.Messages = slices.Repeat([]*llm.Message{photo}, 400)
	err = file.Replace(s.Marshal)
	if !errors.Is(err, snapshot.ErrTooLarge) || !strings.Contains(err.Error(), "512 MiB") {
		t.Errorf("got %v", err)
	}
	rig.Equal(t, rig.Read(path), before)
}
