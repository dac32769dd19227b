package proc

import (
	"os"
	"strconv"
	"strings"
	"sync"
)

// bootID differs between machines, boots and process namespaces. It is empty on
// a system without /proc.
var bootID = sync.OnceValue(func() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(string(boot)) + namespace
})

// Born returns what sets a live process apart from every other that has had its
// id, or "" if there is no such process or the system does not say.
func Born(pid int) string {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	const state, startTime = 0, 19
	if err != nil || len(fields) <= startTime || fields[state] == "Z" {
		return ""
	}
	return bootID() + "@" + fields[startTime]
}

func sameBoot(born string) bool { return strings.HasPrefix(born, bootID()+"@") }
