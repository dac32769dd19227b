package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/puddle/v2"
)

// A source gives connections from the program's pool, or from a reserve of one
// connection when that pool is slow to give any.
//
// The program's tools may share the pool, and hold all of it for as long as they
// run. The store has to go on meanwhile, or the very runs that called those tools
// would lose their leases.
type source struct {
	pool *pgxpool.Pool
	// delay is how long to wait for the pool alone, before also asking the reserve.
	delay time.Duration

	mu      sync.Mutex
	reserve *pgxpool.Pool // made when it is first needed
	closed  bool
}

// acquire returns a connection of the pool or of the reserve, whichever has one first.
func (s *source) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	ctx, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()

	fromReserve := make(chan *pgxpool.Conn, 1)
	timer := time.AfterFunc(s.delay, func() {
		conn, err := s.acquireReserve(ctx)
		if err == nil { // after a failure there is still the pool to wait for
			stopWaiting()
		}
		fromReserve <- conn
	})

	conn, err := s.pool.Acquire(ctx)
	if timer.Stop() { // the reserve was not asked
		return conn, err
	}
	stopWaiting()
	reserved := <-fromReserve
	if reserved == nil {
		return conn, err
	}
	if err == nil {
		conn.Release()
	}
	return reserved, nil
}

func (s *source) acquireReserve(ctx context.Context) (*pgxpool.Conn, error) {
	reserve, err := s.openReserve()
	if err != nil {
		return nil, err
	}
	return reserve.Acquire(ctx)
}

// openReserve returns a pool of one connection, made as the program's are.
func (s *source) openReserve() (*pgxpool.Pool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, puddle.ErrClosedPool
	}
	if s.reserve != nil {
		return s.reserve, nil
	}

	config := s.pool.Config() // a copy
	config.MaxConns = 1
	config.MinConns = 0
	config.MinIdleConns = 0
	config.MaxConnIdleTime = time.Minute
	reserve, err := pgxpool.NewWithConfig(context.Background(), config)
	s.reserve = reserve
	return reserve, err
}

// close closes the reserve, and leaves the program's pool open.
func (s *source) close() {
	s.mu.Lock()
	s.closed = true
	reserve := s.reserve
	s.mu.Unlock()

	if reserve != nil {
		reserve.Close()
	}
}
