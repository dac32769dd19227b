package spec

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
)

// A spec is read and checked anew each time that it is named, because an [Edit]
// may depend on its parent. Specs that name each other would multiply that cost,
// and these limits bound it.
const (
	maxNamedSpecs    = 500
	maxRepeatedBytes = 16 << 20
)

// A tally counts what is read for one spec and all that it names, at any depth.
// The zero value is ready for use, by one goroutine.
type tally struct {
	specs    int
	repeated int                        // the bytes of files that had been read before
	seen     map[[sha256.Size]byte]bool // by content, since a file has many paths
	infos    map[string]fs.FileInfo
	exceeded error // once it is set, nothing more is read
}

// addSpec counts one naming of a spec.
func (t *tally) addSpec() error {
	t.specs++
	if t.specs > maxNamedSpecs {
		t.exceeded = fmt.Errorf("more than %d sub-agents are named in all; a spec counts, with its own sub-agents, each time that it is named", maxNamedSpecs)
	}
	return t.exceeded
}

// addFile counts one reading of a file, whose use costs size bytes.
func (t *tally) addFile(content []byte, size int) error {
	if t.seen == nil {
		t.seen = map[[sha256.Size]byte]bool{}
	}
	sum := sha256.Sum256(content)
	if t.seen[sum] {
		t.repeated += size
	}
	t.seen[sum] = true
	if t.repeated > maxRepeatedBytes {
		t.exceeded = fmt.Errorf("files that are named more than once add more than %d MiB", maxRepeatedBytes>>20)
	}
	return t.exceeded
}

// stat asks about each path once. It returns nil if there is no such file.
func (t *tally) stat(path string) fs.FileInfo {
	info, known := t.infos[path]
	if !known {
		if t.infos == nil {
			t.infos = map[string]fs.FileInfo{}
		}
		info, _ = os.Stat(path) // reading the file reports the error
		t.infos[path] = info
	}
	return info
}
