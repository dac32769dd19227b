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
	want := "| CPU a turn of 10 / the peer's | at most 0.5 | 0.80 | **missed** |\n| CPU a turn of 10 / the floor's | at most 1.5 | 1.25 | met |\n\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestARateMeetsItsTargetByBeingHigher(t *testing.T) {
	measured := results{{"steps1", flows}: {3000}, {"steps1", dbos}: {1000}, {"steps64", flows}: {3000}, {"steps64", dbos}: {1000}}
	got := measured.targets()
	for _, want := range []string{"| at least 2 | 3.00 | met |", "| at least 5 | 3.00 | **missed** |"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
}
