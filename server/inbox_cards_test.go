package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/chromedp/chromedp"

	"github.com/compose/compose/session"
)

// askSpec asks one question, whose fields have names that no person should see.
const askSpec = `
layers:
  - type: history
  - type: ask-human
  - type: model
    config:
      provider: script
      script:
        - tool_calls:
            - id: c1
              name: ask_human
              arguments:
                question: Close the shop?
                urgency: high
                fields: [{name: f_why, label: Reason, required: true}, {name: f_note, label: Note, default: Back soon}, {name: f_sign, label: Sign, type: file}]
        - text: Noted.
`

const shipSpec = `
layers:
  - type: history
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{id: c1, name: ship}]}, {text: Shipped.}, {text: More.}]}}
`

const firstCard = `document.querySelector("article h2")?.innerText`

func isPost(r *http.Request) bool { return r.Method == http.MethodPost }

func searchesAndCounts(d *desk) {
	d.open(map[string]string{"pay.yaml": payFlow, "ask.yaml": askSpec, "ship.yaml": shipSpec})
	startPayFlow(d.api.client, "wide", 119)
	d.begin("ship", "parcel", "Send the ÉCLAIRS to Lyon")
	b := d.asKim()
	b.see("120 waiting", "Page 1 of 6")

	d.begin("ask", "storm", "A storm is coming")
	b.see("121 waiting, 1 urgent", "Approvals 120", "Questions 1")
	b.holds(firstCard, "Close the shop?")
	b.holds("document.title", "(121) Inbox · compose")

	b.do(chromedp.KeyEvent("/"))
	b.holds("document.activeElement.type", "search")
	b.fill("Search", "")
	b.do(chromedp.KeyEvent("lyon clairs"))
	b.holds("location.hash", "#/?q=lyon+clairs")
	b.fill("Search", "lyon éclairs")
	b.holds("location.hash", "#/?q=lyon+%C3%A9clairs")
	b.see("1 found", "parcel")
	b.lacks("storm")
	b.do(chromedp.Reload())
	b.see("1 found", "parcel")
	b.wantValue("Search", "lyon éclairs")

	b.fill("Search", "")
	b.press("Approvals 120")
	b.see("120 found")
	b.choose("Spec", "pay")
	b.see("119 found")
	b.press("Next")
	b.see("Page 2 of 6", "step pay[20]")
	b.holds("location.hash", "#/?kind=approval&spec=pay&page=2")
	b.eval("history.back()")
	b.see("Page 1 of 6", "step pay[0]")
	b.do(chromedp.KeyEvent("jjk"))
	b.holds(`document.activeElement === document.querySelector("article")`, "true")
}

func showsWhatOneMayAnswer(d *desk) {
	d.open(map[string]string{"refund.yaml": refundSpec, "ask.yaml": askSpec})
	ann := session.Principal{Name: "ann", Groups: []string{"finance"}, Can: can("run", "read", "approve")}
	d.api.admit(ann).run(`{"spec": "refund", "prompt": "Pay", "session": "anns"}`)
	d.begin("refund", "anothers", "Pay")
	d.begin("ask", "storm", "Ask")

	b := d.as(ann)
	b.see("1 waiting", "anothers")
	b.lacks("anns", "storm")
	b.press("Also show 2 for others")
	b.in("anns").see("You had a say in this request", "Deny")
	b.in("anns").lacks("Approve ")
	b.in("storm").see("Your access does not include answering questions.")
	b.in("storm").lacks("Submit")

	b.visit("/sessions/anothers")
	b.fill("Message", "Any news?")
	b.see("If you send this, someone else will have to approve")
	b.press("Send")
	b.see("You had a say in this request")

	b = d.as(session.Principal{Name: "bob", Can: can("read", "approve")})
	b.see("0 waiting", "3 calls can be answered only by others.")
	b.visit("/sessions/anns")
	b.see("This is for finance to approve.")
	b.lacks("Deny", "Send", "Delete")

	b = d.as(session.Principal{Name: "web", Can: can("run")})
	b.see("Your access does not include reading this.")
}

// twoRules needs a second approval for an amount that was raised.
var twoRules = strings.Replace(refundSpec, "{tools: refund, action: confirm, approvers: [finance], reason: It is money.}",
	"{tools: refund, when: {amount: {minimum: 1000}}, action: confirm, reason: It is a lot.}, {tools: refund, action: confirm}", 1)

func editsArguments(d *desk) {
	d.open(map[string]string{"refund.yaml": twoRules})
	d.begin("refund", "a", "Pay")
	b := d.asKim()
	b.press("Change the arguments")
	b.wantValue("amount", "500")
	b.fill("amount", "1,5")
	b.press("Approve with changes")
	b.holds(`document.querySelector(".problem")?.innerText.slice(0, 25)`, "“amount” must be a number")

	b.fill("amount", "9007199254740993")
	b.press("Approve with changes")
	b.see("Approved by you", "with amount changed from 500 to 9007199254740993.", "It now waits for another answer.")
	second := b.in("An earlier approver has changed these arguments.")
	second.see("9007199254740993", "It is a lot.")
	second.press("Approve")
	b.visit("/sessions/a")
	b.see("Done.")
	b.press("refund Done")
	b.see("refunded 9007199254740993")
}

func answersTogether(d *desk) {
	d.open(map[string]string{"pay.yaml": payFlow})
	startPayFlow(d.api.client, "wide", 4)
	b := d.asKim()
	b.in("pay[0]").fill("Comment", "Half a thought")
	b.in("pay[0]").tick("Select")
	b.press("Select all 4")
	b.in("pay[3]").tick("Select")
	b.press("Review 3 calls")
	b.see("n 0", "n 1", "n 2", "Your comment Half a thought")
	b.lacks("n 3")

	// One is answered elsewhere while the three are on show.
	other := d.api.get("/v1/pending").at(`pending.#(step=="pay[1]").tool_call_id`)
	d.api.send("wide", `{`+approvalBy(other, "ann")+`}`).want(202)
	b.see("Approved by ann")
	b.fill("Comment for each", "Checked.")
	b.press("Approve all 2")
	b.holds(`document.querySelector("dialog").innerText.split("It has run.").length - 1`, "3")
	b.press("Close")
	b.in("pay[2]").see("Approved by you", "“Checked.”")
	b.press("Hide 3 finished")
	b.holds(`document.querySelectorAll("article").length`, "1")
	d.wantShipped(3)
}

// stallReading makes pages miss what happens, while their answers get through.
func (d *desk) stallReading() {
	d.inject(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/v1/inbox") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		node.ServeHTTP(w, r)
	})
}

func tellsWhoAnswered(d *desk) {
	d.open(map[string]string{"ship.yaml": shipSpec})
	d.begin("ship", "a", "Ship")
	kim := d.asKim()
	ann := d.as(session.Principal{Name: "ann"})
	ann.fill("Comment", "Wrong address")
	kim.see("Run ship?")
	d.stallReading()
	ann.see("this page may be out of date")

	kim.press("Approve")
	kim.see("Approved by you at")
	ann.press("Deny")
	ann.see("Your answer came too late", "Approved by kim at", "What you had typed was not sent Wrong address")
	d.mend()
	ann.see("It has run.", "0 waiting")
	kim.see("It has run.")
	kim.lacks("too late")
	d.wantShipped(1)
}

func refusesAnAnswerToAnEarlierWait(d *desk) {
	d.open(map[string]string{"refund.yaml": twoRules})
	call := d.begin("refund", "a", "Pay").at("deferred_tool_calls.0.tool_call_id")
	b := d.asKim()
	b.see("amount 500")
	d.stallReading()
	b.see("this page may be out of date")

	d.api.run(`{"session": "a", "deferred_tool_results": {"approvals": {"` + call + `": {"approved": true, "by": "ann", "args": {"amount": 5000}}}}}`)
	b.press("Deny")
	b.see("Your answer came too late", "Approved by ann", "with amount changed from 500 to 5000.", "It now waits for another answer.")
	d.api.get("/v1/pending").want(200, "pending.0.args.amount", "5000")
}

func sendsWhatWasTyped(d *desk) {
	d.open(map[string]string{"ask.yaml": askSpec})
	d.begin("ask", "cleared", "Ask")
	d.begin("ask", "declined", "Ask")
	b := d.asKim()

	card := b.in("cleared")
	card.fill("Reason", " ")
	card.press("Submit")
	card.see("“Reason” is needed.")
	card.lacks("f_why", "c1")
	card.fill("Reason", "A storm")
	card.fill("Note", "")
	card.press("Submit")
	card.see("Answered by you")

	card = b.in("declined")
	card.fill("Reason", "Ask the owner")
	card.press("Decline to answer")
	card.see("Declined by you")

	b.visit("/sessions/cleared")
	b.see("Reason: A storm", "Note: left empty", "Noted.", "cleared Done")
	d.snapshot("cleared").want(200, "messages.2.text", `{"status":"submitted","action":"submit","values":{"f_note":"","f_why":"A storm"}}`)
	b.visit("/sessions/declined")
	b.see("declined Done")
	d.snapshot("declined").want(200, "messages.2.text", `{"status":"cancelled","message":"Reason: Ask the owner"}`)
}

func keepsWhatWasTyped(d *desk) {
	d.open(map[string]string{"ask.yaml": askSpec, "ship.yaml": shipSpec})
	d.begin("ask", "storm", "Ask")
	d.begin("ship", "parcel", "Ship")
	kim := session.Principal{Name: "kim", Can: can("admin")}
	b := d.as(kim)
	b.fill("Reason", "Half a thought")
	b.attach("sign.txt", "Closed")

	b.in("parcel").press("Approve")
	b.see("It has run.")
	b.press("parcel")
	b.fill("Message", "Half a message")
	b.eval("history.back()")
	b.wantValue("Reason", "Half a thought")
	b.press("Remove sign.txt") // with it, the browser would ask before it reloads

	b.do(chromedp.Reload())
	b.wantValue("Reason", "Half a thought")

	// The token stops working, and the person signs in again.
	d.api.directory.byToken.Clear()
	b.see("does not accept that token")
	b.fill("Your token", d.api.admit(kim).token)
	b.press("Sign in")
	b.wantValue("Reason", "Half a thought")
	b.visit("/sessions/parcel")
	b.wantValue("Message", "Half a message")

	// Someone else at the same browser sees none of it.
	b.visit("token=" + d.api.admit(session.Principal{Name: "ann", Can: can("admin")}).token)
	b.see("ann")
	b.wantValue("Reason", "")
}

// loseReplies passes each POST on, and answers as a proxy does that has got no reply.
func (d *desk) loseReplies() {
	d.inject(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if isPost(r) {
			node.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		node.ServeHTTP(w, r)
	})
}

func recoversFromALostReply(d *desk) {
	d.open(map[string]string{"ship.yaml": shipSpec})
	d.begin("ship", "a", "Ship")
	b := d.window()
	b.do(chromedp.Navigate(d.address + "#token=" + token)) // which has no name to go by
	b.fill("Comment", "Go")
	d.loseReplies()
	b.press("Approve")
	b.see("Approved by someone with the shared token", "It has run.")
	b.lacks("too late", "was not sent", "not known")

	// This time the page learns nothing, and the person thinks again and moves on.
	d.begin("ship", "second", "Ship")
	card := b.in("second")
	card.see("Approve")
	d.inject(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		node.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	card.press("Approve")
	card.see("it is not known whether your answer arrived")
	card.fill("Comment", "Stop, wrong account")
	card.press("Deny")
	b.fill("Search", "nothing like it")
	b.holds("location.hash", "#/?q=nothing+like+it")
	card.see("it is not known whether your answer arrived")
	d.mend()
	card.see("Your earlier answer had arrived, so this one was not used.", "It has run.", "was not sent Stop, wrong account")
	d.wantShipped(2)
}

func neverResendsByItself(d *desk) {
	d.open(map[string]string{"ask.yaml": strings.Replace(shipSpec, "ship", "hold", 2)})
	asked := d.begin("ask", "a", "Go")
	b := d.asKim()
	b.see("Run hold?")
	var posts atomic.Int64
	var isDown atomic.Bool
	isDown.Store(true)
	d.inject(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if isPost(r) {
			posts.Add(1)
		}
		if isDown.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		node.ServeHTTP(w, r)
	})
	b.press("Approve")
	b.see("it is not known whether your answer arrived")

	// Another approves, and the call is then cut.
	d.api.send("a", `{`+approvalBy("c1", "bob")+`}`).want(202)
	run := d.api.runAfter(asked)
	<-d.holding
	d.api.post(run+"/cancel", "").want(202)
	d.api.get(run+"?wait=50s").want(200, "deferred_tool_calls.0.kind", "uncertain")
	isDown.Store(false)
	b.see("Your answer came too late", "Approved by bob", "Did hold take effect?")
	if posts.Load() != 1 {
		d.Errorf("the page has sent %d answers", posts.Load())
	}
}

func keepsABlockedAnswer(d *desk) {
	d.open(map[string]string{"ask.yaml": askSpec + "  - {type: guardrail, config: {pattern: [cat], applies_to: [input]}}\n"})
	d.begin("ask", "storm", "Ask")
	b := d.asKim()
	b.fill("Reason", "The cat is out")
	var askedAfterIt atomic.Bool
	d.inject(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if isPost(r) {
			node.ServeHTTP(w, r)
			return
		}
		if strings.Contains(r.URL.Path, "/calls/") {
			askedAfterIt.Store(true)
		}
		w.WriteHeader(http.StatusBadGateway)
	})
	b.press("Submit")
	b.see("Your answer has arrived.")
	b.until("the card has asked what became of it", askedAfterIt.Load)
	b.visit("/sessions/storm")
	b.see("storm Loading…")

	// A late poll of the page that was left must not be the one to learn of it.
	d.inject(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if r.URL.Path == "/v1/inbox" && !r.URL.Query().Has("session") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		node.ServeHTTP(w, r)
	})
	b.see("Your answer could not be used")
	b.wantValue("Reason", "The cat is out")
}

func admitsAFrozenServer(d *desk) {
	d.open(map[string]string{"ship.yaml": shipSpec})
	d.begin("ship", "a", "Ship")
	b := d.asKim()
	b.fill("Comment", "Go")
	thaw := make(chan struct{})
	d.inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		select {
		case <-thaw:
		case <-d.Context().Done():
		}
		w.WriteHeader(http.StatusBadGateway)
	})
	b.press("Approve")
	b.see("Sending…", "it is not known whether your answer arrived", "this page may be out of date")
	b.lacks("Sending…")

	d.mend()
	close(thaw)
	b.see("Your answer has not arrived so far.")
	b.wantValue("Comment", "Go")
	d.wantShipped(0)
	b.press("Approve")
	b.see("It has run.")
	d.wantShipped(1)
}

func saysWhyACallIsOver(d *desk) {
	expiring := func(after string) string {
		return shipSpec + "  - {type: policy, config: {rules: [{tools: ship, action: confirm, expires: " + after + "}]}}\n"
	}
	d.open(map[string]string{"ship.yaml": expiring("10m"), "soon.yaml": expiring("4s"), "later.yaml": laterSpec})
	for _, name := range []string{"abandoned", "deleted", "denied"} {
		d.begin("ship", name, "Ship")
	}
	d.begin("later", "cancelled", "Go")
	b := d.asKim()
	b.see("4 waiting, 3 urgent")
	b.in("denied").see("Urgent", "minutes left")

	// On a busy machine a call may expire before the page has shown it.
	b.until("a call that soon expires is shown", func() bool {
		if d.api.get("/v1/pending?spec=soon").at("pending.#") == "0" {
			d.api.run(`{"spec": "soon", "prompt": "Ship"}`)
		}
		return b.in("soon").text() != ""
	})

	ann := d.api.admit(session.Principal{Name: "ann", Can: can("admin")})
	ann.run(`{"session": "abandoned", "prompt": "Never mind", "abandon": true}`)
	ann.run(`{"session": "denied", "deferred_tool_results": {"approvals": {"c1": {"approved": false, "message": "Not today"}}}}`)
	ann.post("/v1/sessions/cancelled/cancel", "").want(200)
	ann.do("DELETE", "/v1/sessions/deleted", "").want(204)
	b.in("abandoned").see("Dropped for a new message by ann at")
	b.in("denied").see("Denied by ann at", "“Not today”")
	b.in("cancelled").see("Cancelled by ann at")
	b.in("deleted").see("Its session has been deleted.")
	b.in("soon").see("Expired", "It expired at", "with no answer.")
	b.see("0 waiting")

	b.visit("/sessions/denied")
	b.see("ship Denied", "denied Done")
	b.lacks("Failed", "Waiting")
	d.wantShipped(0)
}

func answersDuringARun(d *desk) {
	d.open(map[string]string{"both.yaml": strings.Replace(bothSpec, "{func: hold}", "{func: hold, confirm: true}", 1)})
	d.begin("both", "a/b", "Go")
	b := d.asKim()
	b.in("Run hold?").press("Approve")
	b.in("Run hold?").see("It is running.")
	b.in("Run ship?").press("Approve")
	b.in("Run ship?").see("It has run.")
	close(d.gate)
	b.in("Run hold?").see("It has run.")
	d.wantShipped(1)
}

func asksOfAnUncertainCall(d *desk) {
	d.open(nil)
	for _, name := range []string{"yes", "no", "skip"} {
		run := d.api.begin(`{"spec": "hold", "prompt": "Go", "session": "case-` + name + `"}`)
		<-d.holding
		d.api.post(run+"/cancel", "").want(202)
		d.api.get(run+"?wait=50s").want(200, "deferred_tool_calls.0.kind", "uncertain")
	}
	close(d.gate)
	b := d.asKim()
	b.see("3 waiting", "Did hold take effect?")
	b.in("case-yes").press("Yes, it took effect")
	b.in("case-no").press("No, run it again")
	b.in("case-skip").fill("What you found", "The bank has no trace of it.")
	b.in("case-skip").press("Go on without it")
	b.in("case-skip").see("Outcome unknown", "Left without running it again by you", "nobody knows how it ended")
	b.in("case-no").see("Set to run again by you", "It has run.")

	for name, want := range map[string]string{"yes": "this call took effect", "no": "held", "skip": "The bank has no trace of it."} {
		eventually(d.T, "the model is told "+want, func() bool { return strings.Contains(d.snapshot("case-"+name).at("messages.2.text"), want) })
	}
	if len(d.holding) != 1 {
		d.Errorf("%d calls ran again", len(d.holding))
	}
}

func answersOverDrift(d *desk) {
	d.open(nil)
	d.begin("ship", "a", "Ship")
	d.api.stop()
	before := string(must(os.ReadFile(filepath.Join(d.dir, "ship.yaml"))))
	d.open(map[string]string{"ship.yaml": strings.Replace(before, "func: ship,", "func: ship, description: Ship it twice.,", 1)})
	b := d.asKim()
	b.see("1 waiting")
	b.lacks("today’s spec")
	b.press("Approve")
	b.see("the spec has changed while this waited", `the tool "ship" changed`)
	b.lacks("allow_drift", "call_")
	b.look("drift")
	b.tick("I have read what changed")
	b.press("Approve")
	b.see("It has run.")
	d.wantShipped(1)
}

func answersWithNoMailbox(d *desk) {
	d.open(map[string]string{"ship.yaml": shipSpec}, func(c *settings) { c.Worker.Store = struct{ session.Store }{c.Worker.Store} })
	d.begin("ship", "a", "Ship")
	b := d.asKim()
	b.press("Approve")
	b.see("Approved by you", "It has run.")
	b.visit("/sessions/a")
	b.see("a Done")
	b.fill("Message", "And now?")
	b.press("Send")
	b.see("And now?", "More.")
}

func answersForTenants(d *desk) {
	d.open(map[string]string{"ship.yaml": shipSpec})
	for _, tenant := range []string{"acme", "rival"} {
		d.api.post("/v1/runs?wait=50s&tenant="+tenant, fmt.Sprintf(`{"spec": "ship", "prompt": "For %s", "session": "same"}`, tenant)).want(200)
	}
	b := d.as(session.Principal{Name: "ann", Tenant: "acme"})
	b.see("1 waiting", "For acme")
	b.lacks("rival")

	b = d.asKim()
	b.see("2 waiting")
	b.press("tenant rival")
	b.see("1 found")
	b.press("same")
	b.see("For rival", "Tenant rival")
	b.press("Approve")
	b.see("Shipped.")
	d.api.get("/v1/pending").want(200, "pending.#.tenant", `["acme"]`)
}

func warnsOfFiles(d *desk) {
	d.open(map[string]string{"ask.yaml": askSpec})
	d.begin("ask", "a", "Ask")
	b := d.asKim()
	b.fill("Reason", "A storm")
	b.attach("sign.zip", "PK\x03\x04\xff\xfe")
	b.see("The model cannot read this kind of file.")
	b.look("unreadable-file")
	b.attach("sign.txt", "Closed")
	b.lacks("cannot read", "sign.zip")
	b.press("Submit")
	b.visit("/sessions/a")
	b.see("Sign: sign.txt", "a Done")
	d.snapshot("a").want(200, "messages.2.attachments.0.data", "Q2xvc2Vk")
}
