package waiting_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/server/internal/waiting"
	"github.com/compose/compose/snapshot"
)

func TestEachKindOfWaitIsWorded(t *testing.T) {
	noon := time.Date(2030, 1, 2, 13, 0, 0, 0, time.FixedZone("", 3600))
	args := json.RawMessage(`{"amount":5}`)
	result := &runner.Result{
		Session: "s1",
		Deferred: []runner.DeferredCall{
			{Kind: snapshot.KindTime, WakeAt: noon, ExpiresAt: noon, Step: "nap"},
			{Kind: snapshot.KindSignal, Signal: "paid", ExpiresAt: noon},
			{Kind: snapshot.KindResult, Name: "ask_human", Args: json.RawMessage(`{"question":"Which\n- one?\u001b",
				"fields":[{"name":"size","options":["S","M"]}],"actions":[{"id":"Buy"},{"id":"Skip"}]}`)},
			{Kind: snapshot.KindApproval, Name: "refund", Args: args, EditedArgs: json.RawMessage(`{"amount":4}`), Reason: "It is money."},
			{Kind: snapshot.KindUncertain, Name: "pay", Args: args},
		},
		BackgroundCalls: []runner.DeferredCall{{Kind: snapshot.KindResult, Name: "report", Args: args, Background: true}},
	}
	want := `The session s1 is waiting for:
- an answer to the question: Which - one?␛ [size: S / M] [Buy / Skip]
- approval to run refund {"amount":4} (It is money.)
- a decision on pay {"amount":5}, which was started and may or may not have taken effect
- the result of report {"amount":5} (in the background)
- the time 2030-01-02 12:00:00 UTC (step nap)
- the signal paid (until 2030-01-02 12:00:00 UTC)

Answer in the server's inbox, or with this command, where SPEC is the spec's file:

    compose resume SPEC --session s1

Send a signal with this command, where SPEC is the spec's file:

    compose send SPEC --session s1 --signal SIGNAL`
	if diff := cmp.Diff(want, waiting.Text(result)); diff != "" {
		t.Error(diff)
	}
}

func TestNothingIsSaidWhenNothingWaits(t *testing.T) {
	if got := waiting.Text(&runner.Result{Session: "s1"}); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestAWideFlowIsCountedAndNotListed(t *testing.T) {
	call := runner.DeferredCall{Kind: snapshot.KindApproval, Name: "pay", Args: json.RawMessage(`{"note":"` + strings.Repeat("x", 1e5) + `"}`)}
	got := waiting.Text(&runner.Result{Session: "s1", Deferred: slices.Repeat([]runner.DeferredCall{call}, 100), MoreDeferred: 900})
	if len(got) > 4000 || !strings.Contains(got, "\n- 990 more\n") {
		t.Errorf("got %d bytes: %.5000s", len(got), got)
	}
}

func TestASessionsNameIsQuotedForAShell(t *testing.T) {
	got := waiting.Text(&runner.Result{Session: "Ann's $(id)", Deferred: []runner.DeferredCall{{Kind: snapshot.KindApproval}}})
	if !strings.HasSuffix(got, `--session 'Ann'\''s $(id)'`) {
		t.Errorf("got %s", got)
	}
}
