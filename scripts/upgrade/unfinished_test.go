//go:build upgrade

package upgrade

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
)

// In these tests the release leaves work, and each build finishes a copy of it. That shows
// whether today's build gives each call the idempotency key that the release gives it.

func TestTheRunsOfAKilledServerAreFinished(t *testing.T) {
	onEachStore(t, func(s *site) {
		old := s.serve(release, "--workers=2")
		old.expect(old.prompt("approval", "waits"), "suspended approval")
		old.expect(old.prompt("approval", "approved"), "suspended approval")
		letCutGo := s.hold("cut")
		letIdempotentGo := s.hold("idempotent")
		cut := old.prompt("cut", "cut")
		idempotent := old.prompt("idempotent", "idempotent")
		s.awaitEffect("cut")
		s.awaitEffect("idempotent")
		// Both workers are busy, so these two stay in the queue.
		queued := old.prompt("plain", "queued")
		approved := old.approve("approval", "approved")
		old.kill()
		letCutGo()
		letIdempotentGo()
		rig.Equal(s, s.effects(), []string{"cut", "idempotent"})

		finish := func(build *string) {
			n := s.serve(build)
			defer n.kill()
			rig.Equal(s, n.prompt("plain", "queued"), queued) // a repeated request gets the same run
			n.expect(queued, "succeeded")
			n.expect(approved, "succeeded")
			n.expect(idempotent, "succeeded")
			n.expect(cut, "suspended uncertain")
			n.expect(n.approve("approval", "waits"), "succeeded")
			status, _ := n.try("/v1/runs", approvalFor("approval", "waits"), "")
			rig.Equal(s, status, http.StatusBadRequest)

			const itHappened = `{"spec": "cut", "session": "cut", "deferred_tool_results": {"calls": {"call-1": "done"}}}`
			n.expect(n.call("/v1/runs", itHappened, "").Get("run_id").Str, "succeeded")
		}
		restore := s.backUp()
		finish(release)
		want := s.ledger()
		restore()
		finish(today)
		rig.Equal(s, s.ledger(), want)

		// The idempotent call ran again, with the key that it had.
		rig.Equal(s, s.effects(), []string{"approval", "approval", "cut", "idempotent", "idempotent", "plain"})
		rig.Equal(s, len(slices.Compact(s.ledger())), 5)
	})
}

func TestABatchThatWasKilledIsFinished(t *testing.T) {
	batch := strings.Fields("batch rows.yaml rows.csv --out out.jsonl --concurrency 1")
	onEachStore(t, func(s *site) {
		letGo := s.hold("cut")
		old := s.start(release, batch...)
		s.awaitEffect("cut")
		old.kill()
		letGo()
		rig.Equal(s, s.effects(), []string{"cut", "done"})

		restore := s.backUp()
		s.exits(3, release, batch...)
		s.exits(0, release, "resume", "rows.yaml", "--session", sessionOfRow(s, "2"), "--approve", "all")
		wantKey := s.ledger()[4]
		restore()

		s.exits(3, today, batch...)
		s.exits(0, today, "resume", "rows.yaml", "--session", sessionOfRow(s, "2"), "--approve", "all")
		s.exits(0, today, "resume", "rows.yaml", "--session", sessionOfRow(s, "3"), "--result", `call-1="done"`)
		s.exits(0, today, batch...)
		rig.Equal(s, s.effects(), []string{"cut", "done", "fifth", "fourth", "waits"})
		rig.Equal(s, s.ledger()[4], wantKey)

		var outcomes []string
		for _, line := range results(s).Array() {
			outcomes = append(outcomes, line.Get("id").String()+" "+line.Get("output").Str)
		}
		slices.Sort(outcomes)
		rig.Equal(s, outcomes, []string{"1 Done.", "2 Done.", "3 Done.", "4 Done.", "5 Done."})
	})
}

// results returns the lines of the batch's output, as a list.
func results(s *site) gjson.Result {
	lines := strings.TrimSpace(rig.Read(s.dir, "out.jsonl"))
	return gjson.Parse("[" + strings.ReplaceAll(lines, "\n", ",") + "]")
}

func sessionOfRow(s *site, id string) string {
	return results(s).Get(`#(id==` + id + `).session`).Str
}

func TestAProgramWithAStoreOfItsOwnGoesOn(t *testing.T) {
	t.Parallel()
	saved := filepath.Join(t.TempDir(), "store.gob")
	run := func(build *string, step string) string {
		out, err := exec.Command(filepath.Join(*build, "program"), step, saved).CombinedOutput()
		if err != nil {
			t.Fatalf("%s %s: %v\n%s", *build, step, err, out)
		}
		return string(out)
	}
	run(release, "leave")
	got := run(today, "finish")
	rig.Equal(t, got, run(release, "finish"))
	for _, session := range []string{"waits", "queued", "cut"} {
		rig.Equal(t, strings.Count(got, "ship "+session), 1)
	}
}
