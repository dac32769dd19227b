package main

import (
	"testing"

	"github.com/compose/compose/session"
	"github.com/compose/compose/session/storetest"
)

func TestTheStoreKeepsItsContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) session.Store { return newStore() })
}
