package schema

import (
	"encoding/json"
	"errors"
	"os/exec"
	"regexp/syntax"
	"testing"
	"unicode/utf8"

	"github.com/compose/compose/internal/testkit/need"
)

// matchInNode reads a pattern and a value from each line. It answers whether they
// match, or null if the pattern is not valid.
const matchInNode = `
require("readline").createInterface({input: process.stdin}).on("line", line => {
	const [pattern, value] = JSON.parse(line)
	try { console.log(new RegExp(pattern, "u").test(value)) } catch { console.log(null) }
})`

func FuzzECMAPatternsAgreeWithNode(f *testing.F) {
	node := exec.CommandContext(f.Context(), need.Program(f, "node"), "-e", matchInNode)
	in, inErr := node.StdinPipe()
	out, outErr := node.StdoutPipe()
	if err := errors.Join(inErr, outErr, node.Start()); err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = node.Wait() }) // the context has ended it
	questions := json.NewEncoder(in)
	answers := json.NewDecoder(out)

	f.Add(`^(?!tmp)[a-z]+$`, "home\n")
	f.Add(`^(?<q>['"])x\k<q>(.)\2$`, "'x'aa")
	f.Add(`^[\uD83D\uDE00-\u{1F64F}]\s*?`, "😁")
	f.Add(`^\p{Script=Han}(?=\p{Letter})`, "水a")
	f.Add(`(?<!\.)a\b|\B\w{1,2}\d`, "aé")
	f.Add(`^[^]\cJ[^\S\x41[-]$`, "\n\n ")
	f.Fuzz(func(t *testing.T, pattern, value string) {
		// A longer value could keep Node busy for ever.
		if len(pattern) > 40 || len(value) > 10 || !utf8.ValidString(pattern) || !utf8.ValidString(value) {
			return
		}
		if _, err := syntax.Parse(pattern, syntax.Perl); err == nil { // it is read as RE2
			return
		}
		var matches *bool
		if err := errors.Join(questions.Encode([]string{pattern, value}), answers.Decode(&matches)); err != nil {
			t.Fatal(err)
		}
		compiled, err := compileECMA(pattern, new(budget))
		if err != nil || matches == nil {
			return
		}
		if got := compiled.match(value); got != Undecided && got != outcomeOf(*matches) {
			t.Errorf("%s %v for %q, and Node says %t", pattern, got, value, *matches)
		}
	})
}
