package proc

import (
	"fmt"
	"strings"
	"sync"
)

// A Buffer drains output of any length and keeps its first Head and last Tail
// bytes. It is safe for concurrent use.
type Buffer struct {
	Head, Tail int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += int64(len(p))
	n := min(len(p), b.Head-len(b.head))
	b.head = append(b.head, p[:n]...)
	if b.tail = append(b.tail, p[max(n, len(p)-b.Tail):]...); len(b.tail) > 2*b.Tail {
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-b.Tail:])]
	}
	return len(p), nil
}

// String returns what was kept, with a marker for what was not.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	head, tail := string(b.head), string(b.tail[max(0, len(b.tail)-b.Tail):])
	dropped := b.total - int64(len(head)+len(tail))
	if dropped == 0 {
		return head + tail
	}
	return fmt.Sprintf("%s\n[cut: %d of %d bytes left out]\n%s", strings.ToValidUTF8(head, ""), dropped, b.total, strings.ToValidUTF8(tail, ""))
}
