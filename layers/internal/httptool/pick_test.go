package httptool

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// leavesOf lists the single values that the paths select, but for nulls, each after its keys.
// It leaves out the indexes of lists, which picking changes. An empty path selects all.
func leavesOf(value gjson.Result, keys string, paths [][]string) (leaves []string) {
	isWhole := slices.ContainsFunc(paths, func(path []string) bool { return len(path) == 0 })
	if value.Type != gjson.JSON {
		if isWhole && value.Type != gjson.Null {
			return []string{keys + "=" + value.Raw}
		}
		return nil
	}
	for key, member := range value.ForEach {
		var rest [][]string
		for _, path := range paths {
			switch {
			case len(path) == 0:
				rest = append(rest, path)
			case path[0] == "*" || path[0] == key.String():
				rest = append(rest, path[1:])
			case value.IsArray() && !isIndex(path[0]):
				rest = append(rest, path)
			}
		}
		leaves = append(leaves, leavesOf(member, keys+strconv.Quote(key.Str), rest)...)
	}
	return leaves
}

func FuzzPickKeepsWhatIsNamedAndNothingElse(f *testing.F) {
	f.Add("items.id total", `{"total": 1.10, "items": [{"id": 9007199254740993, "pin": "x"}, null, 3, [{"id": {"a": []}}]]}`)
	f.Add("*.a 1", ` [{"a": "\"}", "b": 2}, {"\u0061": 3, "c": 4}] `)
	f.Fuzz(func(t *testing.T, paths, reply string) {
		pick, err := ParsePick(strings.Fields(paths))
		whole := gjson.Parse(reply)
		isShallow := strings.Count(reply, "[")+strings.Count(reply, "{") < maxPickDepth
		if err != nil || !json.Valid([]byte(reply)) || !utf8.ValidString(reply) || whole.Type != gjson.JSON || !isShallow {
			return
		}
		trimmed, err := pick.trim(&http.Response{Header: http.Header{"Content-Type": {"application/json"}}}, []byte(reply))
		if err != nil || !json.Valid(trimmed) {
			t.Fatalf("got %s, %v", trimmed, err)
		}
		got := leavesOf(gjson.ParseBytes(trimmed), "", [][]string{{}})
		if want := leavesOf(whole, "", pick); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
