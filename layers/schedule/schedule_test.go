package schedule_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
)

func TestWrongSchedulesAreSpecErrors(t *testing.T) {
	const head = `inputs: {days: {type: integer, default: 1}}
layers:
- {type: model, config: {provider: script, script: [{text: done}]}}
- type: schedule
  config:
    `
	for config, want := range map[string]string{
		`{prompt: Go., cron: "0 9 * *"}`:                          `s.yaml:6:19: layers[1].config.cron: a cron line has five fields…this has 4…`,
		`{prompt: Go., cron: "0 0 9 * * *"}`:                      `…this has 6…"@every 30s"`,
		`{prompt: Go., cron: "0 24 * * *"}`:                       `…the hour cannot be "24"; …0 to 23…`,
		`{prompt: Go., cron: "*/0 * * * *"}`:                      `…the minute cannot be "*/0"…`,
		`{prompt: Go., cron: ", * * * *"}`:                        `…the minute cannot be ","…`,
		`{prompt: Go., cron: "0 0 * * monday"}`:                   `…the day of the week cannot be "monday"; …sun to sat…`,
		`{prompt: Go., cron: "0 0 30 2 *"}`:                       `…this line never fires…`,
		`{prompt: Go., cron: "TZ=UTC"}`:                           `…under the key timezone…`,
		`{prompt: Go., cron: "@dayly"}`:                           `…unknown name "@dayly"…did you mean "@daily"…`,
		`{prompt: Go., cron: "@every 1500ms"}`:                    `…a whole number of seconds…`,
		`{prompt: Go., cron: "@every 0s"}`:                        `…at least one…`,
		`{prompt: Go., cron: "@daily", timezone: Berlin}`:         `s.yaml:6:35: layers[1].config.timezone: unknown time zone "Berlin"; …Europe/Berlin…`,
		`{prompt: Go., cron: "@daily", timezone: Local}`:          `…may differ from one worker to the next…`,
		`{prompt: Go., cron: "@daily", session: " "}`:             `s.yaml:6:35: layers[1].config.session: a session's name is…`,
		`{prompt: Go., cron: "@daily", missed: all}`:              `…config.missed: …once, skip`,
		`{prompt: Go., cron: "@daily", inputs: {day: 1}}`:         `s.yaml:6:44: layers[1].config.inputs.day: the spec has no input "day"…"days"…`,
		`{prompt: Go., cron: "@daily", inputs: {days: tomorrow}}`: `s.yaml:6:44: layers[1].config.inputs.days: the input "days": …integer…`,
		`{cron: "@daily"}`:                                        `s.yaml:5:3: layers[1].config.prompt: a scheduled run needs a prompt…`,
		`{prompt: " ", cron: "@daily"}`:                           `…the prompt is blank`,
	} {
		t.Run(config, func(t *testing.T) {
			rig.Match(t, strings.Split(rig.Problems(head+config), "\n"), want)
		})
	}
}

func TestWhatAScheduleNeedsDependsOnItsSpec(t *testing.T) {
	const daily = `{type: schedule, config: {cron: "@daily"}}`
	const ownPrompt = `{type: prompt, config: {user: Go.}}`
	const usesSecret = `{type: tools, config: {tools: [{name: post, description: Post., command: [cat], env: {TOKEN: "${env.REPORT_TOKEN}"}}]}}`
	t.Setenv("REPORT_TOKEN", "a-long-secret-value")
	for name, test := range map[string]struct{ source, want string }{
		"a flow needs no prompt":  {"layers: [" + daily + ", {type: flow, config: {steps: [{value: 1}]}}]", ""},
		"the spec's prompt":       {rig.Spec([]string{daily, ownPrompt}), ""},
		"a required input":        {"inputs: {team: {}}\n" + rig.Spec([]string{daily, ownPrompt}), `…the input "team" is required…`},
		"a name that is too long": {"name: " + strings.Repeat("x", 180) + "\n" + rig.Spec([]string{daily, ownPrompt}), "…shorten them"},
		"a secret in an input": {
			"inputs: {team: {}}\n" + rig.Spec([]string{ownPrompt, usesSecret, `{type: schedule, config: {cron: "@daily", inputs: {team: "${env.REPORT_TOKEN}"}}}`}),
			"…inputs.team: this holds one of the spec's secrets…",
		},
	} {
		t.Run(name, func(t *testing.T) { rig.Match(t, []string{rig.Problems(test.source)}, test.want) })
	}
}

func TestExplainListsTheNextTicksButNotInASubAgent(t *testing.T) {
	scheduled := `{type: schedule, config: {cron: "30 9 * * mon", timezone: Asia/Tokyo, prompt: Go.}}`
	plan := rig.Plan(t, rig.Spec([]string{scheduled, "{type: agent, config: {spec: sub.yaml}}"})+"-- sub.yaml --\n"+rig.Spec([]string{scheduled}))
	notes := func(plan *compositor.Plan) []string {
		return plan.Layer("schedule").Value.(compositor.Explainer).Explain().Notes
	}
	rig.Match(t, notes(plan), `…"30 9 * * mon" (Asia/Tokyo), in a new session…`, "next Mon … 09:30:00 JST", "then Mon … 09:30:00 JST", "then Mon … 09:30:00 JST")
	rig.Match(t, notes(plan.Children()[0]), "has no effect in a sub-agent")
}
