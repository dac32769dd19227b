package sqlitedb

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"slices"
)

// wipeBatch is how many pages are changed in one transaction, which other writers wait for.
const wipeBatch = 500

// maxWipedPages keeps well within the size at which a page's first byte tells its kind. A page
// that is in no b-tree begins with a page's number, whose first byte is 0 or 1 below 1<<25.
const maxWipedPages = 30_000_000

// WipeUnused zeroes the unused space within a database's pages. It reads the whole file, and
// holds up other writers only briefly. The caller then empties the log.
//
// The setting secure_delete overwrites a row where it is. But when SQLite moves rows between
// pages, it can leave a copy in the middle of the old page, which that never reaches. VACUUM
// removes those too, but shuts out all writers while it copies the database.
func WipeUnused(ctx context.Context, db *sql.DB) error {
	var pages, autoVacuum int
	err := db.QueryRowContext(ctx, `SELECT page_count, auto_vacuum FROM pragma_page_count, pragma_auto_vacuum`).Scan(&pages, &autoVacuum)
	if err != nil {
		return err
	}
	if pages >= maxWipedPages || autoVacuum != 0 { // the latter adds pages of another kind
		_, err := db.ExecContext(ctx, `VACUUM`)
		return err
	}
	numbers, err := pagesToWipe(ctx, db)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(numbers, wipeBatch) {
		if err := Write(ctx, db, func(tx *sql.Tx) error { return wipePages(tx, batch) }); err != nil {
			return err
		}
	}
	return nil
}

// pagesToWipe leaves out the first page, which has only the file's header and the schema.
func pagesToWipe(ctx context.Context, db *sql.DB) ([]int64, error) {
	rows, err := db.QueryContext(ctx, `SELECT pgno, data FROM sqlite_dbpage WHERE pgno > 1`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var numbers []int64
	for rows.Next() {
		var number int64
		var page sql.RawBytes
		if err := rows.Scan(&number, &page); err != nil {
			return nil, err
		}
		if unused := unusedSpace(page); bytes.Count(unused, []byte{0}) < len(unused) {
			numbers = append(numbers, number)
		}
	}
	return numbers, rows.Err()
}

// wipePages reads each page again, since it may have changed before the write lock was taken.
func wipePages(tx *sql.Tx, numbers []int64) error {
	for _, number := range numbers {
		var page []byte
		if err := tx.QueryRow(`SELECT data FROM sqlite_dbpage WHERE pgno = $1`, number).Scan(&page); err != nil {
			return err
		}
		clear(unusedSpace(page))
		if _, err := tx.Exec(`UPDATE sqlite_dbpage SET data = $2 WHERE pgno = $1`, number, page); err != nil {
			return err
		}
	}
	return nil
}

// unusedSpace returns the part of a b-tree's page between its list of cells and their contents.
// It returns nil for any other page. See https://sqlite.org/fileformat2.html#b_tree_pages.
func unusedSpace(page []byte) []byte {
	var header int
	switch page[0] {
	case 2, 5: // an interior page of an index, or of a table
		header = 12
	case 10, 13: // a leaf
		header = 8
	default:
		return nil
	}
	cells := int(binary.BigEndian.Uint16(page[3:]))
	start := header + 2*cells
	end := int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}
