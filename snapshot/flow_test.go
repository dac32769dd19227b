package snapshot_test

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/snapshot"
)

// flowSpec is the spec of testdata/version2.json. In that file its first step has ended,
// one item has been paid, and the other waits.
const flowSpec = `
layers:
- type: tools
  config:
    tools:
    - {name: look, func: echo, parameters: {type: object}}
    - {name: pay, func: echo, parameters: {type: object}, confirm: true}
- type: flow
  config:
    steps:
    - {call: look, with: {for: "${prompt}"}}
    - for_each: [19.99, 9007199254740993]
      steps:
      - {id: paid, call: pay, with: {amount: "${item}"}}
`

// flowSession returns a session whose tools add their steps and keys to a list.
func flowSession(t *testing.T, calls *[]string) *rig.Session {
	echo := tools.Func("echo", "", func(ctx context.Context, args json.RawMessage) (string, error) {
		call := tools.CallOf(ctx)
		*calls = append(*calls, call.Step+" "+call.Key())
		return string(args), nil
	})
	return rig.Start(t, flowSpec, tools.Type(echo))
}

func goldenFlow(t *testing.T) string {
	data, err := os.ReadFile("testdata/version2.json")
	rig.Must(t, err)
	return string(data)
}

func TestVersion2Resumes(t *testing.T) {
	saved, err := snapshot.Parse([]byte(goldenFlow(t)))
	rig.Must(t, err)
	var calls []string
	s := flowSession(t, &calls)
	s.Snapshot = saved

	result := s.Resume("approvals: {" + saved.Deferred[0].ID + ": true}")
	rig.Equal(t, rig.Outcome(result), `succeeded: ["{\"amount\":19.99}","{\"amount\":9007199254740993}"]`)
	rig.Equal(t, calls, []string{"paid[1] 946f56c3fc0325af6c54cc1e9310fb16"})
	rig.Equal(t, s.Warnings(), nil)
}

func TestADamagedFlowIsRefused(t *testing.T) {
	for _, test := range []struct{ old, with, want string }{
		{`"status": "succeeded"`, `"status": "done"`, "…it has no name or an unknown status"},
		{`"status": "succeeded"`, `"status": "failed"`, "…its status and its error disagree"},
		{`"steps": [`, `"steps": [null,`, "…a step of a flow is missing"},
		{`"status": "suspended"`, `"status": "succeeded"`, "the snapshot's status is succeeded, but calls wait in it"},
	} {
		_, err := snapshot.Parse([]byte(strings.Replace(goldenFlow(t), test.old, test.with, 1)))
		if err == nil {
			t.Fatalf("a snapshot with %s is accepted", test.with)
		}
		rig.Match(t, []string{err.Error()}, test.want)
	}
}
