package terminal

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/compose/compose/internal/text"
)

const (
	barCells    = 24
	barInterval = 100 * time.Millisecond
	clearLine   = "\r\x1b[K"
)

// A Bar shows on one line of a terminal how far some work is. Work that ends
// at once draws nothing. It is safe for concurrent use.
type Bar struct {
	Out io.Writer

	mu    sync.Mutex
	due   time.Time // of the next drawing; zero between pieces of work
	label string
	drawn bool
}

// Set reports progress.
func (b *Bar) Set(label string, done, total int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if now.Before(b.due) && label == b.label {
		return
	}
	if !b.due.IsZero() {
		part := float64(done) / float64(max(total, 1))
		full := min(int(part*barCells), barCells)
		line := fmt.Sprintf("%s%s %3.0f%% %s", strings.Repeat("█", full), strings.Repeat("░", barCells-full), 100*part, label)
		fmt.Fprint(b.Out, clearLine+text.Line(line, max(Width(b.Out)-1, 10)))
		b.drawn = true
	}
	b.due, b.label = now.Add(barInterval), label
}

// Clear removes the bar.
func (b *Bar) Clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drawn {
		fmt.Fprint(b.Out, clearLine)
	}
	b.due, b.drawn = time.Time{}, false
}
