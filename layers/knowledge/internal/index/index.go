// Package index keeps a searchable copy of a set of files in SQLite: their
// words in FTS5 and, given an embedder, a vector for each chunk. Several
// processes may update and search one index at once.
package index

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/text/encoding"

	"github.com/compose/compose/internal/charset"
	"github.com/compose/compose/internal/sqlitedb"
	"github.com/compose/compose/layers/knowledge/internal/fts5"
	"github.com/compose/compose/llm"
)

// version rises whenever the tables or the analysis of words change.
const version = 1

// A chunk's id is never used twice, so one remembered from before an update
// cannot come to mean another tenant's text. The state's generation counts
// updates, and embedded is the last one whose chunks all had vectors.
const tables = `
CREATE TABLE files (
	id INTEGER PRIMARY KEY, source TEXT NOT NULL UNIQUE, within TEXT NOT NULL,
	stamp TEXT NOT NULL, problem TEXT NOT NULL, chunks INTEGER NOT NULL);
CREATE INDEX files_within ON files (within);
CREATE TABLE chunks (
	id INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
	digest BLOB NOT NULL, record TEXT NOT NULL, page INTEGER NOT NULL,
	first_line INTEGER NOT NULL, last_line INTEGER NOT NULL, heading TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX chunks_file ON chunks (file);
CREATE VIRTUAL TABLE words USING fts5 (lead, body, content = '', tokenize = 'porter ascii');
CREATE TABLE vectors (digest BLOB NOT NULL UNIQUE, vector BLOB NOT NULL);
CREATE TABLE state (generation INTEGER NOT NULL, embedded INTEGER NOT NULL);
INSERT INTO state VALUES (0, 0);
PRAGMA user_version = 1;`

// laterTables are added to an index that lacks them. They leave the tables above as
// they are, since an older program may share the file.
const laterTables = `
CREATE TABLE IF NOT EXISTS doubts (file INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, doubt TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS places (chunk INTEGER PRIMARY KEY REFERENCES chunks ON DELETE CASCADE, place TEXT NOT NULL);`

// Options say what an index holds and where it is kept.
type Options struct {
	Dir       string       // the folder for the index's own files
	Base      string       // the absolute folder that sources are named from
	Paths     []string     // files, folders and globs, absolute or from Base
	Encoding  string       // the name of that of the texts which are not UTF-8, if it is known
	Embedder  llm.Embedder // nil to search by words alone
	Model     string       // names the embedder; another name gets other vectors
	BatchSize int          // the most texts to embed at once; 0 for the default
}

// An Index is safe for concurrent use.
type Index struct {
	options  Options
	encoding encoding.Encoding
	path     string
	db       *sql.DB

	// batchLimit is the most texts that the embedder has turned out to take at
	// once, or 0 if it has refused no batch for its size.
	batchLimit atomic.Int64

	mu     sync.Mutex
	loaded *vectorSet
}

// Open opens the index for the options, or an empty one that [Index.Update]
// will fill. One that is no longer a database is made anew.
func Open(ctx context.Context, options Options) (*Index, error) {
	saved, err := charset.Lookup(options.Encoding)
	if err != nil {
		return nil, err
	}
	// The reader's version is in each file's stamp and not here, so that a new reader
	// keeps the index, and the vectors of the chunks that it does not change.
	identity := fmt.Appendf(nil, "%d 1 %q %q %q%s", version, options.Base, options.Paths, options.Model, options.Encoding)
	key := sha256.Sum256(identity)
	x := &Index{options: options, encoding: saved, path: filepath.Join(options.Dir, fmt.Sprintf("%x.db", key[:12]))}
	err = x.open(ctx)
	if sqlitedb.Damaged(err) {
		err = x.locked(ctx, func() error { return x.replace(ctx) })
	}
	if err != nil {
		return nil, err
	}
	return x, nil
}

func (x *Index) open(ctx context.Context) (err error) {
	x.db, err = sqlitedb.Open(ctx, x.path, sqlitedb.Rebuildable)
	if err != nil {
		return err
	}
	// Only an index that lacks a table takes the write lock, which an update may be holding.
	var complete bool
	err = x.db.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_schema WHERE name = 'places'").Scan(&complete)
	if err == nil && !complete {
		err = sqlitedb.Write(ctx, x.db, func(tx *sql.Tx) error { return addTables(ctx, tx) })
	}
	if err != nil {
		return errors.Join(x.explain(err), x.db.Close())
	}
	return nil
}

func addTables(ctx context.Context, tx *sql.Tx) error {
	var made bool
	if err := tx.QueryRowContext(ctx, "PRAGMA user_version").Scan(&made); err != nil {
		return err
	}
	statements := laterTables
	if !made {
		statements = tables + laterTables
	}
	_, err := tx.ExecContext(ctx, statements)
	return err
}

func (x *Index) replace(ctx context.Context) error {
	if err := x.open(ctx); !sqlitedb.Damaged(err) {
		return err // another process was first
	}
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Remove(x.path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return x.open(ctx)
}

// explain adds the remedy to an error that comes of a damaged file.
func (x *Index) explain(err error) error {
	if sqlitedb.Damaged(err) || errors.Is(err, fts5.ErrDamaged) {
		return fmt.Errorf("the index %s is damaged; delete it and it is built again: %w", x.path, err)
	}
	return err
}

// Close releases the database.
func (x *Index) Close() error { return x.db.Close() }

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// each calls visit for every row that a query returns.
func each(ctx context.Context, db querier, query string, args []any, visit func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
