package shell

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/compose/compose/internal/proc"
)

const (
	// A log file has the start of the output, and past that only its end.
	logHead = 8 << 20
	logTail = 256 << 10
	maxLog  = logHead + logTail + 256

	// shownBytes is how many bytes the model gets from each end of a job's new output.
	shownBytes = 8 << 10
)

// A log takes a job's output, in bounded memory and into a file of bounded size.
type log struct {
	path string

	mu       sync.Mutex
	redactor *redactor
	file     *os.File // nil once the job has ended
	failure  error    // the first error in writing or reading the file
	size     int64    // of the file
	overflow proc.Buffer
	unread   *proc.Buffer // nil if it has to be read from the file
	pending  int64        // the size of what is unread
	read     int64        // the offset in the file where that starts
}

func newLog(path string, r *redactor) (*log, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return &log{path: path, redactor: r, file: file, overflow: proc.Buffer{Tail: logTail}, unread: newUnread()}, err
}

func earlierLog(path string, offset int64) *log {
	return &log{path: path, redactor: newRedactor(nil, nil), read: offset, size: offset}
}

func newUnread() *proc.Buffer { return &proc.Buffer{Head: shownBytes, Tail: shownBytes} }

// Write never fails, since that would end the job.
func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keep(l.redactor.next(p))
	return len(p), nil
}

// keep adds masked output to what is unread, and to the file. Past logHead it goes
// to overflow instead, whose end is written to the file when the job ends.
func (l *log) keep(p []byte) {
	n, _ := l.unread.Write(p) // a buffer takes all
	l.pending += int64(n)
	room := min(int64(len(p)), logHead-l.size)
	l.save(p[:room])
	_, _ = l.overflow.Write(p[room:])
}

func (l *log) save(p []byte) {
	l.size += int64(len(p))
	if len(p) > 0 && l.failure == nil {
		_, l.failure = l.file.Write(p)
	}
}

func (l *log) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keep(l.redactor.flush())
	l.save([]byte(l.overflow.String()))
	l.file.Close()
	l.file = nil
	l.overflow = proc.Buffer{}
}

func (l *log) remove() { _ = os.Remove(l.path) } // a file that stays is deleted with the session

func (l *log) offset() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(l.read, maxLog)
}

// take returns both ends of the output that is new, and whether that is all of it.
func (l *log) take() (output string, whole bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unread == nil {
		l.reload()
	}
	output = l.unread.String() + l.redactor.preview()
	whole = l.pending <= 2*shownBytes
	l.unread = newUnread()
	l.pending = 0
	l.read = l.size
	output = strings.TrimSuffix(output, "\n")
	if l.failure != nil && !whole {
		output += fmt.Sprintf("\n[the log is incomplete: %v]", l.failure)
	}
	return output, whole
}

// reload reads from the file what an earlier run left unread. The file is missing
// if that run was on another machine, and there is then no output.
func (l *log) reload() {
	l.unread = newUnread()
	if file, err := os.Open(l.path); err == nil {
		defer file.Close()
		l.pending, l.failure = io.Copy(l.unread, io.NewSectionReader(file, l.read, maxLog))
		l.size += l.pending
	}
}
