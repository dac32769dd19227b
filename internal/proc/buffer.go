package proc

import (
	"fmt"
	"strings"
	"sync"

	"github.com/compose/compose/internal/secret"
)

// A Buffer drains output of any length and keeps its first Head and last Tail
// bytes. It is safe for concurrent use.
type Buffer struct {
	Head, Tail int
	// Secrets are masked before the output is cut, which could leave a part of one.
	Secrets secret.Set

	mu         sync.Mutex
	masker     secret.Stream
	head, tail []byte
	total      int64
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.Secrets) == 0 {
		b.keep(p)
		return len(p), nil
	}
	b.masker.Set = b.Secrets
	b.keep([]byte(b.masker.Next(string(p))))
	return len(p), nil
}

func (b *Buffer) keep(p []byte) {
	b.total += int64(len(p))
	n := min(len(p), b.Head-len(b.head))
	b.head = append(b.head, p[:n]...)
	b.tail = append(b.tail, p[max(n, len(p)-b.Tail):]...)
	if len(b.tail) > 2*b.Tail {
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-b.Tail:])]
	}
}

// String returns what was kept, with a marker for what was not.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	masker := b.masker // a copy, since more may be written
	held := masker.Flush()
	head := string(b.head)
	tail := string(b.tail[max(0, len(b.tail)-b.Tail):]) + held
	total := b.total + int64(len(held))
	dropped := total - int64(len(head)+len(tail))
	if dropped == 0 {
		return head + tail
	}
	return fmt.Sprintf("%s\n[cut: %d of %d bytes left out]\n%s", strings.ToValidUTF8(head, ""), dropped, total, strings.ToValidUTF8(tail, ""))
}
