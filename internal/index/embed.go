package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/compose/compose/internal/sqlitedb"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

const (
	// embedBatch texts are embedded and committed at a time.
	embedBatch = 32
	// No model's window is too small for minEmbedChars.
	minEmbedChars = 100
)

// WithHeading is a chunk as a model judges it: a later chunk of a section may
// never name what it is about.
func WithHeading(heading, text string) string {
	if heading == "" {
		return text
	}
	return heading + "\n\n" + text
}

// embedMissing gives a vector to each text that has none, and counts them.
// Vectors are kept by content, so a moved file or an edit elsewhere in the file
// costs nothing. The caller holds the lock.
func (x *Index) embedMissing(ctx context.Context, progress Progress) (int, error) {
	if x.options.Embedder == nil {
		return 0, nil
	}
	var missing []int64
	const query = "SELECT min(id) FROM chunks WHERE digest NOT IN (SELECT digest FROM vectors) GROUP BY digest ORDER BY 1"
	err := each(ctx, x.db, query, nil, func(rows *sql.Rows) error {
		missing = append(missing, 0)
		return rows.Scan(&missing[len(missing)-1])
	})
	if err != nil {
		return 0, err
	}
	done := 0
	for batch := range slices.Chunk(missing, embedBatch) {
		progress("embedding", done, len(missing))
		if err := x.embedChunks(ctx, batch); err != nil {
			return 0, err
		}
		done += len(batch)
		progress("embedding", done, len(missing))
	}
	return done, sqlitedb.Write(ctx, x.db, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `
			DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM chunks);
			UPDATE state SET generation = generation + 1, embedded = generation + 1`)
		return err
	})
}

func (x *Index) embedChunks(ctx context.Context, ids []int64) error {
	digests, texts := make([][]byte, len(ids)), make([]string, len(ids))
	for i, id := range ids {
		var heading, body string
		if err := x.db.QueryRowContext(ctx, "SELECT digest, heading, text FROM chunks WHERE id = ?", id).Scan(&digests[i], &heading, &body); err != nil {
			return err
		}
		texts[i] = WithHeading(heading, body)
	}
	vectors, err := x.embed(ctx, texts)
	if err != nil {
		return err
	}
	return sqlitedb.Write(ctx, x.db, func(tx *sql.Tx) error {
		for i, v := range vectors {
			if _, err := tx.ExecContext(ctx, "INSERT INTO vectors VALUES (?, ?)", digests[i], v.bytes()); err != nil {
				return err
			}
		}
		return nil
	})
}

// embed returns unit vectors. A text too long for the model is found by
// halving the batch, and then shortened until it fits.
func (x *Index) embed(ctx context.Context, texts []string) ([]vector, error) {
	raw, err := x.options.Embedder.Embed(ctx, texts)
	if failure, ok := errors.AsType[*llm.Error](err); ok && failure.Code == llm.CodeContextOverflow {
		if half := len(texts) / 2; half > 0 {
			head, err := x.embed(ctx, texts[:half])
			if err != nil {
				return nil, err
			}
			tail, err := x.embed(ctx, texts[half:])
			return append(head, tail...), err
		}
		if chars := utf8.RuneCountInString(texts[0]); chars > minEmbedChars {
			return x.embed(ctx, []string{text.Head(texts[0], chars*2/3)})
		}
	}
	if err != nil {
		return nil, fmt.Errorf("embedder: %w", err)
	}
	if len(raw) != len(texts) {
		return nil, fmt.Errorf("embedder: got %d vectors for %d texts", len(raw), len(texts))
	}
	vectors := make([]vector, len(raw))
	for i, v := range raw {
		if len(v) == 0 || len(v) != len(raw[0]) {
			return nil, errors.New("embedder: got an empty vector, or vectors of different sizes")
		}
		vectors[i] = unit(v)
	}
	return vectors, nil
}

// resize embeds anew the chunks whose vectors are not of the given size, which
// means that another model now answers to the same name.
func (x *Index) resize(ctx context.Context, size int) error {
	return x.locked(ctx, func() error {
		err := sqlitedb.Write(ctx, x.db, func(tx *sql.Tx) error {
			if _, err := tx.ExecContext(ctx, "DELETE FROM vectors WHERE length(vector) != ?", 4*size); err != nil {
				return err
			}
			_, err := tx.ExecContext(ctx, "UPDATE state SET generation = generation + 1")
			return err
		})
		if err == nil {
			_, err = x.embedMissing(ctx, func(string, int, int) {})
		}
		return err
	})
}
