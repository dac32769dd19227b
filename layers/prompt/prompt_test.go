package prompt_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

const layered = `
inputs: {who: {default: Ann}}
layers:
- type: history
- {name: a, type: prompt, config: {system: 'A ${HOME} {{x}} $5', suffix: end of A, user: [one, 'two ${inputs.who}']}}
- {name: b, type: prompt, config: {system: B, system_file: b.md, suffix: end of B, user: three}}` + rig.Model +
	"\n-- b.md --\n\ufeffFor\r\n${inputs.who}.\r\n"

func TestPromptsJoinInOrderAndSuffixesInReverse(t *testing.T) {
	s := rig.Start(t, layered)
	s.Prompt("", llmtest.Say("ok"))
	rig.Equal(t, s.Requests[0].System, "A ${HOME} {{x}} $5\n\nB\n\nFor\nAnn.\n\nend of B\n\nend of A")
	rig.Equal(t, s.Told(), "user: one\n\ntwo Ann\n\nthree")
	s.Prompt("Mine, ${inputs.who}", llmtest.Say("ok"))
	rig.Equal(t, s.Told(), "user: Mine, ${inputs.who}")
}

func TestAnEditedPromptAppliesOnTheNextRun(t *testing.T) {
	s := rig.Start(t, layered)
	s.Prompt("Hi", llmtest.Say("ok"))
	rig.Equal(t, strings.Contains(s.JSON(), "end of"), false)
	s.Plan = rig.Plan(t, "layers:\n- type: history\n- {type: prompt, config: {system: New}}"+rig.Model)
	s.Prompt("Hi", llmtest.Say("ok"))
	rig.Equal(t, s.Requests[0].System, "New")
}

func TestTheDateHasNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2031, 3, 4, 12, 0, 0, 0, time.Local)))
		plan := rig.Plan(t, "layers:\n- {type: prompt, config: {system: Hi., date: yes}}"+rig.Model)
		rig.Equal(t, runner.Preview(plan, nil).System, "Hi.\n\nToday is Tuesday, 2031-03-04.")
	})
}

func TestMistakesInAPromptsFile(t *testing.T) {
	for file, want := range map[string]string{
		"other.md --\n":                            "cannot read p.md: file does not exist",
		"p.md --\ncaf\xe9":                         "p.md is not UTF-8 (byte 0xE9 on line 1; Windows-1252 or Latin-1?); save it as UTF-8",
		"p.md --\n${inputs.who}":                   "${inputs.who} is not declared under inputs",
		"p.md --\n" + strings.Repeat("a", 1<<20+1): "p.md is larger than 1 MiB",
	} {
		got := rig.Problems("layers:\n- {type: prompt, config: {system_file: p.md}}" + rig.Model + "-- " + file)
		rig.Equal(t, got, "s.yaml:2:27: layers[0].config.system_file: "+want)
	}
}
