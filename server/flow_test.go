package server

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/compose/compose/internal/hosting"
)

// payFlow waits for an approval of each of its items, and fails if it has none.
const payFlow = `
inputs: {items: {type: array}}
layers:
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - type: flow
    config:
      steps:
        - {id: empty, if: "${len(inputs.items) == 0}", fail: There is nothing to pay.}
        - {id: all, for_each: "${inputs.items}", steps: [{id: pay, call: ship, with: {n: "${index}"}}]}
      output: {paid: "${len(steps.all)}"}
`

func startPayFlow(c *client, session string, items int) answer {
	list := "[]"
	if items > 0 {
		list = "[0" + strings.Repeat(",0", items-1) + "]"
	}
	return c.run(fmt.Sprintf(`{"spec": "pay", "session": %q, "inputs": {"items": %s}}`, session, list))
}

func approveItem(c *client, session, id string) answer {
	return c.run(fmt.Sprintf(`{"spec": "pay", "session": %q, "deferred_tool_results": {"approvals": {%q: true}}}`, session, id))
}

func TestFlows(t *testing.T) {
	onEachStore(t, map[string]func(*site){
		"one runs with no prompt, and a failure names its step": func(s *site) {
			s.write(map[string]string{"pay.yaml": payFlow})
			c := s.start()
			id := startPayFlow(c, "one", 1).want(200, "status", "suspended").at("deferred_tool_calls.0.tool_call_id")
			c.get("/v1/pending").want(200, "pending.0.step", "pay[0]")
			approveItem(c, "one", id).want(200, "status", "succeeded", "output.paid", "1")
			startPayFlow(c, "none", 0).want(200, "error.code", "step_failed", "error.reason", "empty")
		},
		"an answer to one item of 200 lists the others": func(s *site) {
			s.write(map[string]string{"pay.yaml": payFlow})
			c := s.start()
			id := startPayFlow(c, "wide", 200).at(`deferred_tool_calls.#(step=="pay[137]").tool_call_id`)
			approveItem(c, "wide", id).want(200, "status", "suspended", "deferred_tool_calls.#", "199", "more_deferred", "",
				"deferred_tool_calls.0.step", "pay[0]", `deferred_tool_calls.#(step=="pay[137]")`, "")
			if got := s.shipped.Load(); got != 1 {
				s.Errorf("%d items ran", got)
			}
		},
		"a longer list is cut, and says by how much": func(s *site) {
			s.write(map[string]string{"pay.yaml": payFlow})
			c := s.start()
			id := startPayFlow(c, "wider", hosting.MaxBrief+10).at("deferred_tool_calls.0.tool_call_id")
			approveItem(c, "wider", id).want(200, "deferred_tool_calls.#", strconv.Itoa(hosting.MaxBrief), "more_deferred", "9")
		},
	})
}
