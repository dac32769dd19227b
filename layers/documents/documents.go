// Package documents reads PDFs, notebooks, and Word, PowerPoint and Excel files as
// text. It is not a layer type. [layers.Builtin] has it already, and a program with a
// registry of its own adds it for attachments and for file_read:
//
//	registry = registry.WithDocumentReader(documents.Read)
package documents

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"

	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/layers/internal/document"
)

// The last few readings are kept, since an attachment is read to be masked, to be
// screened and to be sent, and file_read goes through a file in many calls.
const (
	maxKept      = 64
	maxKeptBytes = 64 << 20
)

type reading struct {
	kind doctype.Kind
	sum  [sha256.Size]byte
	text string
	err  error
}

var kept struct {
	sync.Mutex
	readings []reading // oldest first
	bytes    int
}

// Read is a [compositor.DocumentReader]. In the text, a line in brackets starts each
// page, slide, sheet or cell.
func Read(ctx context.Context, name string, data []byte) (string, error) {
	r := reading{kind: doctype.Of(name, data), sum: sha256.Sum256(data)}
	if earlier, found := recall(r); found {
		return earlier.text, earlier.err
	}
	r.text, r.err = document.Text(ctx, name, data)
	if !errors.Is(r.err, doctype.ErrUnfinished) {
		keep(r)
	}
	return r.text, r.err
}

func recall(wanted reading) (reading, bool) {
	kept.Lock()
	defer kept.Unlock()
	for _, r := range kept.readings {
		if r.sum == wanted.sum && r.kind == wanted.kind {
			return r, true
		}
	}
	return reading{}, false
}

func keep(r reading) {
	kept.Lock()
	defer kept.Unlock()
	kept.readings = append(kept.readings, r)
	kept.bytes += len(r.text)
	for len(kept.readings) > maxKept || kept.bytes > maxKeptBytes {
		kept.bytes -= len(kept.readings[0].text)
		kept.readings = slices.Delete(kept.readings, 0, 1)
	}
}
