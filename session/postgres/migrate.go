package postgres

import (
	"context"
	"embed"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// migrations/N.sql takes the tables from version N-1 to N.
//
//go:embed migrations
var migrations embed.FS

const (
	version       = 2
	migrationLock = 0x636d7073 // "cmps"
)

// migrate brings the tables up to this program's version. The lock makes
// processes that start together take turns.
func migrate(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, migrationLock); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `SET LOCAL search_path = `+Schema); err != nil {
		return err
	}
	if err := ensureVersionTable(ctx, tx); err != nil {
		return err
	}
	var found int
	if err := tx.QueryRow(ctx, `SELECT version FROM store_version`).Scan(&found); err != nil {
		return err
	}
	if found > version {
		return fmt.Errorf("it has version %d and this program knows %d, so it was left as it is; upgrade the program", found, version)
	}

	for next := found + 1; next <= version; next++ {
		script, err := migrations.ReadFile(fmt.Sprintf("migrations/%d.sql", next))
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, fmt.Sprintf("%s\n; UPDATE store_version SET version = %d", script, next)); err != nil {
			return err
		}
	}
	return nil
}

// ensureVersionTable makes the schema and its first table, if they are missing.
// It asks first, since IF NOT EXISTS needs the right to create even when they exist.
func ensureVersionTable(ctx context.Context, tx pgx.Tx) error {
	const whatExists = `SELECT
		EXISTS (SELECT FROM pg_namespace WHERE nspname = $1),
		EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'store_version')`
	var hasSchema, hasTable bool
	if err := tx.QueryRow(ctx, whatExists, Schema).Scan(&hasSchema, &hasTable); err != nil {
		return err
	}
	if !hasSchema {
		if _, err := tx.Exec(ctx, `CREATE SCHEMA `+Schema); err != nil {
			return err
		}
	}
	if hasTable {
		return nil
	}
	_, err := tx.Exec(ctx, `CREATE TABLE store_version (version INTEGER NOT NULL); INSERT INTO store_version VALUES (0)`)
	return err
}
