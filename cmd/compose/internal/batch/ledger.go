package batch

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/compose/compose/internal/atomicfile"
	"github.com/compose/compose/internal/ids"
)

const ledgerVersion = 1

// A ledger is the hidden file beside the output that knows which rows were
// begun, and in which sessions. It is apart from the store, so that it can tell
// when the store is not the one that has them.
//
// Its first line is the batch's name, its second the header, and each later one
// an entry, of which a row's last counts. A file with only the name is version 0.
type ledger struct {
	path    string
	batch   string // starts the names of the rows' sessions
	resumed bool   // an earlier command made it
	header  header
	entries map[key]entry // by row, as they were before the batch ran

	mu   sync.Mutex // guards writes to the file
	file *os.File
	err  error // of a write, which may have torn a line that none may follow
}

type header struct {
	Version int    `json:"version"`
	Origin  origin `json:"origin"`           // of the last command
	Tenant  string `json:"tenant,omitempty"` // of the rows' sessions
	// SpecNames are those that went into the names of version 0's sessions.
	SpecNames []string `json:"spec_names,omitempty"`
}

// An entry says that a row was begun. It is on the disk before any of the row's
// tools runs, and after the store has the session.
type entry struct {
	Row     key    `json:"row"`          // of its id
	ID      string `json:"id,omitempty"` // as messages show it; empty if it is not known
	Session string `json:"session"`
	// Run is one of the session's runs. It tells the session from a later one of its name.
	Run string `json:"run,omitempty"`
	origin
	Unstored bool `json:"unstored,omitempty"` // it ran with no store
	// Finished says that the output has had the row's final line. If that line is
	// missing, a person has removed it.
	Finished bool `json:"finished,omitempty"`
}

// readLedger returns the ledger of an output. A new output gets a new one.
func readLedger(out *output) (*ledger, error) {
	l := &ledger{path: out.hidden(), batch: ids.New("b-")[:10], entries: map[key]entry{}}
	if !out.existed {
		return l, nil
	}
	data, err := os.ReadFile(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	name, rest, _ := bytes.Cut(data, []byte("\n"))
	name = bytes.TrimSpace(name)
	if len(name) == 0 {
		return l, nil
	}
	l.batch = string(name)
	l.resumed = true
	if err := l.decode(rest); err != nil {
		return nil, fmt.Errorf("%s, which records the rows that were begun, cannot be read: %w; restore it, or choose another --out", l.path, err)
	}
	return l, nil
}

func (l *ledger) decode(data []byte) error {
	// What follows the last line feed was torn by a crash, before its row did anything.
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	decoder := json.NewDecoder(bytes.NewReader(data))
	if !decoder.More() {
		return nil
	}
	if err := decoder.Decode(&l.header); err != nil {
		return err
	}
	if l.header.Version > ledgerVersion {
		return errors.New("a newer version of this program wrote it")
	}
	for {
		var e entry
		err := decoder.Decode(&e)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		l.entries[e.Row] = e
	}
}

// setTenant says whose the batch is. It refuses another tenant than the batch was begun for.
func (l *ledger) setTenant(tenant string) error {
	earlier := l.header.Tenant
	switch {
	case !l.resumed || earlier == tenant:
		l.header.Tenant = tenant
		return nil
	case earlier == "":
		return errors.New("this batch was begun with no tenant; leave --tenant out, or choose another --out")
	}
	return fmt.Errorf("this batch was begun for the tenant %q; name that with --tenant, or choose another --out", earlier)
}

// open replaces the file with what is in memory, and makes it ready for more entries.
func (l *ledger) open(current origin) error {
	l.header.Version = ledgerVersion
	l.header.Origin = current
	err := atomicfile.Stream(l.path, l.encode)
	if err != nil {
		return err
	}
	l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

func (l *ledger) encode(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	fmt.Fprintln(buffered, l.batch)
	encoder := json.NewEncoder(buffered)
	if err := encoder.Encode(l.header); err != nil {
		return err
	}
	for _, e := range l.entries {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// add appends an entry. It is safe for concurrent use.
func (l *ledger) add(e entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = json.NewEncoder(l.file).Encode(e)
	}
	return l.err
}

// addDurably is add that waits for the disk.
func (l *ledger) addDurably(e entry) error {
	if err := l.add(e); err != nil {
		return err
	}
	return l.file.Sync()
}

func (l *ledger) close() {
	if l.file != nil {
		l.file.Close()
	}
}
