package index

import (
	"context"
	"database/sql"

	"github.com/compose/compose/internal/sqlitedb"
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
	for done < len(missing) {
		// Each batch is committed, so that a failure keeps what was paid for.
		batch := missing[done:min(done+x.batchSize(), len(missing))]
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
	digests := make([][]byte, len(ids))
	texts := make([]string, len(ids))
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
