package sandbox

// Limits bound one command, with all that it starts. Zero is no bound.
//
// They need no cgroup, and hold for root too. The kernel holds the size of a file and the
// memory of each process. The sums over all processes are watched from outside.
type Limits struct {
	Memory    int64 // in bytes
	Processes int
	FileSize  int64 // in bytes
}
