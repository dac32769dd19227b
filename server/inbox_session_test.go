package server

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

func sharesOneStream(d *desk) {
	d.open(nil)
	d.api.begin(`{"spec": "hold", "prompt": "Go", "session": "a"}`)
	<-d.holding
	b := d.asKim()
	b.visit("/sessions/a")
	b.see("hold Running")

	// These share the first one's connections, and each is in view.
	tabs := []tab{b}
	for range thorough.Size(2, 6) { // a browser has six connections to a host
		b = d.newTab(tabs[0].ctx)
		b.do(chromedp.Navigate(d.address + "#/sessions/a"))
		b.see("hold Running")
		tabs = append(tabs, b)
	}
	b.until("one tab streams", func() bool { return d.streams.Load() == 1 })
	tabs[2].press("Cancel")
	for _, b := range tabs {
		b.see("Cancelled by you")
	}
}

func sendsAMessageOnce(d *desk) {
	d.open(map[string]string{"busy.yaml": strings.Replace(busySpec, "{text: Done.}", "{text: Done.}, {text: Twice.}", 1)})
	d.api.begin(`{"spec": "busy", "prompt": "Go", "session": "a"}`)
	<-d.holding
	b := d.asKim()
	b.visit("/sessions/a")
	b.fill("Message", "Be brief.")

	d.loseReplies()
	b.pressEnter()
	b.see("it is not known whether your message arrived")
	d.mend()
	b.do(chromedp.DoubleClick(".composer .primary"))
	b.wantValue("Message", "")
	b.see("Not read yet Be brief.", "hold Running")
	d.api.get("/v1/sessions/a").want(200, "undelivered_messages.#", "1")

	close(d.gate)
	b.see("a Done")
	b.holds(`[...document.querySelectorAll(".conversation .user")].map((item) => item.innerText.replace(/\s+/g, " ")).at(-1).replace("a minute ago", "just now")`, "You just now Be brief.")
	d.snapshot("a").want(200, `messages.#(role=="user")#.text`, `["Go","Be brief."]`)
}

func showsAnAnswerAsItComes(d *desk) {
	slow := llm.ModelFunc(func(ctx context.Context, _ *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
		answer := llm.Message{Role: llm.RoleAssistant}
		for ctx.Err() == nil {
			select {
			case <-d.gate:
				return &llm.Response{Message: answer, Finish: llm.FinishStop}, nil
			case <-d.Context().Done():
				return nil, d.Context().Err()
			case <-time.After(200 * time.Millisecond):
				answer.Text += "**more** "
				stream(llm.Delta{Text: "**more** "})
			}
		}
		return nil, ctx.Err()
	})
	d.open(map[string]string{"talk.yaml": talkSpec}, withRequest(func(req *runner.Request) { req.Model = slow }))
	d.api.begin(`{"spec": "talk", "prompt": "Go", "session": "a"}`)
	b := d.asKim()
	b.visit("/sessions/a")
	b.holds(`document.querySelectorAll(".partial strong").length > 2`, "true")
	close(d.gate)
	b.see("a Done")
	b.holds(`[...document.querySelectorAll(".conversation > .model")].map((item) => item.classList.contains("partial"))`, "false")
}

func followsARun(d *desk) {
	long := strings.Repeat(`A line.\n\n`, 40)
	d.open(map[string]string{
		"lead.yaml": `
layers:
  - type: history
  - {name: helper, type: agent, config: {spec: helper.yaml}}
  - {type: model, config: {provider: script, script: [{text: "` + long + `", tool_calls: [{name: helper, arguments: {task: Look.}}]}, {text: "` + long + `The end."}]}}
`,
		"helper.yaml": `
layers:
  - {type: tools, config: {tools: [{func: hold}]}}
  - {type: model, config: {provider: script, script: [{text: "` + long + `", tool_calls: [{name: hold}]}, {text: "` + long + `Found it."}]}}
`})
	d.api.begin(`{"spec": "lead", "prompt": "Go", "session": "a"}`)
	<-d.holding
	b := d.asKim()
	b.visit("/sessions/a")
	const isAtEnd = `scrollY > 0 && innerHeight + scrollY >= document.documentElement.scrollHeight - 2`
	b.see("hold Running")
	b.holds(isAtEnd, "true")
	close(d.gate)
	b.see("Found it.", "The end.", "helper Done")
	b.holds(isAtEnd, "true")
}

func controlsASession(d *desk) {
	d.open(map[string]string{"busy.yaml": `
layers:
  - type: history
  - {type: tools, config: {tools: [{func: hold, idempotent: true}]}}
  - {type: model, config: {provider: script, price: {input: 1, output: 1}, script: [{tool_calls: [{name: hold}]}, {text: Done at last.}]}}
`})
	d.api.begin(`{"spec": "busy", "prompt": "Go", "session": "a"}`)
	<-d.holding
	b := d.asKim()
	b.visit("/sessions/a")
	b.see("a Running", "USD")

	d.inject(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if isPost(r) {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		node.ServeHTTP(w, r)
	})
	b.press("Cancel")
	b.see("it is not known whether it was cancelled", "cancel again")
	b.lacks("keeps trying")
	d.mend()
	b.press("Cancel")
	b.see("a Cancelled", "Cancelled by you at")

	b.press("Continue")
	b.see("Continued by you", "Done at last.", "a Done")

	// The script has no further answer, so this run fails.
	b.fill("Message", "More")
	b.press("Send")
	b.see("a Failed", "It failed", "Continue")

	b.press("Delete")
	b.press("Delete for good")
	b.see("There are no sessions yet.")
	d.api.get("/v1/sessions/a").want(404)
}

func startsAndChats(d *desk) {
	d.open(map[string]string{
		"talk.yaml": "inputs: {size: {type: integer, title: Size}, tone: {enum: [dry, warm], default: dry}}\n" + talkSpec,
		"tick.yaml": `layers: [{type: schedule, config: {cron: "@every 2s", prompt: Go, session: ticks}}, {type: history}, ` +
			`{type: model, config: {provider: script, script: [` + strings.Repeat("{text: Tock.}, ", 100) + `]}}]`,
	})
	b := d.asKim()
	b.press("Specs")
	b.press("talk")
	b.fill("Your message", "Hello there")
	b.press("Start")
	b.see("“Size” is needed.")
	b.fill("Size", "3")
	b.choose("tone", "warm")
	d.loseReplies()
	b.press("Start")
	b.see("it is not known whether the session started")
	d.mend()
	b.press("Start")
	b.see("Hello there", "Yes.", "size 3", "tone warm", "Cost Not known")
	b.fill("Message", "Again")
	b.pressEnter()
	b.holds(`document.querySelectorAll(".conversation .model:not(.partial)").length`, "2")
	d.api.get("/v1/sessions?spec=talk").want(200, "sessions.#", "1")

	b.visit("/specs/tick")
	b.see("@every 2s", "Next run", "Last run just now")
	b.press("just now")
	b.see("ticks", "Tock.")
}

func followsAFlow(d *desk) {
	d.openShop()
	b := d.asKim()
	b.visit("/specs/payouts")
	b.fill("Number of sellers", "14")
	b.press("Start")
	b.see("rates call ship done", "rehearse if inputs.dry_run: call ship skipped", "14 items: 2 waiting 12 done", "not reached", "Waits for 2 answers")
	for _, item := range []int{6, 13} {
		b.in(fmt.Sprintf("large[%d]", item)).press("Approve")
	}
	b.see("large[6] pay Done Approved by you", "14 items: 14 done", "the signal “booked”")

	b.press("Send a signal")
	b.wantValue("Name", "booked")
	b.press("Send the signal")
	b.see("“Entry” is needed.")
	b.fill("Entry", "7")
	b.press("Send the signal")
	b.seeNo("Send the signal")
	b.see("The signal “booked” came from you", "booked entry 7 sellers 14")
	b.seeNo("Waits for", "not reached")
}
