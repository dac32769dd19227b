package main

import (
	"strings"
	"testing"
)

func TestTargetsAreJudgedByTheBetterPeer(t *testing.T) {
	measured := results{
		{"turn10", library}: {0.3, 9, 0.4}, {"turn10", eino}: {1}, {"turn10", fantasy}: {0.5}, {"turn10", floor}: {0.32},
		{"delta", library}: {1}, {"delta", eino}: {10}, // without fantasy's figure the better peer is unknown
	}
	_, got, _ := strings.Cut(measured.targets(), "---|\n")
	want := "| CPU a turn of 10 / the peer's | 0.5 | 0.80 | **missed** |\n| CPU a turn of 10 / the floor's | 1.5 | 1.25 | met |\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
