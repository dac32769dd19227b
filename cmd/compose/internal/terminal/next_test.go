package terminal

import (
	"strings"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

func TestAResumeIsAdvisedOnlyIfThereIsSomethingToResume(t *testing.T) {
	said := snapshot.Conversation{Messages: []*llm.Message{{Role: llm.RoleUser, Text: "Hello"}}}
	for name, test := range map[string]struct {
		left *snapshot.Snapshot
		want bool
	}{
		"a prompt":               {&snapshot.Snapshot{Conversation: said}, true},
		"a flow":                 {&snapshot.Snapshot{Conversation: snapshot.Conversation{Flow: &snapshot.Flow{}}}, true},
		"another process's run":  {nil, true},
		"a first prompt was cut": {&snapshot.Snapshot{}, false},
		"a later prompt was cut": {&snapshot.Snapshot{Conversation: said, NothingToResume: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var shown strings.Builder
			Next(&shown, &runner.Result{Status: runner.Cancelled, Snapshot: test.left}, Commands{Resume: []string{"compose", "resume"}})
			if got := strings.Contains(shown.String(), "compose resume"); got != test.want {
				t.Errorf("it shows %q", shown.String())
			}
		})
	}
}
