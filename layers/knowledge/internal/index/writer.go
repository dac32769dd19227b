package index

import (
	"context"
	"crypto/sha256"
	"database/sql"

	"github.com/compose/compose/layers/internal/document"
)

// A writer changes files' chunks within one transaction.
type writer struct {
	tx                                               *sql.Tx
	addFile, addChunk, addPlace, addWords, dropWords *sql.Stmt
}

func newWriter(ctx context.Context, tx *sql.Tx) (w *writer, err error) {
	prepare := func(query string) (statement *sql.Stmt) {
		if err == nil {
			statement, err = tx.PrepareContext(ctx, query)
		}
		return statement
	}
	w = &writer{
		tx:        tx,
		addFile:   prepare("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)"),
		addChunk:  prepare("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"),
		addPlace:  prepare("INSERT INTO places VALUES (?, ?)"),
		addWords:  prepare("INSERT INTO words (rowid, lead, body) VALUES (?, ?, ?)"),
		dropWords: prepare("INSERT INTO words (words, rowid, lead, body) VALUES ('delete', ?, ?, ?)"),
	}
	return w, err
}

// remove drops a file. FTS5 keeps no copy of the words, so it is told them
// again; that keeps its statistics those of an index built afresh.
func (w *writer) remove(ctx context.Context, source string) error {
	const query = "SELECT c.id, record, heading, text FROM chunks c JOIN files f ON f.id = file WHERE source = ? ORDER BY c.id"
	err := each(ctx, w.tx, query, []any{source}, func(rows *sql.Rows) error {
		var id int64
		var chunk document.Chunk
		if err := rows.Scan(&id, &chunk.Record, &chunk.Heading, &chunk.Text); err != nil {
			return err
		}
		lead, body := indexedWords(source, chunk)
		_, err := w.dropWords.ExecContext(ctx, id, lead, body)
		return err
	})
	if err != nil {
		return err
	}
	_, err = w.tx.ExecContext(ctx, "DELETE FROM files WHERE source = ?", source)
	return err
}

// replace stores a file's chunks, and tells progress what part of them is done.
func (w *writer) replace(ctx context.Context, r reading, progress func(part float64)) error {
	if err := w.remove(ctx, r.source); err != nil {
		return err
	}
	// Watching the context costs a goroutine a statement, and the transaction
	// ends with it anyway.
	ctx = context.WithoutCancel(ctx)
	file, err := insert(ctx, w.addFile, r.source, r.within, r.stamp, r.problem, len(r.chunks))
	if err != nil {
		return err
	}
	if r.doubt != "" {
		if _, err := w.tx.ExecContext(ctx, "INSERT INTO doubts VALUES (?, ?)", file, r.doubt); err != nil {
			return err
		}
	}
	for i, chunk := range r.chunks {
		digest := sha256.Sum256([]byte(WithHeading(chunk.Heading, chunk.Text)))
		id, err := insert(ctx, w.addChunk, file, digest[:16], chunk.Record, chunk.Page, chunk.Lines[0], chunk.Lines[1], chunk.Heading, chunk.Text)
		if err != nil {
			return err
		}
		if chunk.Place != "" {
			if _, err := w.addPlace.ExecContext(ctx, id, chunk.Place); err != nil {
				return err
			}
		}
		lead, body := indexedWords(r.source, chunk)
		if _, err := w.addWords.ExecContext(ctx, id, lead, body); err != nil {
			return err
		}
		if i%256 == 255 {
			progress(float64(i) / float64(len(r.chunks)))
		}
	}
	progress(1)
	return nil
}

func (w *writer) finish(ctx context.Context) error {
	_, err := w.tx.ExecContext(ctx, "UPDATE state SET generation = generation + 1")
	return err
}

func insert(ctx context.Context, statement *sql.Stmt, args ...any) (id int64, err error) {
	result, err := statement.ExecContext(ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}
