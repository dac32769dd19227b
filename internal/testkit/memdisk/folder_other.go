//go:build !linux

package memdisk

func largeFolder() string { return "" }
