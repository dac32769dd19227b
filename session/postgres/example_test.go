package postgres_test

import (
	"context"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
)

// The store shares a program's own pool.
func ExampleNew() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	store, err := postgres.New(ctx, pool)
	if err != nil {
		panic(err)
	}
	defer store.Close()
	waiting, err := session.New(store).Pending(ctx, session.PendingFilter{})
	fmt.Println(len(waiting), err)
}
