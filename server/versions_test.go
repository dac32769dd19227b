package server

import (
	"strings"
	"testing"

	"github.com/compose/compose/session"
)

func TestSpecsThatChange(t *testing.T) {
	onEachStore(t, map[string]func(*site){
		"a run waits for the version that accepted it": runWaitsForItsVersion,
		"what runs nothing needs no spec":              closingNeedsNoSpec,
		"steering is bounded":                          steeringIsBounded,
	})
}

const shop = `
layers:
  - type: history
  - {type: context, config: {values: {customer: mill}}}
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{id: c1, name: ship}, {id: c2, name: ship}]}, {text: Done.}]}}
`

func runWaitsForItsVersion(s *site) {
	newer := map[string]string{"shop.yaml": shop + "inputs: {language: {default: en}}\n"}
	s.write(newer)
	front := s.start(noWorkers)
	run := front.begin(`{"spec": "shop", "prompt": "A kettle.", "inputs": {"language": "de"}}`)

	s.write(map[string]string{"shop.yaml": shop})
	old := s.start()
	eventually(s.T, "the old node has met the run", func() bool { return strings.Contains(old.log.String(), "does not fit") })
	front.get(run).want(200, "status", "queued")

	s.write(newer)
	s.start().get(run+"?wait=50s").want(200, "status", "suspended")
}

func closingNeedsNoSpec(s *site) {
	s.write(map[string]string{"shop.yaml": shop})
	before := s.start()
	before.run(`{"spec": "shop", "session": "waits", "prompt": "A kettle."}`).want(200, "status", "suspended")
	before.stop()
	before = s.start(noWorkers)
	queued := before.begin(`{"spec": "shop", "session": "queued", "prompt": "A pot."}`)
	before.stop()

	s.write(map[string]string{"other.yaml": shop})
	c := s.start()
	c.post(queued+"/cancel", "").want(202, "status", "cancelled")
	c.get("/v1/sessions/queued/snapshot").want(200, "messages.0.text", "A pot.")

	answer := func(approvals string) string {
		return `{"spec": "shop", "session": "waits", "deferred_tool_results": {"approvals": {` + approvals + `}}}`
	}
	c.post("/v1/runs", answer(`"c1": true`)).want(400)
	c.run(answer(`"c1": false`)).want(200, "status", "suspended")
	c.get("/v1/pending?context=customer=mill").want(200, "pending.#.tool_call_id", `["c2"]`)
	c.run(answer(`"c2": false`)).want(200, "status", "cancelled")
	c.get("/v1/pending").want(200, "pending.#", "0")
}

func steeringIsBounded(s *site) {
	s.skipClusterUnlessThorough()
	c := s.start(noWorkers)
	run := c.begin(hello)
	const message = `{"message": "More."}`
	for range session.MaxMailboxMessages {
		c.post(run+"/steer", message).want(202)
	}
	c.post(run+"/steer", message).want(429, "error.code", "rate_limit")
}
