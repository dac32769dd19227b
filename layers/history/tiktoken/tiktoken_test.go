package tiktoken

import (
	"fmt"
	"strings"
	"testing"
)

func ExampleCount() {
	fmt.Println(Count("gpt-4o", "hello world"))
	// Output: 2
}

func TestEachModelGetsItsVocabulary(t *testing.T) {
	text := strings.Repeat("The parcel left on Monday. 包裹已于周一离开我们的仓库。 <|endoftext|>\n", 50)
	older, newer := len(cl100k().encoding.EncodeOrdinary(text)), len(o200k().encoding.EncodeOrdinary(text))
	for model, want := range map[string]int{
		"gpt-4": older, "gpt-3.5-turbo": older, "gpt-4o-mini": newer, "openai/GPT-5": newer, "o3": newer,
		"qwen3": older + older/10, "": older + older/10,
	} {
		if got := Count(model, text); got != want {
			t.Errorf("%q: got %d, want %d", model, got, want)
		}
	}
}

func TestPiecesAreShortAndWhole(t *testing.T) {
	for _, unit := range []string{"a", " ", "\n", "漢", "🙂", "\x80"} {
		for text := strings.Repeat(unit, 1000); text != ""; {
			end := pieceEnd(text)
			if end == 0 || end > maxPiece || end%len(unit) != 0 {
				t.Fatalf("%q: a piece of %d bytes", unit, end)
			}
			text = text[end:]
		}
	}
}

func BenchmarkCount(b *testing.B) {
	Count("gpt-4o", "load")
	for _, unit := range []string{"a", " ", "The parcel left on Monday. "} {
		for _, size := range []int{100 << 10, 1 << 20} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%.3q/%dKiB", unit, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Count("gpt-4o", text)
				}
			})
		}
	}
}
