package main

import (
	"context"
	"fmt"

	"github.com/compose/compose/internal/testkit/pgserver"
)

// poolSize is the number of connections that each contender's pool may hold.
const poolSize = 16

// newDatabase returns the URL of an empty database, and starts the server if need be.
// It drops the last one, so that no cleaning up after one contender is charged to the next.
func (l *lab) newDatabase(ctx context.Context) (url string, err error) {
	if l.postgres == nil {
		// Unlike /tmp, this folder is on a disk. Unlike the lab's, it is open to the user postgres.
		l.postgres, err = pgserver.Start("/var/tmp", true)
		if err != nil {
			return "", err
		}
	}
	for _, statement := range []string{"DROP DATABASE IF EXISTS bench WITH (FORCE)", "CREATE DATABASE bench", "CHECKPOINT"} {
		if err := pgserver.Exec(ctx, l.postgres.URL("postgres"), statement); err != nil {
			return "", err
		}
	}
	return fmt.Sprint(l.postgres.URL("bench"), "&pool_max_conns=", poolSize), nil
}

// close removes the database server, if one was started.
func (l *lab) close() error {
	if l.postgres == nil {
		return nil
	}
	return l.postgres.Remove()
}
