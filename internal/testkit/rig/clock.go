package rig

import "time"

// StillClock returns a clock that stays at the present time. In a run that has it as its
// Now, no wait that the run begins can end by itself, however short it is.
func StillClock() func() time.Time {
	now := time.Now()
	return func() time.Time { return now }
}
