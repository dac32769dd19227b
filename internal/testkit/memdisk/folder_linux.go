package memdisk

import "syscall"

// largeFolder returns /dev/shm if it has 2 GiB free, and otherwise "". A container's is much smaller.
func largeFolder() string {
	var space syscall.Statfs_t
	if err := syscall.Statfs("/dev/shm", &space); err != nil {
		return ""
	}
	if space.Bavail*uint64(space.Bsize) < 2<<30 {
		return ""
	}
	return "/dev/shm"
}
