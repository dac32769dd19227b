package runner

// growStack gives a new goroutine the stack that decoding a tool's arguments needs.
// The runtime would otherwise grow it in the middle of that, which costs more, since
// it has to adjust every frame.
//
//go:noinline
func growStack() {
	var frame [4 << 10]byte
	keep(frame[:])
}

// keep stops the compiler from dropping a variable.
//
//go:noinline
func keep([]byte) {}
