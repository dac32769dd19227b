package spec_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/spec"
)

// expand decodes a template in which the variable V has a value. It shows each reference as <name>.
func expand(t *testing.T, source, value string) (string, error) {
	quoted, err := json.Marshal(source)
	rig.Must(t, err)
	file := `{"inputs": {"who": {}}, "layers": [{"type": "a", "config": {"prompt": ` + string(quoted) + `}}]}`
	env := spec.Env(func(name string) (string, bool) { return map[string]string{"V": value}[name], true })
	s, err := spec.LoadFS(rig.FS(file), "s.yaml", env)
	rig.Must(t, err)

	var decoded config
	c := spec.Check(s)
	c.Decode(&s.Layers[0], &decoded)
	return decoded.Prompt.Expand(func(ref spec.Ref) any { return "<" + ref.Name + ">" }), c.Problems().Err()
}

func TestAReferenceThatAVariableCompletesIsChecked(t *testing.T) {
	got, err := expand(t, "${in${env.V}}", "puts.who")
	rig.Must(t, err)
	rig.Equal(t, got, "<who>")

	got, err = expand(t, "${i${env.V}}", "1")
	rig.Must(t, err)
	rig.Equal(t, got, "${i1}")

	_, err = expand(t, "${in${env.V}}", "puts.woh")
	rig.Match(t, []string{fmt.Sprint(err)}, "…${inputs.woh} is not declared under inputs…")
}

var insideBraces = regexp.MustCompile(`\$\{[^{}\n]*\$\{`)

func FuzzDataInATemplateStaysText(f *testing.F) {
	f.Add("Hi ${inputs.who}, $${call.id} ${env.V}{call.key} ${ a }", "$")
	f.Add("${env.EMPTY:-a}$ {${env.V}} ${call.id}", "${inputs.who} $${env.V} ${env.$}")
	f.Fuzz(func(t *testing.T, source, data string) {
		const standIn = "\U0010fffd"
		if !utf8.ValidString(data) || data == "" || strings.Contains(source, standIn) {
			return
		}
		literal, err := expand(t, spec.Literal(data)+"${inputs.who}", "")
		rig.Must(t, err)
		rig.Equal(t, literal, data+"<who>")

		if insideBraces.MatchString(source) { // its author has asked for the data to be part of a reference
			return
		}
		want, err := expand(t, source, standIn)
		if err != nil {
			return
		}
		got, err := expand(t, source, data)
		rig.Must(t, err)
		rig.Equal(t, got, strings.ReplaceAll(want, standIn, data))
	})
}

func FuzzDuration(f *testing.F) {
	f.Add("1h 30m", uint32(1500))
	f.Add("1.5d", uint32(1001))
	f.Add("1e3", uint32(700))
	f.Fuzz(func(t *testing.T, written string, thousandths uint32) {
		var read, again spec.Duration
		if read.UnmarshalText([]byte(written)) == nil {
			rig.Must(t, again.UnmarshalText([]byte(read.String())))
			rig.Equal(t, again, read)
		}

		thousandths %= 20_000 // of so many days, a float64 has every nanosecond
		for suffix, unit := range map[string]time.Duration{"": time.Second, "d": 24 * time.Hour} {
			rig.Must(t, read.UnmarshalText(fmt.Appendf(nil, "%d.%03d%s", thousandths/1000, thousandths%1000, suffix)))
			rig.Equal(t, time.Duration(read), unit/1000*time.Duration(thousandths))
		}
	})
}
