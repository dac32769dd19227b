package index

import (
	"cmp"
	"context"
	"database/sql"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/compose/compose/internal/sqlitedb"
	"github.com/compose/compose/layers/internal/document"
)

// batchBytes of files go into one commit, which is what an interruption loses.
const batchBytes = 1 << 20

// A Report describes an index after an update.
type Report struct {
	Files, Chunks int       // what it holds
	Read, Removed int       // files that this update read, and dropped
	Embedded      int       // chunks that this update sent to the embedder
	Warnings      []Warning // of files that are missing, wholly or in part
	Doubts        []Warning // of files that may have been misread
}

// A Warning names a file and what is wrong with it.
type Warning struct {
	Message string
	within  string
}

// In reports whether the file lies in a [Query.Scope].
func (w Warning) In(scope string) bool {
	return strings.HasPrefix(w.within, Query{Scope: scope}.prefix())
}

// Progress is told how far a stage is: "reading" bytes or "embedding" chunks.
type Progress func(stage string, done, total int)

// Update brings the index into line with the files. It reads only those whose
// size, mode or time has changed, and keeps what it has done if it is cut short.
func (x *Index) Update(ctx context.Context, progress Progress) (Report, error) {
	if progress == nil {
		progress = func(string, int, int) {}
	}
	work, err := x.compare(ctx)
	if err != nil || work.none() {
		return work.report, x.explain(err)
	}
	var did Report
	err = x.locked(ctx, func() error {
		// Whoever held the lock may have done the work.
		work, err = x.compare(ctx)
		if err != nil {
			return err
		}
		did.Read = len(work.changed)
		did.Removed = len(work.removed)
		if err := x.apply(ctx, work, progress); err != nil {
			return err
		}
		did.Embedded, err = x.embedMissing(ctx, progress)
		return err
	})
	if err != nil {
		// A cancel ends the transaction, and the next statement reports only that.
		return Report{}, cmp.Or(ctx.Err(), x.explain(err))
	}
	after, err := x.compare(ctx)
	did.Files = after.report.Files
	did.Chunks = after.report.Chunks
	did.Warnings = after.report.Warnings
	did.Doubts = after.report.Doubts
	return did, err
}

// locked lets one updater work at a time, so that no text is embedded twice.
// The lock dies with its process.
func (x *Index) locked(ctx context.Context, work func() error) error {
	lock := flock.New(x.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

// A difference is the work that would bring the index up to date.
type difference struct {
	changed    []file
	removed    []string
	unembedded bool
	report     Report // of the index as it is
}

func (d difference) none() bool { return d.changed == nil && d.removed == nil && !d.unembedded }

func (x *Index) compare(ctx context.Context) (d difference, err error) {
	now, err := scan(ctx, x.options.Base, x.options.Paths)
	if err != nil {
		return d, err
	}
	d.report.Warnings = now.warnings
	stamps := map[string]string{}
	const query = "SELECT source, within, stamp, problem, coalesce(doubt, ''), chunks FROM files LEFT JOIN doubts ON file = id"
	err = each(ctx, x.db, query, nil, func(rows *sql.Rows) error {
		var source, within, stamp, problem, doubt string
		var chunks int
		if err := rows.Scan(&source, &within, &stamp, &problem, &doubt, &chunks); err != nil {
			return err
		}
		stamps[source] = stamp
		if !now.seen[source] {
			d.removed = append(d.removed, source)
		}
		if problem != "" {
			d.report.Warnings = append(d.report.Warnings, Warning{source + ": " + problem, within})
		}
		if doubt != "" {
			d.report.Doubts = append(d.report.Doubts, Warning{source + ": " + doubt, within})
		}
		d.report.Files += min(chunks, 1)
		d.report.Chunks += chunks
		return nil
	})
	if err != nil {
		return d, err
	}
	byMessage := func(a, b Warning) int { return cmp.Compare(a.Message, b.Message) }
	slices.SortFunc(d.report.Warnings, byMessage)
	slices.SortFunc(d.report.Doubts, byMessage)
	for _, f := range now.files {
		if stamps[f.source] != f.stamp {
			d.changed = append(d.changed, f)
		}
	}
	if x.options.Embedder != nil {
		err = x.db.QueryRowContext(ctx, "SELECT embedded < generation FROM state").Scan(&d.unembedded)
	}
	return d, err
}

func (x *Index) apply(ctx context.Context, work difference, progress Progress) error {
	total := 0
	done := 0
	for _, f := range work.changed {
		total += int(f.size)
	}
	for work.removed != nil || len(work.changed) > 0 {
		err := sqlitedb.Write(ctx, x.db, func(tx *sql.Tx) error {
			w, err := newWriter(ctx, tx)
			if err != nil {
				return err
			}
			for _, source := range work.removed {
				if err := w.remove(ctx, source); err != nil {
					return err
				}
			}
			work.removed = nil
			for start := done; len(work.changed) > 0 && done-start < batchBytes; work.changed = work.changed[1:] {
				f := work.changed[0]
				err := w.replace(ctx, x.read(ctx, f), func(part float64) {
					progress("reading", done+int(part*float64(f.size)), total)
				})
				if err != nil {
					return err
				}
				done += int(f.size)
			}
			return w.finish(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A reading is a file's chunks, and why any are missing.
type reading struct {
	file
	chunks  []document.Chunk
	problem string
	doubt   string
}

func (x *Index) read(ctx context.Context, f file) reading {
	r := reading{file: f}
	data, err := os.ReadFile(f.path)
	if err != nil {
		r.stamp = "" // the cause may pass, so the next update tries again
	} else {
		var read document.Reading
		read, err = document.Read(ctx, f.source, data, x.encoding)
		r.chunks = read.Chunks
		r.doubt = read.Doubt
	}
	if err != nil {
		r.problem = cause(err)
	}
	return r
}
