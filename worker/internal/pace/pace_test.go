package pace

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
)

func TestCallsSlowDownTogetherAndSpeedUpAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var quotas Quotas
		acme := quotas.For("acme", time.Hour)
		// took admits some calls, and returns how long that took.
		took := func(calls int) time.Duration {
			start := time.Now()
			for range calls {
				rig.Equal(t, acme.Admit(t.Context(), "a"), 0)
			}
			return time.Since(start)
		}
		rig.Equal(t, took(100), 0)

		for range 5 { // these were all under way, so they count as one
			acme.Report("a", &llm.Error{RetryAfter: 3 * time.Second})
		}
		rig.Equal(t, quotas.For("acme", 0).Admit(t.Context(), "a"), 3*time.Second)
		rig.Equal(t, acme.Admit(t.Context(), "b"), 0)
		rig.Equal(t, quotas.For("globex", 0).Admit(t.Context(), "a"), 0)

		time.Sleep(3 * time.Second)
		rig.Equal(t, took(11), 10*firstGap)
		acme.Report("a", &llm.Error{RetryAfter: 24 * time.Hour})
		rig.Equal(t, acme.Admit(t.Context(), "a"), longestPause)
		time.Sleep(longestPause)
		rig.Equal(t, took(11), 20*firstGap)

		for range 20 {
			acme.Report("a", nil)
		}
		rig.Equal(t, took(100), 0)
	})
}
