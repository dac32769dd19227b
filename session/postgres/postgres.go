// Package postgres keeps sessions in PostgreSQL, which the processes of many
// machines can share. Its tables are in the schema [Schema].
package postgres

import (
	"context"
	"embed"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/internal/sqlstore"
)

// Schema is the name of the database schema that holds the store.
const Schema = "compose"

// migrations/N.sql takes the tables from version N-1 to N.
//
//go:embed migrations
var migrations embed.FS

const (
	version       = 1
	migrationLock = 0x636d7073 // "cmps"
	defaultConns  = 16
)

// store is embedded under this name so that the field is not exported.
type store interface {
	session.Store
	session.EventSelector
}

// A Store is a [session.Store] in a PostgreSQL database.
type Store struct {
	store
	pool  *pgxpool.Pool
	owned bool
}

// Open connects to the database at a postgres:// URL, and is then like [New].
// The URL may set the pool's size, with pool_max_conns. Default: 16.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // it may quote the password
		return nil, runner.Errorf(runner.CodeInvalidRequest,
			"the store's URL cannot be read: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any @ / ? # or %% in the password percent-encoded, and check its parameters")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConns
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error { // for whoever shares the pool
		_, err := conn.Exec(ctx, "SET "+stallLimit)
		return err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, runner.Errorf(runner.CodeStoreError, "%w", err)
	}
	s, err := New(ctx, pool)
	if err != nil {
		pool.Close()
		return nil, err
	}
	s.owned = true
	return s, nil
}

// New returns a store on a pool of the caller's, and changes no setting of its
// connections. It makes the tables if need be; any number of processes may do
// so at once. Tables from a newer version are refused, and left as they are.
func New(ctx context.Context, pool *pgxpool.Pool) (*Store, error) {
	err := pgx.BeginTxFunc(ctx, pool, writing, func(tx pgx.Tx) error { return migrate(ctx, tx) })
	if err != nil {
		return nil, runner.Errorf(runner.CodeStoreError, "open the PostgreSQL store: %w", err)
	}
	now := "(CAST(extract(epoch FROM statement_timestamp()) * 1000000 AS BIGINT) * 1000)"
	return &Store{store: &sqlstore.Store{DB: database{pool}, Now: now, Lock: " FOR UPDATE"}, pool: pool}, nil
}

func migrate(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, migrationLock); err != nil {
		return err
	}
	// Asking first spares a role that only reads and writes the right to create.
	var hasSchema, hasVersion bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1),
		EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'store_version')`, Schema).Scan(&hasSchema, &hasVersion)
	if err == nil && !hasSchema {
		_, err = tx.Exec(ctx, `CREATE SCHEMA `+Schema)
	}
	if err == nil && !hasVersion {
		_, err = tx.Exec(ctx, `CREATE TABLE store_version (version INTEGER NOT NULL); INSERT INTO store_version VALUES (0)`)
	}
	var found int
	if err == nil {
		err = tx.QueryRow(ctx, `SELECT version FROM store_version`).Scan(&found)
	}
	if found > version {
		return fmt.Errorf("it has version %d and this program knows %d, so it was left as it is; upgrade the program", found, version)
	}
	for ; err == nil && found < version; found++ {
		var script []byte
		if script, err = migrations.ReadFile(fmt.Sprintf("migrations/%d.sql", found+1)); err == nil {
			_, err = tx.Exec(ctx, fmt.Sprintf("%s; UPDATE store_version SET version = %d", script, found+1))
		}
	}
	return err
}

// Pool returns the store's connections.
func (s *Store) Pool() *pgxpool.Pool { return s.pool }

// Close closes the pool, if [Open] made it.
func (s *Store) Close() error {
	if s.owned {
		s.pool.Close()
	}
	return nil
}
