//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

const servedForOpenAPI = `
layers:
  - type: tools
    config:
      tools: [{name: ship, command: [echo, shipped], confirm: true}]
  - type: flow
    config:
      steps: [{call: ship}]
`

const callerByOpenAPI = `
layers:
  - type: openapi
    config:
      document: openapi.json
      base_url: ${env.NODE_URL}
      headers: {Authorization: "Bearer ${env.NODE_TOKEN}"}
      confirm: none
      pick: {createRun: [status, output]}
  - type: flow
    config:
      steps:
        - id: started
          call: createRun
          with: {wait: 60s, body: {spec: ship, session: s1}}
        - id: listed
          call: listPending
          with: {session: s1}
          schema: {type: object}
        - id: answered
          call: createRun
          with:
            wait: 60s
            body:
              session: s1
              deferred_tool_results: {approvals: "${fromPairs([[steps.listed.pending[0].tool_call_id, true]])}"}
      output: "${steps.started} ${steps.listed.pending[0].tool_name} ${steps.answered}"
`

func TestAComposeDrivesAnotherThroughItsOpenAPIDocument(t *testing.T) {
	served := specFolder(t, map[string]string{"ship.yaml": servedForOpenAPI})
	node := startNode(t, served, filepath.Join(served, "sessions.db"))
	dir := specFolder(t, map[string]string{"caller.yaml": callerByOpenAPI, "openapi.json": node.call("/openapi.json", "").Raw})

	caller := exec.CommandContext(t.Context(), "compose", "run", filepath.Join(dir, "caller.yaml"))
	caller.Env = append(os.Environ(), "NODE_URL="+node.url, "NODE_TOKEN="+node.token, "COMPOSE_MODEL=", "XDG_STATE_HOME="+dir)
	var stderr strings.Builder
	caller.Stderr = &stderr
	out, err := caller.Output()
	if err != nil || strings.Contains(stderr.String(), "warning") {
		t.Fatalf("%v: %s", err, stderr.String())
	}
	rig.Equal(t, string(out), `{"status":"suspended"} ship {"status":"succeeded","output":"shipped"}`+"\n")
}
