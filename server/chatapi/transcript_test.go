package chatapi

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func randomWords(random *rand.Rand) []string {
	words := make([]string, random.IntN(6))
	for i := range words {
		words[i] = []string{"a", "ab", "b ", " ", "\n", "é", "\x00"}[random.IntN(7)]
	}
	return words
}

// Whichever deltas are lost, and however often the model is asked for a turn, a transcript either
// adds up to the stored turns or says that it does not. It never says so if no call was discarded.
func TestATranscriptAddsUpToTheStoredTurns(t *testing.T) {
	var withdrawn, survived int
	for seed := range uint64(20_000) {
		random := rand.New(rand.NewPCG(seed, 0))
		lossRate := float64(random.IntN(4)) / 3
		var subject transcript
		var got strings.Builder
		var turns []string
		hasDiscarded, matches := false, true

		for turn := random.IntN(4); turn > 0 && matches; turn-- {
			var stored string
			for call := random.IntN(5) / 3; call >= 0; call-- {
				hasDiscarded = hasDiscarded || call > 0
				subject.startCall()
				stored = ""
				for _, word := range randomWords(random) {
					if random.Float64() >= lossRate {
						got.WriteString(subject.addDelta(len(stored), word))
					}
					stored += word
				}
			}
			stored = strings.ReplaceAll(stored, "\x00", "\uFFFD")
			if lossRate == 0 && !hasDiscarded && !strings.HasSuffix(got.String(), stored) && !isBlank(stored) {
				t.Fatalf("seed %d: %q was held back, with no delta lost", seed, stored)
			}
			var rest string
			rest, matches = subject.endTurn(stored)
			got.WriteString(rest)
			turns = append(turns, stored)
		}

		want := strings.Join(slices.DeleteFunc(turns, isBlank), "\n\n")
		switch {
		case matches && got.String() != want:
			t.Fatalf("seed %d: got %q, want %q", seed, got.String(), want)
		case !matches && !hasDiscarded:
			t.Fatalf("seed %d: %q was withdrawn for no reason", seed, got.String())
		case !matches:
			withdrawn++
		case hasDiscarded:
			survived++
		}
	}
	if withdrawn == 0 || survived == 0 {
		t.Errorf("of the runs with a discarded call, %d were withdrawn and %d were not", withdrawn, survived)
	}
}
