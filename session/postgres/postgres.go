// Package postgres keeps sessions in PostgreSQL, which the processes of many
// machines can share. Its tables are in the schema [Schema].
package postgres

import (
	"context"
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

// defaultConns is the size of the pool that [Open] makes.
const defaultConns = 16

// store is embedded under this name so that the field is not exported.
type store interface {
	session.Store
	session.ScheduleStore
	session.TenantStore
	session.DeleteStore
	session.UsageStore
}

// A Store is a [session.Store] in a PostgreSQL database.
type Store struct {
	store
	pool  *pgxpool.Pool
	owned bool // Open made the pool

	// The statements that make the plain writes.
	openings *joint[*session.Opening]
	appends  *joint[*commitWrite]
	ends     *joint[*commitWrite]

	// Leases are renewed through a source of their own, so that a renewal waits only
	// for the plain commits that share its statement.
	renewals      session.Store
	generalSource *source
	renewalSource *source
}

// Open connects to the database at a postgres:// URL, and is then like [New].
// The URL may set the pool's size, with pool_max_conns. Default: 16.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // err is left out, because it may quote the password
		return nil, runner.Errorf(runner.CodeInvalidRequest,
			"the store's URL cannot be read: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any @ / ? # or %% in the password percent-encoded, and check its parameters")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConns
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	// Other users of Store.Pool get the same limit on stalled transactions.
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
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
//
// The program's tools may use the pool too, even all of it. When the pool is slow
// to give a connection, the store opens up to two of its own with the pool's
// configuration. [Store.Close] closes those.
func New(ctx context.Context, pool *pgxpool.Pool) (*Store, error) {
	err := pgx.BeginTxFunc(ctx, pool, writing, func(tx pgx.Tx) error { return migrate(ctx, tx) })
	var isSerializable bool
	if err == nil {
		err = pool.QueryRow(ctx, `SELECT current_setting('default_transaction_isolation') = 'serializable'`).Scan(&isSerializable)
	}
	if err != nil {
		return nil, runner.Errorf(runner.CodeStoreError, "open the PostgreSQL store: %w", err)
	}
	s := &Store{
		pool:          pool,
		generalSource: &source{pool: pool, delay: 100 * time.Millisecond},
		renewalSource: &source{pool: pool, delay: 20 * time.Millisecond},
	}
	s.store = storeOn(s.generalSource, isSerializable)
	s.renewals = storeOn(s.renewalSource, isSerializable)
	s.openings = newJoint(s.generalSource, sessionOf, beginStatement, scanOpened)
	s.appends = newJoint(s.renewalSource, runOf, appendStatement, scanReply)
	s.ends = newJoint(s.generalSource, runOf, endStatement, scanReply)
	return s, nil
}

// now is the database's time, in nanoseconds.
const now = "(CAST(extract(epoch FROM statement_timestamp()) * 1000000 AS BIGINT) * 1000)"

func storeOn(source *source, isSerializable bool) *sqlstore.Store {
	db := database{source: source, lookups: &lookups{source: source}, isSerializable: isSerializable}
	return &sqlstore.Store{DB: db, Now: now, Lock: " FOR UPDATE"}
}

// Pool returns the store's connections.
func (s *Store) Pool() *pgxpool.Pool { return s.pool }

// Close closes the store's own connections, and the pool if [Open] made it.
func (s *Store) Close() error {
	s.generalSource.close()
	s.renewalSource.close()
	if s.owned {
		s.pool.Close()
	}
	return nil
}
