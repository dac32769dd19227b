package session_test

import (
	"context"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

var seeds = flag.Int("seeds", thorough.Size(4, 8), "how many random histories to try")

// whim answers at random, but the same for the same request.
func whim(req *llmtest.Request) llmtest.Reply {
	sum := fnv.New64()
	fmt.Fprint(sum, len(req.Messages), req.Tokens)
	random := rand.New(rand.NewPCG(sum.Sum64(), 0))
	switch choice := random.IntN(10); {
	case req.Last().Text == "Finish." || len(req.Tools) == 0 || choice < 3:
		return llmtest.Say(strings.Repeat("Well. ", 1+random.IntN(400)))
	case choice == 3:
		return llmtest.Fail(400, "bad", "no")
	}
	var reply llmtest.Reply
	for range 1 + random.IntN(3) {
		name := req.ToolNames()[random.IntN(len(req.Tools))]
		args := map[string]string{"ask_human": `{"question":"Which?"}`, "hand": `{"task":"Do it."}`}[name]
		reply = reply.And(name, args)
	}
	return reply
}

func TestAnyHistoryCanGoOn(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			server := llmtest.ServeFunc(t, whim)
			provider := [...]string{"openai, base_url: " + server.URL, "anthropic, base_url: " + server.Host}[seed%2]
			hand := toolbox + "  - {type: model, config: {model: m, retries: 0, context_window: 3000, settings: {max_tokens: 200}, provider: " + provider + "}}\n"
			main := hand + "  - {name: hand, type: agent, config: {spec: hand.yaml}}\nlimits: {max_turns: 12}\n"
			h := &history{world: newWorld(t, main, "hand.yaml", hand), random: rand.New(rand.NewPCG(uint64(seed), 1)), again: map[[2]string]int{}}
			h.names = []string{"s"}
			h.ends(runner.Succeeded, prompt("s", "Finish."))
			for range 40 {
				h.step()
			}
			for _, name := range h.names {
				h.goOn(name)
			}
			h.checkLogs()
			h.checkRevisions(h.left)
			h.checkEffects()
			for _, req := range server.Requests() {
				if req.Refused != "" {
					t.Fatalf("the provider refused a request: %s\n%s", req.Refused, req.Body)
				}
			}
		})
	}
}

// A history is random things that happen to a session and its forks.
type history struct {
	*world
	random *rand.Rand
	names  []string
	left   []*snapshot.Snapshot // by the runs that ended
	again  map[[2]string]int    // how often a person asked for an uncertain call to run again
}

func (h *history) step() {
	name := h.names[h.random.IntN(len(h.names))]
	head, err := h.host.Snapshot(h.Context(), name)
	h.check(err)
	req, target := resume(name), name
	if h.random.IntN(8) == 0 {
		req.Fork = fmt.Sprint("fork", h.random.Uint64())
		target = req.Fork
	}
	switch {
	case h.interrupted(name) && h.random.IntN(4) > 0:
		req.Fork, target = "", name
	case head.Status == runner.Succeeded || h.random.IntN(5) == 0:
		req.Mode, req.Prompt, req.Abandon = runner.ModePrompt, fmt.Sprint("Next: ", h.random.Uint32()), h.random.IntN(2) == 0
	default:
		h.answerSome(&req, target, head.Deferred)
	}
	ctx, cancel := context.WithCancel(h.Context())
	defer cancel()
	switch countdown := 1 + h.random.IntN(8); h.random.IntN(4) {
	case 0:
		h.store.crashAt(countdown, h.random.IntN(2) == 0)
	case 1:
		req.OnEvent = func(runner.Event) {
			if countdown--; countdown == 0 {
				cancel()
			}
		}
	}
	result, err := h.host.Run(ctx, h.plan, req)
	h.store.crashAt(0, false)
	h.judge(target, result, err, h.store.restart())
	if _, err := h.host.Snapshot(h.Context(), target); err == nil && !slices.Contains(h.names, target) {
		h.names = append(h.names, target)
	}
}

func (h *history) interrupted(name string) bool {
	runs := h.runs(name)
	return len(runs) > 0 && runs[0].Ended.IsZero() && runs[0].Events > 0
}

func (h *history) answerSome(req *session.Request, target string, waiting []runner.DeferredCall) {
	for _, call := range waiting {
		switch choice := h.random.IntN(4); {
		case choice == 0:
		case call.Kind == snapshot.KindResult:
			req.Answers.Calls[call.ID] = "That one."
		default:
			req.Answers.Approvals[call.ID] = runner.Approval{Approved: choice > 1}
			if call.Kind == snapshot.KindUncertain && choice > 1 {
				h.again[[2]string{target, call.ID}]++
			}
		}
	}
}

func (h *history) judge(name string, result *runner.Result, err error, crashed bool) {
	switch {
	case crashed:
	case result == nil:
		if e := runner.AsError(err); e.Code != runner.CodePendingCalls && e.Reason != session.ReasonInterrupted {
			h.Fatalf("a request was refused: %v", err)
		}
	case result.Error != nil && result.Error.Code != "model_error" && result.Error.Code != runner.CodeLimitExceeded:
		h.Fatalf("a run failed: %#v", result.Error)
	default:
		stored, err := session.New(h.store).Snapshot(h.Context(), name)
		h.check(err)
		h.check(stored.Validate())
		h.left = append(h.left, stored)
		h.equal("the stored session", marshal(h.world, stored), marshal(h.world, result.Snapshot))
	}
}

// checkRevisions expects the log to give back each snapshot that a run left, byte for byte.
func (w *world) checkRevisions(left []*snapshot.Snapshot) {
	for i := 0; i < len(left); i += 3 { // each takes a replay of its whole session
		want := left[i]
		rebuilt, err := w.host.SnapshotAt(w.Context(), want.Session, want.Revision)
		w.check(err)
		w.equal(fmt.Sprintf("revision %d of %s", want.Revision, want.Session), marshal(w, rebuilt), marshal(w, want))
	}
}

func marshal(w *world, s *snapshot.Snapshot) string {
	data, err := s.Marshal()
	w.check(err)
	return string(data)
}

func (h *history) goOn(name string) {
	if h.interrupted(name) {
		result, err := h.host.Run(h.Context(), h.plan, resume(name))
		h.judge(name, result, err, false)
	}
	req := prompt(name, "Finish.")
	req.Abandon = true
	h.ends(runner.Succeeded, req)
}

func (h *history) checkEffects() {
	for _, run := range h.runs("") {
		for _, e := range h.events(run.ID) {
			if started, ok := e.Data.(*runner.ToolStarted); ok && !started.Idempotent {
				if times := h.times(run.Session, started.ID); times > 1+h.again[[2]string{run.Session, started.ID}] {
					h.Errorf("the call %s of %s ran %d times", started.ID, started.Name, times)
				}
			}
		}
	}
}
