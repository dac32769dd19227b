package runner_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

// jsonMembers returns so many members of an object, all with one value.
func jsonMembers(count int, value string) string {
	members := make([]string, count)
	for i := range members {
		members[i] = fmt.Sprintf(`"k%d":%s`, i, value)
	}
	return strings.Join(members, ",")
}

func TestAResultInJSONMayHaveAnyNumberOfValues(t *testing.T) {
	result := "{" + jsonMembers(120_000, "[7]") + "}"
	answers, err := runner.ParseAnswers("a.json", []byte(`{"calls": {"c1": `+result+"}}"))
	rig.Must(t, err)
	if got, _ := answers.Calls["c1"].(json.RawMessage); string(got) != result {
		t.Errorf("the result was read as %.60s…", got)
	}
}

func TestAnswersThatWouldCostTooMuchAreRefused(t *testing.T) {
	many := jsonMembers(100_001, "7")
	for source, want := range map[string]string{
		`{"calls": {` + many + "}}":             "a: more than 100000 values are given",
		`{"approvals": {"c1": {` + many + "}}}": "a: approvals.c1: expected true, false or {approved, message, by, args}",
		"calls: {c1: {" + many + "}}":           "a: more than 100000 values or commas are given in YAML; use JSON",
	} {
		_, err := runner.ParseAnswers("a", []byte(source))
		rig.Equal(t, fmt.Sprint(err), want)
	}
}

func BenchmarkParseAnswers(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		for name, result := range map[string]string{
			"numbers": "[" + strings.Repeat("7,", count) + "7]",
			"escapes": "[" + strings.Repeat(`"\u00e9",`, count) + "7]",
			"keys":    "{" + jsonMembers(count, "7") + "}",
		} {
			data := []byte(`{"calls": {"c1": ` + result + "}}")
			b.Run(fmt.Sprint(count, " ", name), func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				b.ReportAllocs()
				for b.Loop() {
					_, err := runner.ParseAnswers("answers", data)
					rig.Must(b, err)
				}
			})
		}
	}
}
