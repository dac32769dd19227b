package text

import (
	"fmt"
	"strings"
	"time"
)

// Duration writes a duration as briefly as a spec or a flag can, as in 3d or 1h30m.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	if d > 0 && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	written := d.String()
	if d != 0 && d%time.Minute == 0 {
		written = strings.TrimSuffix(written, "0s")
	}
	if d != 0 && d%time.Hour == 0 {
		written = strings.TrimSuffix(written, "0m")
	}
	return written
}
