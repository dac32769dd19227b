package session_test

import (
	"testing"

	"github.com/compose/compose/internal/testkit/memdisk"
	"github.com/compose/compose/internal/testkit/parallel"
)

func TestMain(m *testing.M) {
	parallel.AtLeast(4)
	memdisk.Use()
	m.Run()
}
