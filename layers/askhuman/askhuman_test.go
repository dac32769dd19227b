package askhuman_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
)

var thanks = llmtest.Say("Thanks.")

func start(t *testing.T, config string) *rig.Session {
	return rig.Start(t, "layers:\n- type: history\n- {type: ask-human, config: {"+config+"}}"+rig.Model)
}

// ask returns a call with a question and further members.
func ask(members string) llmtest.Reply {
	return llmtest.Call("ask_human", strings.Replace(`{"question":" Go? ",`+members+"}", ",}", "}", 1))
}

func many(key, member string, n int) string {
	var items []string
	for i := range n {
		items = append(items, fmt.Sprintf(`{%q:"n%d"}`, member, i))
	}
	return fmt.Sprintf("%q:[%s]", key, strings.Join(items, ","))
}

func TestFormsAreNormalised(t *testing.T) {
	const head, submit = `{"question":"Go?","urgency":"normal","fields":[`, `],"actions":[{"id":"submit","label":"Submit"}]}`
	for members, want := range map[string]string{
		"":                                  head + submit,
		`"fields":"[{\"name\":\" why \"}]"`: head + `{"name":"why","type":"paragraph","label":"why"}` + submit,
		`"fields":[{"name":"to","options":["a",{"value":"b","label":"B"}]}]`: head +
			`{"name":"to","type":"select","label":"to","options":[{"value":"a","label":"a"},{"value":"b","label":"B"}]}` + submit,
	} {
		rig.Equal(t, string(start(t, "").Prompt("Hi", ask(members)).Deferred[0].Args), want)
	}
	rig.Equal(t, rig.Outcome(start(t, "").Prompt("Hi", ask(many("fields", "name", 8)+","+many("actions", "id", 4)))), "suspended [c1 ask_human result]")
}

func TestABadFormGoesBackToTheModel(t *testing.T) {
	const distinct = "each field needs a name of its own, and each action an id of its own"
	for _, test := range []struct{ config, members, want string }{
		{"", `"question":" "`, "the question is blank"},
		{"", many("fields", "name", 9), "fields: maximum 8 items required, but found 9 items"},
		{"", many("Fields", "name", 9), "fields: maximum 8 items required, but found 9 items"},
		{"", many("actions", "id", 5), "actions: maximum 4 items required, but found 5 items"},
		{"max_fields: 0", many("fields", "name", 1), "fields: maximum 0 items required, but found 1 items"},
		{"", `"urgency":"now"`, `urgency: value must be one of "normal", "high"`},
		{"", `"fields":[{"name":"a"},{"name":"a "}]`, distinct},
		{"", `"actions":[{"id":""}]`, distinct},
		{"", `"fields":[{"name":"a","type":"select"}]`, `the field "a" is a select, so it needs options that are distinct and not blank`},
		{"", `"fields":[{"name":"a","options":["x"],"default":"y"}]`, `the field "a" has a default that is not among its options`},
	} {
		s := start(t, test.config)
		s.Prompt("Hi", ask(test.members), thanks)
		rig.Equal(t, s.Told(), "c1 failed: This call did not run: its arguments are invalid: "+test.want)
	}
}

func TestAnswersAreCheckedAgainstTheForm(t *testing.T) {
	const (
		choice    = `"fields":[{"name":"to","required":true,"options":[{"value":"prod","label":"Live"},"test"]},{"name":"why","default":"none"}]`
		buttons   = `"actions":[{"id":"go","label":"Ship it"},{"id":"stop"}]`
		file      = `"fields":[{"name":"f","type":"file"}]`
		submitted = `c1: {"status":"submitted","action":`
		refused   = "invalid_request: the answer to c1 (ask_human): "
		noFile    = refused + `the field "f" takes a file as {name, media_type, data}, with its data in base64`
	)
	for _, test := range []struct{ form, answer, want string }{
		{"", "no", submitted + `"submit","message":"no"}`},
		{"", "1.10", submitted + `"submit","message":"1.10"}`},
		{"", "''", refused + "expected some text, or {status, action, values, message}"},
		{"", "{status: done}", refused + `unknown status "done"; expected one of: cancelled, submitted, timeout, unavailable`},
		{"", "{value: 1}", refused + `unknown field "value"`},
		{choice, "live", submitted + `"submit","values":{"to":"prod","why":"none"}}`},
		{choice, "{values: {to: test, why: ' '}}", submitted + `"submit","values":{"to":"test","why":""}}`},
		{choice, "{values: {to: test, why: null}}", submitted + `"submit","values":{"to":"test","why":"none"}}`},
		{choice, "moon", refused + `the field "to" must be one of: prod, test`},
		{choice, "{values: {whi: a}}", refused + "the form has no field \"whi\"; did you mean \"why\"?\nthe field \"to\" is required"},
		{choice, "{values: {to: [test]}}", refused + `the field "to" takes text`},
		{choice, "{status: cancelled, message: later}", `c1: {"status":"cancelled","message":"later"}`},
		{buttons, "ship it", submitted + `"go"}`},
		{buttons, "maybe", refused + "the action must be one of: go, stop"},
		{file, "{values: {f: notes.txt}}", noFile},
		{file, "{values: {f: {name: a, media_type: text/plain, data: '%'}}}", noFile},
	} {
		s := start(t, "")
		s.Prompt("Hi", ask(test.form))
		if answer := "calls: {c1: " + test.answer + "}"; strings.HasPrefix(test.want, refused) {
			rig.Equal(t, rig.Outcome(s.Resume(answer)), test.want)
		} else {
			s.Resume(answer, thanks)
			rig.Equal(t, s.Told(), test.want)
		}
	}
}

func TestFilesReachTheModelAsAttachments(t *testing.T) {
	s := start(t, "")
	s.Prompt("Hi", ask(`"fields":[{"name":"f","type":"file-list"}]`))
	s.Resume("calls: {c1: {values: {f: [{name: a.txt, media_type: text/plain, data: aGk=}]}}}", thanks)
	rig.Equal(t, s.Told(), `c1: {"status":"submitted","action":"submit","values":{"f":["a.txt"]}}`)
	rig.Equal(t, s.Requests[0].Messages[2].Attachments, []llm.Attachment{{Name: "a.txt", MediaType: "text/plain", Data: []byte("hi")}})
}

func TestARunAsksAgainAndAQuestionTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, "timeout: 1d")
		s.Prompt("Hi", ask(""))
		rig.Equal(t, rig.Outcome(s.Resume("calls: {c1: sure}", ask(""))), "suspended [c2 ask_human result]")
		time.Sleep(24*time.Hour - time.Second)
		rig.Equal(t, rig.Outcome(s.Resume("")), "suspended [c2 ask_human result]")
		time.Sleep(time.Second)
		s.Resume("", thanks)
		rig.Equal(t, s.Told(), `c2: {"status":"timeout"}`)
	})
}
