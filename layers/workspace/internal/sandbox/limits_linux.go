package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const (
	watchInterval = 10 * time.Millisecond
	// maxBlindLooks is how often in a row a sandbox may fail to show its processes, as it
	// does while it is being set up.
	maxBlindLooks = 300
)

// impose sets the kernel's limits on a process, from which its children inherit them.
func (l Limits) impose(pid int) error {
	for resource, limit := range map[int]int64{unix.RLIMIT_DATA: l.Memory, unix.RLIMIT_FSIZE: l.FileSize} {
		if limit == 0 {
			continue
		}
		var now unix.Rlimit
		if err := unix.Prlimit(pid, resource, nil, &now); err != nil {
			return err
		}
		lower := unix.Rlimit{Cur: min(now.Cur, uint64(limit)), Max: min(now.Max, uint64(limit))}
		if err := unix.Prlimit(pid, resource, &lower, nil); err != nil {
			return err
		}
	}
	return nil
}

// watch looks at the sandbox whose first process is pid, until done is closed. It returns
// early, with the reason, if the sandbox has to be ended.
func (l Limits) watch(pid int, done <-chan struct{}) error {
	if l.Memory == 0 && l.Processes == 0 {
		return nil
	}
	root := fmt.Sprintf("/proc/%d/root", pid)
	blindLooks := 0
	for {
		select {
		case <-done:
			return nil
		case <-time.After(watchInterval):
		}
		processes, err := listProcesses(root)
		if err != nil {
			blindLooks++
		} else {
			blindLooks = 0
		}
		switch {
		case blindLooks > maxBlindLooks:
			return fmt.Errorf("the workspace's limits cannot be held on this machine: %w", err)
		case err != nil:
			continue
		case l.Processes > 0 && len(processes) > l.Processes:
			return fmt.Errorf("it had more than %d processes, the workspace's limits.processes", l.Processes)
		case l.Memory > 0 && usesMore(l.Memory, root, processes):
			return fmt.Errorf("it used more than %s, the workspace's limits.memory", humanize.IBytes(uint64(l.Memory)))
		}
	}
}

// listProcesses returns the folders in a sandbox's own /proc, but for that of bwrap itself.
func listProcesses(root string) ([]string, error) {
	var ours, theirs unix.Stat_t
	if err := unix.Stat("/proc", &ours); err != nil {
		return nil, err
	}
	if err := unix.Stat(root+"/proc", &theirs); err != nil {
		return nil, err
	}
	if ours.Dev == theirs.Dev {
		return nil, errors.New("the sandbox has no /proc of its own")
	}
	entries, err := os.ReadDir(root + "/proc")
	var folders []string
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			folders = append(folders, root+"/proc/"+entry.Name())
		}
	}
	return folders, err
}

// usesMore reports whether the processes, and the files that are kept in memory, exceed a limit.
func usesMore(limit int64, root string, processes []string) bool {
	for _, folder := range []string{"/tmp", "/dev"} {
		limit -= heldInMemory(root + folder)
	}
	// The quick count has a page again for each process that shares it.
	sizes := make([]int64, len(processes))
	var total int64
	for i, process := range processes {
		sizes[i], _ = sumFields(process+"/status", "RssAnon:", "RssShmem:")
		total += sizes[i]
	}
	for i, process := range processes {
		if total <= limit {
			break
		}
		share, isKnown := sumFields(process+"/smaps_rollup", "Pss_Anon:", "Pss_Shmem:")
		if isKnown {
			total += share - sizes[i]
		}
	}
	return total > limit
}

// heldInMemory returns the bytes in a tmpfs, and 0 for any other file system.
func heldInMemory(folder string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(folder, &stat) != nil || stat.Type != unix.TMPFS_MAGIC {
		return 0
	}
	return int64(stat.Blocks-stat.Bfree) * int64(stat.Bsize) //nolint:unconvert // the type of Bsize depends on the processor
}

// sumFields adds up lines such as "RssAnon: 12 kB" of a file in /proc, in bytes. A process
// that has ended is known to have none.
func sumFields(path string, names ...string) (sum int64, isKnown bool) {
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return 0, true
	}
	for _, name := range names {
		_, rest, found := strings.Cut(string(data), "\n"+name)
		if !found {
			return 0, false
		}
		number, _, _ := strings.Cut(rest, "kB")
		kibibytes, _ := strconv.ParseInt(strings.TrimSpace(number), 10, 64) // the kernel writes a number
		sum += kibibytes << 10
	}
	return sum, true
}
