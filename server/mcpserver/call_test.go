package mcpserver_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/testkit/memdisk"
	"github.com/compose/compose/internal/testkit/parallel"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestMain(m *testing.M) {
	parallel.AtLeast(8)
	memdisk.Use()
	rig.Main(m)
}

func TestAConversationGoesOnUnderItsSession(t *testing.T) {
	inEachRevision(t, func(s *site, revision string) {
		c := s.connect("ann", revision, nil)
		first := c.call("hello", `{"prompt": "Hi"}`).want(runner.Succeeded)
		rig.Equal(s, first.text(), "Hello.")
		name := first.Get("_meta.compose.session").Str
		rig.Equal(s, <-c.progress, "Session "+name)
		rig.Equal(s, <-c.progress, "Asking the model")

		c.call("hello", `{"prompt": "Hi", "session": "`+name+`"}`).want(runner.Succeeded, "Hello again.")
		for _, rest := range []string{``, `, "prompt": ""`, `, "prompt": " "`, `, "prompt": null`} {
			c.call("hello", `{"session": "`+name+`"`+rest+`}`).want(runner.Succeeded, "Hello again.")
		}
		rig.Equal(s, len(s.runs(name)), 2)
	})
}

func TestASpecIsDescribedAsATool(t *testing.T) {
	s := newSite(t)
	c := s.connect("ann", latest, nil)
	listed := asJSON(must(c.ListTools(t.Context(), nil)))
	rig.Equal(t, listed.Get("cacheScope").Str, "private")
	rig.Equal(t, listed.Get(`tools.#(name=="hello").description`).Str, "Says hello.\n\nRequired to start: prompt.")

	odd := listed.Get(`tools.#(name=="odd_names")`)
	rig.Equal(t, odd.Get("title").Str, "odd names")
	rig.Equal(t, odd.Get("inputSchema.properties.@keys").Raw, `["input_session","prompt","session","tags"]`)
	rig.Equal(t, odd.Get("inputSchema.properties.tags.items.$ref").Str, "#/properties/tags/$defs/tag")
	rig.Equal(t, odd.Get("outputSchema.properties.value.type").Str, "array")
	got := c.call("odd_names", `{"input_session": 9007199254740993, "tags": null}`).want(runner.Succeeded, "[9007199254740993]")
	rig.Equal(t, got.Get("structuredContent.value.#").Int(), 1)

	narrow := asJSON(must(s.connect("narrow", latest, nil).ListTools(t.Context(), nil)))
	rig.Equal(t, narrow.Get("tools.#.name").Raw, `["hello"]`)
}

func TestBadArgumentsAreNamedAndStartNothing(t *testing.T) {
	s := newSite(t)
	c := s.connect("ann", latest, nil)
	for _, test := range []struct{ tool, args, want string }{
		{"hello", `{}`, `give the argument "prompt"`},
		{"hello", `[]`, "not a JSON object"},
		{"hello", `{"promt": "Hi"}`, `no argument "promt"; did you mean "prompt"?`},
		{"hello", `{"prompt": 1}`, `"prompt" takes a string`},
		{"hello", `{"session": "a\u0000"}`, "no control character"},
		{"broken", `{"session": "s"}`, `the session "s" was not found`},
		{"odd_names", `{}`, `the input "session" is required`},
	} {
		c.call(test.tool, test.args).want(runner.Failed, test.want)
	}
	rig.Equal(t, len(s.runs("")), 0)
}

func TestACallWithNoPromptStartsItsSessionOnce(t *testing.T) {
	s := newSite(t)
	c := s.connect("ann", latest, nil)
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() { c.call("broken", `{"session": "s", "prompt": ""}`) })
	}
	racers.Wait()
	must(s.worker.Wait(t.Context(), s.runs("s")[0].ID))

	c.call("broken", `{"session": "s"}`).want(runner.Failed, "step_failed", "It broke.")
	c.call("hello", `{"session": "s"}`).want(runner.Failed, `is of the spec "broken"`)
	rig.Equal(t, len(s.runs("s")), 1)
	rig.Equal(t, len(s.payments()), 1)

	c.call("odd_names", `{"session": "t", "input_session": 1}`).want(runner.Succeeded, "[1]")
	c.call("odd_names", `{"session": "t", "input_session": 2}`).want(runner.Succeeded, "[1]", "its inputs were not used")
}

// startHolding calls the tool "hold" until its run is under way, and then gives the call up.
func (s *site) startHolding(c *client) {
	ctx, cancel := context.WithCancel(s.Context())
	var calling sync.WaitGroup
	calling.Go(func() { _, _ = c.CallTool(ctx, params("hold", `{"session": "s", "prompt": "Go"}`)) })
	<-s.holding
	cancel()
	calling.Wait()
}

func TestAClosedStreamLeavesItsRunAlone(t *testing.T) {
	s := newSite(t)
	s.startHolding(s.connect("ann", latest, nil))

	c := s.connect("ann", latest, nil)
	c.call("hold", `{"session": "s"}`).want(runner.Running, "still running", `{"session":"s"}`)
	c.call("hold", `{"session": "s", "prompt": "Go"}`).want(runner.Failed, "under way", `{"session":"s"}`)
	s.release()
	must(s.worker.Wait(t.Context(), s.runs("s")[0].ID))
	c.call("hold", `{"session": "s"}`).want(runner.Succeeded, "All done.")
	rig.Equal(t, len(s.runs("s")), 1)
}

func TestACancelledCallCancelsItsRunAndOnlyAChoiceRepeatsWhatWasCut(t *testing.T) {
	s := newSite(t)
	s.startHolding(s.connect("ann", earlier, nil))
	rig.Equal(t, must(s.worker.Wait(t.Context(), s.runs("s")[0].ID)).Status, runner.Cancelled)
	s.round("ann", "hold", `{"session": "s"}`, nil)
	rig.Equal(t, len(s.runs("s")), 1)

	// A resume finds the call that was cut, and suspends for it.
	must(s.worker.Wait(t.Context(), must(s.worker.Submit(t.Context(), "hold", resumeOf("s"))).ID))
	asked := s.round("ann", "hold", `{"session": "s"}`, nil)
	contains(t, asked.Get("result.inputRequests.*.params.message").Str, "nobody knows whether it took effect", "Tool: hold")
	s.resultOf(s.round("ann", "hold", `{}`, responding(asked, `{"action": "accept"}`))).want(runner.Suspended, `its "decision" must be`)
	rig.Equal(t, len(s.holding), 0)

	s.release()
	again := responding(asked, `{"action": "accept", "content": {"decision": "run it again"}}`)
	s.resultOf(s.round("ann", "hold", `{}`, again)).want(runner.Succeeded, "All done.")
	rig.Equal(t, len(s.holding), 1)
}

func TestEndingAConnectionLeavesItsRunAlone(t *testing.T) {
	s := newSite(t)
	c := s.connect("ann", earlier, nil)
	var calling sync.WaitGroup
	calling.Go(func() { _, _ = c.CallTool(t.Context(), params("hold", `{"session": "s", "prompt": "Go"}`)) })
	<-s.holding

	ping := `{"jsonrpc": "2.0", "id": "a", "method": "ping"}`
	statusFor := func(who string) int {
		status, _ := s.post(who, ping, "Mcp-Session-Id", c.ID())
		return status
	}
	rig.Equal(t, []int{statusFor("ann"), statusFor("bob"), statusFor("nobody")}, []int{200, 404, 401})

	req := must(http.NewRequestWithContext(t.Context(), http.MethodDelete, s.url, nil))
	req.Header.Set("Mcp-Session-Id", c.ID())
	resp, err := bearer("ann").RoundTrip(req)
	rig.Must(t, err)
	resp.Body.Close()
	calling.Wait()
	rig.Equal(t, statusFor("ann"), 404)

	s.release()
	rig.Equal(t, must(s.worker.Wait(t.Context(), s.runs("s")[0].ID)).Status, runner.Succeeded)
}

func TestWithoutTheRightToReadOnlyOwnResultsAreSeen(t *testing.T) {
	s := newSite(t)
	s.connect("ann", latest, nil).call("hello", `{"session": "ann's", "prompt": "Hi"}`)

	c := s.connect("runner", latest, always("accept", nil))
	c.call("hello", `{"session": "own", "prompt": "Hi"}`).want(runner.Succeeded, "Hello.")
	c.call("hello", `{"session": "own"}`).want(runner.Succeeded, "Hello.")
	rig.Equal(t, []string{<-c.progress, <-c.progress}, []string{"Session own", "Session own"})

	other := c.call("hello", `{"session": "ann's"}`)
	contains(t, other.text(), "has the status succeeded", `the right "read"`)
	rig.Equal(t, strings.Contains(other.Raw, "Hello"), false)
	s.connect("acme", latest, nil).call("hello", `{"session": "own"}`).want(runner.Failed, "not found")

	// The run that an answer starts is the answerer's own.
	answerer := s.connect("answerer", latest, always("accept", map[string]any{"answer": "Home"}))
	answerer.call("ask", `{"session": "asked", "prompt": ""}`).want(runner.Succeeded, "Home")
	answerer.call("ask", `{"session": "asked"}`).want(runner.Succeeded, "Home")
	rig.Equal(t, strings.Contains(c.call("ask", `{"session": "asked"}`).Raw, "Home"), false)
}

func TestFilesOfAllTheRunsOfACallReachWhoMayReadThem(t *testing.T) {
	inEachRevision(t, func(s *site, revision string) {
		large := strings.Repeat("x", 100_000)
		c := s.connect("ann", revision, always("accept", nil))
		got := c.call("export", `{"large": "`+large+`"}`).want(runner.Succeeded)
		rig.Equal(s, got.Get(`content.#(type=="resource").resource.text`).Str, "A note.")
		link := &mcp.ReadResourceParams{URI: got.Get(`content.#(type=="resource_link").uri`).Str}
		rig.Equal(s, must(c.ReadResource(s.Context(), link)).Contents[0].Text, large)

		for _, who := range []string{"runner", "acme", "narrow"} {
			_, err := s.connect(who, revision, nil).ReadResource(s.Context(), link)
			contains(s.T, fmt.Sprint(err), "not found")
		}
		own := s.connect("runner", revision, nil).call("export", `{"large": ""}`).want(runner.Suspended, "The file small.txt (7 bytes)")
		rig.Equal(s, strings.Contains(own.Raw, "A note."), false)
	})
}
