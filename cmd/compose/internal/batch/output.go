package batch

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/compose/compose/internal/atomicfile"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
)

// A line is one row's result in the output.
type line struct {
	ID json.RawMessage `json:"id"`
	*runner.Result
	// The row's origin. The fields are written out so that they hide any of the result's.
	Spec       string `json:"spec,omitempty"`
	Model      string `json:"model,omitempty"`
	SpecDigest string `json:"spec_digest,omitempty"`
	// Notes are those of the row's [RowObserver].
	Notes json.RawMessage `json:"notes,omitempty"`
}

func (l line) origin() origin { return origin{Spec: l.Spec, Model: l.Model, Digest: l.SpecDigest} }

// An output is the file of results. The store is the truth, so a line that a
// crash has lost or torn is written again, from there.
type output struct {
	path    string
	existed bool // before this command

	lock *flock.Flock
	file *os.File
	err  error // of a write, which may have torn a line that none may follow
}

// hidden returns the path of the ledger.
func (o *output) hidden() string {
	return filepath.Join(filepath.Dir(o.path), "."+filepath.Base(o.path)+".batch")
}

// claim keeps other processes from the output. It changes nothing in it.
func claim(path string) (*output, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	info, err := os.Stat(path)
	if path == "-" || err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; the output is read again when the batch goes on", path)
	}
	o := &output{path: path}
	o.lock = flock.New(o.hidden() + ".lock")
	locked, err := o.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if !locked {
		return nil, runner.Errorf(runner.CodeConflict, "another batch is writing %s", path)
	}
	// Another batch may have made the file just before it let go of the lock.
	_, err = os.Stat(path)
	o.existed = err == nil
	return o, nil
}

// each visits the lines that are there. It reports whether the last is whole,
// and passes over one that a crash has torn.
func (o *output) each(visit func(raw []byte, l line) error) (whole bool, err error) {
	f, err := os.Open(o.path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	lines := bufio.NewReader(f)
	for number := 1; ; number++ {
		raw, err := lines.ReadBytes('\n')
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return false, err
		}
		content := bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\ufeff")))
		l, isLine := parseLine(content)
		harmless := len(content) == 0 || !isLine && last && torn(content)
		if isLine {
			if err := visit(content, l); err != nil {
				return false, err
			}
		} else if !harmless {
			return false, fmt.Errorf("%s:%d: this is not the result of a row, so the file was left as it is; choose another --out", o.path, number)
		}
		if last {
			return len(raw) == 0, nil
		}
	}
}

func parseLine(content []byte) (l line, ok bool) {
	err := json.Unmarshal(content, &l)
	return l, err == nil && l.ID != nil && l.Result != nil && l.Status != ""
}

// torn reports whether content is the start of a line, or the zeros that a loss of power leaves.
func torn(content []byte) bool {
	const start = `{"id":`
	written := string(bytes.TrimRight(content, "\x00"))
	return !json.Valid(content) && (strings.HasPrefix(written, start) || strings.HasPrefix(start, written))
}

// open makes the output ready for more lines. If keep is set, only the lines that it accepts stay.
func (o *output) open(keep func(line) bool) (err error) {
	if keep != nil {
		err = atomicfile.Stream(o.path, func(w io.Writer) error {
			_, err := o.each(func(raw []byte, l line) (err error) {
				if keep(l) {
					_, err = w.Write(append(raw, '\n'))
				}
				return err
			})
			return err
		})
	}
	if err == nil {
		o.file, err = os.OpenFile(o.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	}
	return err
}

func (o *output) write(l line) error {
	data, err := schema.Encode(l)
	if err == nil && o.err == nil {
		_, o.err = o.file.Write(append(data, '\n'))
	}
	return cmp.Or(err, o.err)
}

func (o *output) close() {
	if o.file != nil {
		o.file.Close()
	}
	o.lock.Close()
}
