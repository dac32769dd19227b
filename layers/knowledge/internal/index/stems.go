package index

import (
	"context"
	"database/sql"
	"strings"
)

// SQL cannot call FTS5's stemmer, so a query's words are written to a table of
// the connection's own, and read back as that table has indexed them.
const stemTables = `
CREATE VIRTUAL TABLE IF NOT EXISTS temp.query USING fts5 (words, content = '', columnsize = 0, tokenize = 'porter ascii');
CREATE VIRTUAL TABLE IF NOT EXISTS temp.stems USING fts5vocab (query, instance);`

// stem returns the term under which the index keeps each of the words.
func stem(ctx context.Context, conn *sql.Conn, words []string) ([]string, error) {
	if _, err := conn.ExecContext(ctx, stemTables); err != nil {
		return nil, err
	}
	// "Read-only" only keeps the transaction from taking the index's write lock.
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }() // empties the table again

	_, err = tx.ExecContext(ctx, "INSERT INTO temp.query (rowid, words) VALUES (1, ?)", strings.Join(words, " "))
	if err != nil {
		return nil, err
	}
	var stems []string
	err = each(ctx, tx, "SELECT term FROM temp.stems ORDER BY offset", nil, func(rows *sql.Rows) error {
		stems = append(stems, "")
		return rows.Scan(&stems[len(stems)-1])
	})
	return stems, err
}
