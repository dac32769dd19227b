//go:build upgrade

package upgrade

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestAnOldProgramRefusesAMigratedStore(t *testing.T) {
	onEachStore(t, func(s *site) {
		s.exits(3, release, "run", "approval.yaml", "Go.", "--session", "waits")
		s.exits(0, today, "runs")
		for _, command := range []string{"serve . --addr=127.0.0.1:0", "resume approval.yaml --session waits --approve all"} {
			p := s.start(release, strings.Fields(command)...)
			if err := p.Wait(); err == nil || !strings.Contains(p.output(), "upgrade the program") {
				s.Fatalf("%s ended with %v", command, err)
			}
		}
		s.exits(0, today, "resume", "approval.yaml", "--session", "waits", "--approve", "all")
		rig.Equal(s, s.effects(), []string{"approval"})
	})
}

func TestAnOldNodeFinishesItsRunsAndTakesNoOthers(t *testing.T) {
	onEachStore(t, func(s *site) {
		old := s.serve(release, "--workers=2")
		old.expect(old.prompt("approval", "denied"), "suspended approval")
		letCutGo := s.hold("cut")
		letFirstGo := s.hold("first")
		ends := old.prompt("cut", "ends")
		suspends := old.prompt("twice", "suspends")
		s.awaitEffect("cut")
		s.awaitEffect("first")
		queued := old.prompt("plain", "queued")

		// The old node knows nothing of messages, so it must not take a second answer.
		s.exits(0, today, "send", "approval.yaml", "--session", "denied", "--deny", "call-1")
		for path, body := range map[string]string{"/v1/runs": approvalFor("approval", "denied"), "/v1/pending": "", "/healthz": ""} {
			if status, reply := old.try(path, body, ""); status < http.StatusInternalServerError {
				s.Fatalf("the old node answered %s with %d: %s", path, status, reply.Raw)
			}
		}

		n := s.serve(today)
		letCutGo()
		letFirstGo()
		n.expect(ends, "succeeded")
		n.expect(suspends, "suspended approval")
		n.expect(queued, "succeeded")
		s.exits(0, today, "send", "twice.yaml", "--session", "suspends", "--approve", "call-2")
		for _, session := range []string{"denied", "suspends"} {
			s.until(session+" has its answer", func() bool {
				return n.call("/v1/runs?session="+session, "", "").Get("runs.0.status").Str == "succeeded"
			})
		}
		rig.Equal(s, n.call("/v1/runs?status=failed", "", "").Get("runs.#").Int(), 0)
		rig.Equal(s, s.effects(), []string{"cut", "first", "plain", "second"})
	})
}

func TestAMigrationUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	onEachStore(t, func(s *site) {
		old := s.serve(release)
		var mu sync.Mutex
		var accepted []string
		var clients sync.WaitGroup
		for client := range 4 {
			clients.Go(func() {
				for i := range 500 {
					status, reply := old.try("/v1/runs?wait=1s", promptFor("plain", fmt.Sprint("s", client, "-", i)), "")
					if status >= 300 {
						return
					}
					mu.Lock()
					accepted = append(accepted, reply.Get("run_id").Str)
					mu.Unlock()
				}
			})
		}
		s.until("the old node is busy", func() bool { return len(s.ledger()) >= 8 })
		n := s.serve(today)
		clients.Wait()

		for _, run := range accepted {
			n.expect(run, "succeeded")
		}
		// A request may have been stored though its reply was an error, so count the store's runs.
		var listed string
		s.until("every run has succeeded", func() bool {
			listed = s.exits(0, today, "runs", "--limit=10000")
			return strings.Count(listed, " succeeded ") == strings.Count(listed, " plain ")
		})
		runs := strings.Count(listed, " succeeded ")
		rig.Equal(s, len(s.ledger()), runs)
		rig.Equal(s, len(slices.Compact(s.ledger())), runs)
	})
}
