package mcpserver_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

var manyValues = request("hello", `{"prompt": "Hi"}`, map[string]any{"padding": make([]int, 100_000)})

func TestAMessageOfTooManyValuesIsRefusedOverHTTP(t *testing.T) {
	s := newSite(t)
	connection := s.connect("ann", earlier, nil).ID()
	for _, headers := range [][]string{
		{"Mcp-Protocol-Version", latest, "Mcp-Method", "tools/call", "Mcp-Name", "hello"},
		{"Mcp-Protocol-Version", earlier, "Mcp-Session-Id", connection},
	} {
		status, reply := s.post("ann", manyValues, headers...)
		rig.Equal(t, status, 400)
		contains(t, reply.Get("error.message").Str, "more than 100000 values")
	}
	rig.Equal(t, len(s.runs("")), 0)
}

func TestARequestThatIsTooLargeIsAnsweredByItsIDOverStdio(t *testing.T) {
	s := newStore(t)
	contains(t, s.pipe(manyValues).Raw, "more than 100000 values", `"id":1`)
	long := `{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"` + strings.Repeat("x", 49<<20) + `"}}`
	contains(t, s.pipe(long).Raw, "larger than 48 MiB", `"id":"a"`)
}

func TestALinesEndingIsNoPartOfItsMessagesSize(t *testing.T) {
	call := request("hello", `{"prompt": "Hi"}`, nil)
	largest := call + strings.Repeat(" ", 48<<20-len(call))
	contains(t, newStore(t).pipe(largest+"\r").Raw, "Hello.")
}
