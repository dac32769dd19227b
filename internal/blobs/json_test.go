package blobs_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/blobs"
	"github.com/compose/compose/internal/schema"
)

func TestHeldJSONIsWrittenAsTheEncoderWritesIt(t *testing.T) {
	long := strings.Repeat("7,", 1000)
	for name, end := range map[string]string{
		"compact":                     `7]`,
		"spaces in a string":          `"a \" <b> \u2028 ` + "\u2028" + `"]`,
		"a space outside":             ` 7]`,
		"a space after a backslash":   `"\\" ]`,
		"a line break after the list": "7]\n",
		"invalid":                     `]`,
	} {
		t.Run(name, func(t *testing.T) {
			raw := json.RawMessage("[" + long + end)
			want, wantErr := schema.Encode([]any{raw, []byte(long), raw})

			var deposit blobs.Deposit
			got, err := schema.Encode([]any{deposit.HoldJSON(raw), deposit.Hold([]byte(long)), deposit.HoldJSON(raw)})
			if err == nil {
				got = deposit.Expand(got)
			}
			if diff := cmp.Diff(fmt.Sprint(string(want), wantErr), fmt.Sprint(string(got), err)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
