package terminal

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/compose/compose/internal/text"
)

const (
	barCells    = 24
	barInterval = 100 * time.Millisecond
)

// ClearLine empties the line that the cursor is on.
const ClearLine = "\r\x1b[K"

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
		// On a narrow terminal the label matters more than the bar.
		cells := min(max(Width(b.Out)-utf8.RuneCountInString(label)-7, 0), barCells)
		full := min(int(part*float64(cells)), cells)
		line := fmt.Sprintf("%s%s %3.0f%% %s", strings.Repeat("█", full), strings.Repeat("░", cells-full), 100*part, label)
		fmt.Fprint(b.Out, ClearLine+text.Line(line, max(Width(b.Out)-1, 10)))
		b.drawn = true
	}
	b.due = now.Add(barInterval)
	b.label = label
}

// Clear removes the bar.
func (b *Bar) Clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drawn {
		fmt.Fprint(b.Out, ClearLine)
	}
	b.due = time.Time{}
	b.drawn = false
}
