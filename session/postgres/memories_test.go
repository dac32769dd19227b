package postgres_test

import (
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session/postgres"
)

// Otherwise storetest would skip its tests of memories.
var _ runner.MemoryStore = (*postgres.Store)(nil)
