package terminal

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestTheNextEventClearsAToolsProgress(t *testing.T) {
	var notes strings.Builder
	progress := Progress{Notes: &notes}
	progress.showStatus(runner.Event{}, &runner.ToolProgress{Name: "ship", Message: "1 of 2\nfiles"})
	progress.Show(runner.Event{Data: &runner.Warning{Message: "late"}})
	rig.Equal(t, notes.String(), "… ship: 1 of 2 files"+ClearLine+"warning: late\n")
}
