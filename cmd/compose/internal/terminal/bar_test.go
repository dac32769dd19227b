package terminal

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestABarDrawsOnlyForSlowWorkAndLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		bar := Bar{Out: &screen}
		bar.Set("quick", 1, 2)
		bar.Set("quick", 2, 2)
		bar.Clear()
		bar.Set("slow", 0, 4)
		time.Sleep(time.Second)
		bar.Set("slow", 1, 4)
		bar.Set("slow", 2, 4)
		bar.Set("next", 0, 4)
		bar.Clear()
		want := ClearLine + "██████░░░░░░░░░░░░░░░░░░ 25% slow" + ClearLine + "░░░░░░░░░░░░░░░░░░░░░░░░ 0% next" + ClearLine
		if screen.String() != want {
			t.Errorf("drew %q", screen.String())
		}
	})
}
