package tiktoken

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestARememberedCountIsTheLibrarysOwn(t *testing.T) {
	vocabulary := cl100k()
	random := rand.New(rand.NewPCG(1, 2))
	// Among so many, most pieces come again and hundreds share a slot with another.
	for range 20_000 {
		n := random.Int64N(8000)
		piece := strconv.FormatInt(n*n*n*n, 36)
		got := vocabulary.count(piece)
		if want := len(vocabulary.encoding.EncodeOrdinary(piece)); got != want {
			t.Fatalf("%q has %d tokens, want %d", piece, got, want)
		}
	}
}
