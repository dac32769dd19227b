package tokens_test

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/compose/compose/internal/tokens"
	"github.com/compose/compose/layers/history/tiktoken"
	"github.com/compose/compose/llm"
)

func TestEstimateErrsOnTheHighSide(t *testing.T) {
	source, err := os.ReadFile("tokens.go")
	if err != nil {
		t.Fatal(err)
	}
	noise := sha512.Sum512(nil)
	for name, text := range map[string]string{
		"English":  "The parcel left our warehouse on Monday, and it should be with you before the end of the week.",
		"German":   "Die Sendung hat unser Lager am Montag verlassen und dürfte spätestens Freitag bei Ihnen eintreffen.",
		"Russian":  "Посылка покинула наш склад в понедельник и должна прибыть до конца недели.",
		"Chinese":  "包裹已于周一离开我们的仓库，预计本周末之前送达。",
		"Japanese": "荷物は月曜日に倉庫を出ました。週末までに届く予定です。",
		"Korean":   "소포는 월요일에 창고를 떠났으며 주말 전에 도착할 예정입니다.",
		"Hindi":    "पार्सल सोमवार को हमारे गोदाम से निकल चुका है।",
		"emoji":    "📦🚚🧑‍🚀🇯🇵🫠",
		"JSON":     `{"id":48213,"items":[{"sku":"A-17","price":19.95}],"paid":true}`,
		"hex":      hex.EncodeToString(noise[:]),
		"base64":   base64.StdEncoding.EncodeToString(noise[:]),
		"Go":       string(source),
	} {
		counted, estimate := tiktoken.Count("gpt-4", text), tokens.Estimate(text)
		if t.Logf("%s: %.2f", name, float64(estimate)/float64(counted)); estimate < counted || estimate > 3*counted || estimate > tokens.Bound(text) {
			t.Errorf("%s: estimated %d, counted %d", name, estimate, counted)
		}
	}
}

func TestFiles(t *testing.T) {
	count := tokens.Counter(tokens.Bound)
	for _, tc := range []struct {
		mediaType, data string
		want            int
	}{
		{"image/png", "tiny", 1600},
		{"image/svg+xml", "<svg/>", 6},
		{"text/plain", "hello", 5},
		{"audio/wav", "\xff\xfe", 1600},
		{"application/pdf", "/Type /Pages /Type /Page /Type/Page", 6000},
		{"application/pdf", strings.Repeat("x", 120<<10), 9000},
	} {
		with := count.Message(&llm.Message{Attachments: []llm.Attachment{{MediaType: tc.mediaType, Data: []byte(tc.data)}}})
		if got := with - count.Message(&llm.Message{Attachments: []llm.Attachment{{}}}); got != tc.want {
			t.Errorf("%s: got %d, want %d", tc.mediaType, got, tc.want)
		}
	}
}
