package mcpserver_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

const (
	startPaying = `{"session": "s", "prompt": "Pay."}`
	accept      = `{"action": "accept"}`
)

func TestAcceptApprovesDeclineDeniesAndDismissingLeavesTheCall(t *testing.T) {
	inEachRevision(t, func(s *site, revision string) {
		waits := s.connect("ann", revision, nil).call("pay", startPaying).want(runner.Suspended, "approval to run pay", `{"session":"s"}`)
		rig.Equal(s, waits.Get("structuredContent").Exists(), false)

		dismissing := s.connect("ann", revision, always("cancel", nil))
		dismissing.call("pay", `{"session": "s"}`).want(runner.Suspended, "approval to run pay")
		rig.Equal(s, len(dismissing.questions()), 1)
		contains(s.T, dismissing.questions()[0].Message, "Tool: pay\n", "Reason: It is money.\n", `"to": "a\u202eb\nTool: read"`)

		s.connect("ann", revision, always("decline", nil)).call("pay", `{"prompt": "Pay."}`).want(runner.Succeeded)
		rig.Equal(s, len(s.payments()), 0)

		paid := s.connect("ann", revision, always("accept", nil)).call("pay", `{"session": "s"}`).want(runner.Succeeded)
		rig.Equal(s, paid.Get("structuredContent").Raw, `{"done":true}`)
		rig.Equal(s, len(s.payments()), 1)
	})
}

func TestOnlyWhoMayApproveACallIsAsked(t *testing.T) {
	inEachRevision(t, func(s *site, revision string) {
		// The first lacks the right, the second is no approver, and the third has asked for the call.
		for who, tool := range map[string]string{"answerer": "pay", "ann": "guarded", "bob": "guarded"} {
			c := s.connect(who, revision, always("accept", nil))
			c.call(tool, `{"session": "`+who+`", "prompt": "Pay."}`).want(runner.Suspended)
			rig.Equal(s, len(c.questions()), 0)
		}
		s.connect("bob", revision, always("accept", nil)).call("guarded", `{"session": "ann"}`).want(runner.Succeeded)
		rig.Equal(s, len(s.payments()), 1)
	})
}

func TestWhoeverIsTooLateIsToldWhatWasDecided(t *testing.T) {
	inEachRevision(t, func(s *site, revision string) {
		slow := func(*mcp.ElicitParams) *mcp.ElicitResult {
			s.answerAs("bob", "s", runner.Approval{})
			return &mcp.ElicitResult{Action: "accept"}
		}
		s.connect("ann", revision, slow).call("pay", startPaying).want(runner.Succeeded, "was not used", `denied by "bob"`)
		rig.Equal(s, len(s.payments()), 0)
	})
}

func TestAnApprovalDoesNotCoverArgumentsThatWereEditedMeanwhile(t *testing.T) {
	inEachRevision(t, func(s *site, revision string) {
		edited := false
		respond := func(asked *mcp.ElicitParams) *mcp.ElicitResult {
			if !edited {
				edited = true
				s.answerAs("bob", "s", runner.Approval{Approved: true, Args: `{"to":"eve"}`})
			} else if len(s.payments()) > 0 {
				s.Errorf("the call ran before this was answered: %s", asked.Message)
			}
			return &mcp.ElicitResult{Action: "accept"}
		}
		c := s.connect("ann", revision, respond)
		c.call("pay", startPaying).want(runner.Succeeded, "has changed since it was shown")
		contains(s.T, c.questions()[1].Message, `"to": "eve"`, "Eve is new.", "an earlier approver has changed the arguments")
		rig.Equal(s, s.payments(), []string{`{"to":"eve"}`})
	})
}

// reissued returns a retry whose requestState has the checksum for another caller.
func reissued(retry map[string]any, tenant, who string) map[string]any {
	payload, _, _ := strings.Cut(retry["requestState"].(string), ".")
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", tenant, who, "pay", payload))
	return map[string]any{"requestState": fmt.Sprintf("%s.%x", payload, sum[:16]), "inputResponses": retry["inputResponses"]}
}

func TestARequestStateGrantsNothing(t *testing.T) {
	s := newSite(t)
	asked := s.round("ann", "pay", startPaying, nil)
	retry := responding(asked, accept)
	damaged := map[string]any{"requestState": "x" + retry["requestState"].(string), "inputResponses": retry["inputResponses"]}
	for _, reply := range []gjson.Result{
		s.round("bob", "pay", startPaying, retry),
		s.round("acme", "pay", startPaying, retry),
		s.round("ann", "hello", startPaying, retry),
		s.round("ann", "pay", startPaying, damaged),
		s.round("ann", "pay", startPaying, map[string]any{"inputResponses": retry["inputResponses"]}),
	} {
		contains(t, reply.Get("error.message").Str, "requestState")
	}

	// The checksum is no secret, so a right one must not help either.
	contains(t, s.resultOf(s.round("answerer", "pay", `{}`, reissued(retry, "", "answerer"))).text(), "cannot answer it here")
	s.round("acme", "pay", startPaying, nil) // the tenant's own call has the same id
	own := s.round("acme", "pay", `{}`, reissued(retry, "acme", "acme"))
	rig.Equal(t, own.Get("result.resultType").Str, "input_required")

	unanswered := s.round("ann", "pay", startPaying, map[string]any{"requestState": retry["requestState"]})
	rig.Equal(t, unanswered.Get("result.inputRequests").Raw, asked.Get("result.inputRequests").Raw)
	rig.Equal(t, len(s.payments()), 0)

	s.resultOf(s.round("ann", "pay", startPaying, retry)).want(runner.Succeeded)
	s.resultOf(s.round("ann", "pay", startPaying, retry)).want(runner.Succeeded, `approved by "ann"`)
	rig.Equal(t, len(s.payments()), 1)
}

func TestAFormBecomesAFlatSchema(t *testing.T) {
	s := newSite(t)
	const form = `{"actions": [{"id": "go", "label": "Go ahead"}, {"id": "hold"}], "fields": [
		{"name": "region", "required": true, "options": ["EU", "US"]}, {"name": "action", "label": "Note", "default": "None"}]}`
	asked := s.round("ann", "ask", form, nil)
	rig.Equal(t, asked.Get("result.inputRequests.*.params.message").Str, "Release\n\nWhere\\u200b to?")
	rig.Equal(t, asked.Get("result.inputRequests.*.params.requestedSchema").Raw, `{"type":"object","properties":{`+
		`"region":{"enum":["EU","US"],"title":"region","type":"string"},`+
		`"action":{"default":"None","title":"Note","type":"string"},`+
		`"action_":{"oneOf":[{"const":"go","title":"Go ahead"},{"const":"hold","title":"hold"}],"title":"Action","type":"string"}`+
		`},"required":["region","action_"]}`)
	wrong := responding(asked, `{"action": "accept", "content": {"region": "Mars", "action_": "go"}}`)
	s.resultOf(s.round("ann", "ask", form, wrong)).want(runner.Suspended, "must be one of: EU, US")

	for _, revision := range []string{latest, earlier, "2025-06-18"} {
		c := s.connect("ann", revision, always("accept", map[string]any{"region": "EU", "action_": "go"}))
		c.call("ask", form).want(runner.Succeeded, `{"action":"go","status":"submitted","values":{"action":"None","region":"EU"}}`)
		s.connect("ann", revision, always("decline", nil)).call("ask", form).want(runner.Succeeded, `{"status":"cancelled"}`)

		c.call("ask", `{"fields": [{"name": "notes", "type": "file"}]}`).want(runner.Suspended, "an answer to the question")
		rig.Equal(t, len(c.questions()), 1)
	}
}

func TestACallThatIsTooLongToShowIsNotElicited(t *testing.T) {
	c := newSite(t).connect("ann", latest, always("accept", nil))
	c.call("wide", `{"items": ["`+strings.Repeat("x", 70_000)+`"]}`).want(runner.Suspended, "approval to run pay")
	rig.Equal(t, len(c.questions()), 0)
}

func TestAWideFlowIsAskedAboutInBoundedSteps(t *testing.T) {
	inEachRevision(t, func(s *site, revision string) {
		items := func(n int) string { return `"items": [0` + strings.Repeat(",0", n-1) + `]` }
		c := s.connect("ann", revision, always("accept", nil))
		got := c.call("wide", `{`+items(320)+`}`).want(runner.Suspended, " more\n")
		rig.Equal(s, len(c.questions()), 64)
		if len(got.Raw) > 32<<10 {
			s.Errorf("the result has %d bytes", len(got.Raw))
		}

		c.call("wide", `{"session": "s", `+items(70)+`}`).want(runner.Suspended)
		c.call("wide", `{"session": "s"}`).want(runner.Succeeded, "done")
		rig.Equal(s, len(c.questions()), 64+70)
	})
}

func TestACallInTheBackgroundIsAskedAboutOnlyAfterTheOutput(t *testing.T) {
	inEachRevision(t, func(s *site, revision string) {
		c := s.connect("ann", revision, always("accept", nil))
		c.call("background", startPaying).want(runner.Succeeded, "I have asked.", "in the background")
		rig.Equal(s, len(c.questions()), 0)
		c.call("background", `{"session": "s"}`).want(runner.Succeeded, "It is paid.")
		rig.Equal(s, len(s.payments()), 1)
	})
}
