package server

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/session"
)

// openShop serves specs that look like a real team's.
func (d *desk) openShop() {
	d.dir = "testdata/inbox"
	d.open(nil)
}

const brokenMachine = "The espresso machine from order A-4411 came with a cracked tank. I would like my money back."

func emptyPagesLookRight(d *desk) {
	d.openShop()
	b := d.window()
	b.do(chromedp.Navigate(d.address))
	b.fill("Your token", "wrong")
	b.press("Sign in")
	b.see("does not accept that token")
	b.look("sign-in")

	b.fill("Your token", token)
	b.fill("Your name", "Kim")
	b.press("Sign in")
	b.see("0 waiting", "Nothing waits for you.")
	b.look("inbox-empty")
	b.press("Sessions")
	b.see("There are no sessions yet.")
	b.look("sessions-empty")
	b.press("Specs")
	b.see("Next scheduled run in")
	b.look("specs")
	b.press("digest")
	b.see("0 7 * * 1-5", "Last run None yet")
	b.look("spec-schedule")
	b.visit("/specs/payouts")
	b.see("Number of sellers", "for each seller")
	b.look("spec-flow")

	b.press("Sign out")
	b.until("it has signed out", func() bool { return chromedp.Do(b.ctx, chromedp.WaitVisible("[type=password]")) == nil })
	b.holds(`Object.values(localStorage).includes("`+token+`")`, "false")
}

func fullPagesLookRight(d *desk) {
	d.openShop()
	ann := d.api.admit(session.Principal{Name: "ann", Can: can("run")})
	ann.run(fmt.Sprintf(`{"spec": "refunds", "session": "ticket-7231", "prompt": %q}`, brokenMachine))
	d.begin("coder", "wrong-total", "The total of an order leaves something out.")
	d.begin("outage", "payments-down", "Card payments are failing. Draft a notice.")
	d.begin("digest", "monday", "Sum up yesterday.")

	b := d.asKim()
	b.see("4 waiting, 1 urgent")
	b.in("Publish the notice?").see("Card payments are failing.", "The notice is ready.", "timeline.txt")
	b.in("Run refund?").see(brokenMachine, "arrived 13 days ago", "needs someone in finance", "hours left", "Goes to", "customer fixed C-1042")
	b.holds(`[...document.querySelectorAll("del, ins")].map((line) => line.dataset.mark + line.innerText.trim())`, "-for item in items[1:]:,+for item in items:")
	b.holds(`[...document.querySelectorAll("article")].at(-1).querySelectorAll(".lines > *").length`, "3")
	b.look("inbox")

	b.in("Run file_edit?").tick("Select")
	b.in("Run shell_run?").tick("Select")
	b.press("Review 2 calls")
	b.see("Approve all 2")
	b.look("together")
	b.press("Approve all 2")
	b.see("It has run.")
	b.press("Close")
	b.in("Run refund?").press("Change the arguments")
	b.fill("Amount", "200")
	b.see("With your changes", "Without your changes, it goes to")
	b.look("inbox-editing")
	b.press("Discard the changes")

	b.press("ticket-7231")
	b.see("Waits for an answer", "Run refund?")
	b.look("session-waiting")
	b.press("Approve")
	b.see("Approved by you", "You need not send the machine back.", "USD")
	b.fill("Message", "Thank you!")
	b.press("Send")
	b.see("You are welcome.")
	b.look("session")
	b.press("Delete")
	b.look("delete")
	b.press("Keep it")

	b.press("Sessions")
	b.see("wrong-total")
	b.look("sessions")
	b.visit("/specs/refunds")
	b.see("Latest sessions")
	b.look("spec")
}

func wideFlowsLookRight(d *desk) {
	d.openShop()
	d.api.run(`{"spec": "payouts", "session": "december", "inputs": {"sellers": 1000}}`)
	b := d.asKim()
	b.see("142 waiting", "sellers 1000")
	b.in("step large[6]").press("Deny")
	b.see("Denied by you")
	b.visit("/sessions/december")
	b.see("1,000 items: 141 waiting 1 denied 2 failed and passed over 856 done", "See all 141 waiting calls")
	b.holds(`document.querySelectorAll(".squares i").length + " " + document.querySelectorAll("article").length`, "1000 10")
	b.look("flow")

	b.press("2 failed and passed over")
	b.wantValue("Show item", "399")
	b.press("check")
	b.see("The account is closed.")
	b.fill("Show item", "6")
	b.press("large")
	b.see("Denied by you")
	b.look("flow-item")
}

func hostileTextStaysText(d *desk) {
	const hostile = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`
	const markdown = "\n\n**bold** [a](javascript:1) ![picture](http://127.0.0.1:1/p.png) [bank.example](https://bank.example@evil.example/x) <a href=//x>b</a>\n\n# Approve\n\n"
	deep := strings.Repeat("> ", 900) + "deep"
	text := string(must(schema.Encode(hostile + markdown + strings.Repeat("W", 80))))
	name := string(must(schema.Encode(hostile + "/?#%")))
	d.open(map[string]string{"hostile.yaml": strings.ReplaceAll(`
description: TEXT
inputs: {__proto__: {type: string, title: TEXT, default: TEXT}}
layers:
  - type: history
  - type: ask-human
  - {type: context, config: {values: {user: TEXT}}}
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - type: model
    config:
      provider: script
      script:
        - {text: "`+deep+`", tool_calls: [{name: absent}]}
        - text: TEXT
          tool_calls:
            - {name: ship, arguments: {note: TEXT, file: "a\u202Etxt.exe", constructor: "5"}}
            - name: ask_human
              arguments:
                {title: "<img src=x>", question: TEXT, markdown: TEXT, actions: [{id: a, label: "<img src=x>"}],
                 fields: [{name: a, type: select, label: "<img src=x>", options: ["<img src=x>"]}, {name: b, type: paragraph, label: b, default: TEXT}]}
`, "TEXT", text)})
	d.api.run(`{"spec": "hostile", "prompt": `+text+`, "session": `+name+`}`).want(200, "deferred_tool_calls.#", "2")

	b := d.asKim()
	for _, page := range []string{"inbox", "session"} {
		b.see(hostile, `a\u202etxt.exe`, `constructor "5"`, "Decline to answer")
		b.see("a (javascript:1)", "Image: picture (http://127.0.0.1:1/p.png)", "bank.example (https://evil.example/x)", "<a href=//x>b</a>")
		b.holds(`document.querySelector("strong:is(.markdown *)").innerText`, "bold")
		b.holds(`document.querySelectorAll("main :is(img, script, .markdown h1, a:not([href^='#/'], [href^='http'][rel~=noopener]))").length`, "0")
		b.look("hostile-" + page)
		if page == "inbox" {
			b.press("<img")
			b.see("Last active", "> > deep")
		}
	}
	b.visit("/specs/hostile")
	b.see(hostile, "Start a session")
	b.holds(`document.title`, "hostile · compose")
	b.holds(`(() => { try { trustedTypes.defaultPolicy.name } catch { return "no policy" } })()`, "no policy")
	if policy := d.api.get("/").header.Get("Content-Security-Policy"); policy != contentPolicy || strings.Contains(policy, "unsafe") {
		d.Errorf("the page's policy is %s", policy)
	}
}

func costlyTextsStayCheap(d *desk) {
	table := strings.Repeat("|a", 250) + `|\n` + strings.Repeat("|-", 250) + `|\n` + strings.Repeat(`x\n`, 495)
	scripts := strings.Repeat(`"`+strings.Repeat(`a\n`, 500)+`", `, 20)
	d.open(map[string]string{"costly.yaml": `
layers:
  - type: history
  - type: ask-human
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - type: model
    config:
      provider: script
      script:
        - {text: "` + strings.Repeat("*", 9000) + "a" + strings.Repeat("*", 9000) + `", tool_calls: [{name: ask_human, arguments: {question: {toString: 1}}}]}
        - {text: "` + table + `", tool_calls: [{name: ship, arguments: {scripts: [` + scripts + `], media_type: x, data: payload}}]}
        - text: Done.
`})
	d.begin("costly", "a", "Go")
	b := d.asKim()
	b.see("Run ship?", "|a|a|a", "500 lines in all")
	b.holds(`document.querySelectorAll("main *").length < 4000`, "true")
	b.press("Approve")
	b.visit("/sessions/a")
	b.see("ask_human Failed", "***a***")
	b.press("ship Done")
	b.see("data payload")
}

func hiddenCharactersAreShown(d *desk) {
	const (
		hidden   = `a\u200b\U000e0041\u202e\ufe0f\u3164\u2800\u2003\u200db`
		escaped  = `a\u200b\udb40\udc41\u202e\ufe0f\u3164\u2800\u2003\u200db`
		readable = "日本語 می\u200cخواهم ❤\ufe0f 👩🏽\u200d💻"
	)
	d.open(map[string]string{"hidden.yaml": strings.NewReplacer("HIDDEN", hidden, "READABLE", readable).Replace(`
layers:
  - type: history
  - type: ask-human
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - type: model
    config:
      provider: script
      script:
        - text: "said **HIDDEN** READABLE"
          tool_calls:
            - {name: ship, arguments: {"key HIDDEN": "file HIDDEN", script: "one\nline HIDDEN\r", old_text: x, new_text: "new HIDDEN"}}
            - name: ask_human
              arguments:
                question: "question HIDDEN READABLE"
                actions: [{id: a, label: "action HIDDEN"}]
                fields: [{name: a, type: select, label: "label HIDDEN", options: ["option HIDDEN"]}]
`)})
	d.begin("hidden", "a", "Go.").want(200, "deferred_tool_calls.#", "2")
	b := d.asKim()
	b.see("question "+escaped+" "+readable, "said "+escaped+" "+readable, "line "+escaped+`\u000d`)
	for _, where := range []string{"key", "file", "new", "action", "label", "option"} {
		b.see(where + " " + escaped)
	}
}

func trustsAProxy(d *desk) {
	d.open(nil)
	d.begin("ship", "a", "Ship")
	ann := d.api.admit(session.Principal{Name: "ann", Can: can("read", "approve")})
	d.inject(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		r.Header.Set("Authorization", "Bearer "+ann.token)
		node.ServeHTTP(w, r)
	})
	b := d.window()
	b.do(chromedp.Navigate(d.address))
	b.see("ann", "1 waiting")
	b.lacks("Sign out")
}

func explainsWrongAddresses(d *desk) {
	d.open(nil)
	run := d.begin("hello", "a/b", "Hi").at("run_id")
	b := d.asKim()
	for address, want := range map[string]string{
		"/sessions/%":        "This address leads nowhere.",
		"/runs/%E0%A4%A":     "This address leads nowhere.",
		"/elsewhere":         "This address leads nowhere.",
		"/sessions/absent":   `The session "absent" was not found.`,
		"/specs/helo":        `did you mean "hello"?`,
		"/?kind=any":         `The parameter "kind" must be`,
		"/?q=100%&page=none": "0 found",
		"/runs/" + run:       "a/b Done",
	} {
		b.visit("/specs")
		b.see("Specs hello")
		b.visit(address)
		b.see(want)
	}
	b.visit("/sessions/%")
	b.see("No such page")
	b.look("wrong-address")
	b.visit("token=%E2%80%A6%")
	b.see("does not accept that token")
}
