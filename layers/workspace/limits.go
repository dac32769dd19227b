package workspace

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/workspace/internal/sandbox"
)

// Limits bound each script and command, together with all that it starts.
type Limits struct {
	Memory    string `json:"memory,omitempty" doc:"The memory of its processes and its /tmp together, such as 4GiB. Default: no limit."`
	Processes int    `json:"processes,omitempty" min:"1" doc:"How many processes it may have at once. Threads do not count. Default: no limit."`
	FileSize  string `json:"file_size,omitempty" doc:"The largest file that it can write, such as 500MB. Default: no limit."`
}

// With less than these, nothing could start. Such a number more likely lacks its unit.
const (
	leastMemory   = 4 << 20
	leastFileSize = 1000
)

func readLimits(b *compositor.Build, config *Config) sandbox.Limits {
	limits := &config.Limits
	if config.Sandbox == "off" && *limits != (Limits{}) {
		b.Errorf(&config.Sandbox, `limits cannot be held with "sandbox: off"; remove one or the other`)
	}
	return sandbox.Limits{
		Memory:    readSize(b, &limits.Memory, leastMemory),
		Processes: limits.Processes,
		FileSize:  readSize(b, &limits.FileSize, leastFileSize),
	}
}

func readSize(b *compositor.Build, written *string, least uint64) int64 {
	if *written == "" {
		return 0
	}
	size, err := humanize.ParseBytes(*written)
	switch {
	case err != nil || size > math.MaxInt64:
		b.Errorf(written, "expected a size such as 500MB or 4GiB, found %q", *written)
	case size < least:
		b.Errorf(written, "%d bytes is too little; write a size with its unit, such as 500MB or 4GiB", size)
	}
	return int64(size)
}

// inherit fills in the limits that a sub-agent leaves open with its caller's.
func inherit(own, callers sandbox.Limits) sandbox.Limits {
	return sandbox.Limits{
		Memory:    cmp.Or(own.Memory, callers.Memory),
		Processes: cmp.Or(own.Processes, callers.Processes),
		FileSize:  cmp.Or(own.FileSize, callers.FileSize),
	}
}

// describeLimits lists the limits that are set, or returns "".
func describeLimits(limits sandbox.Limits) string {
	var parts []string
	if limits.Memory > 0 {
		parts = append(parts, humanize.IBytes(uint64(limits.Memory))+" of memory")
	}
	if limits.Processes > 0 {
		parts = append(parts, fmt.Sprintf("%d processes", limits.Processes))
	}
	if limits.FileSize > 0 {
		parts = append(parts, humanize.IBytes(uint64(limits.FileSize))+" in a file")
	}
	return strings.Join(parts, ", ")
}
