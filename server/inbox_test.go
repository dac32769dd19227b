package server

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/session"
)

var screenshots = flag.String("screenshots", "", "save pictures of the inbox in this `folder`")

// A tab is a page in a real browser.
type tab struct {
	*testing.T
	ctx context.Context
}

func TestInbox(t *testing.T) {
	t.Parallel()
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(need.Program(t, "chromium")), chromedp.WSURLReadTimeout(time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for name := range strings.FieldsSeq("headless hide-scrollbars disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync") {
		options = append(options, chromedp.Flag(name, true))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	defer closeBrowser()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	for name, test := range map[string]func(*site, tab){
		"answers a form and an approval":   answersInABrowser,
		"says that another has answered":   anotherAnswers,
		"answers after the spec changed":   answersOverDrift,
		"shows hostile text as text":       hostileTextStaysText,
		"follows a run, and can steer it":  followsARun,
		"shows a flow's steps":             showsAFlowsSteps,
		"answers while a run is open":      answersDuringARun,
		"shows background calls and waits": showsBackgroundCalls,
		"answers with no mailbox":          answersWithNoMailbox,
		"answers the calls of tenants":     answersForTenants,
		"approves an edited call":          approvesAnEditedCall,
		"shows hidden characters":          hiddenCharactersAreShown,
	} {
		t.Run(name, func(t *testing.T) { test(newSite(t, ""), tab{t, ctx}) })
	}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b tab) eval(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.Fatal(err)
	}
	return value
}

// see waits until the page shows each text.
func (b tab) see(texts ...string) {
	b.Helper()
	for _, text := range texts {
		eventually(b.T, "the page shows "+text, func() bool { return strings.Contains(b.eval("document.body.innerText"), text) })
	}
}

// press uses the last control with a label, by keyboard.
func (b tab) press(label string) {
	b.Helper()
	b.see(label)
	b.eval(fmt.Sprintf(`[...document.querySelectorAll("a, button:enabled")].findLast(e => e.innerText === %q).focus()`, label))
	b.do(chromedp.KeyEvent("\r"))
}

// look checks that the page fits a desk and a phone, and takes the pictures that were asked for.
func (b tab) look(name string) {
	b.Helper()
	for scheme, width := range map[string]int64{"light": 860, "dark": 360} {
		b.do(chromedp.EmulateViewport(width, 600))
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		}))
		if b.eval("document.documentElement.scrollWidth > innerWidth") != "false" {
			b.Errorf("%s is wider than %d pixels", name, width)
		}
		if *screenshots != "" {
			picture := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
			if err := os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o644); err != nil {
				b.Error(err)
			}
		}
	}
}

func answersInABrowser(s *site, b tab) {
	c := s.start()
	c.run(`{"spec": "release", "prompt": "Ship 2.4", "session": "release-2.4"}`)
	c.run(`{"spec": "ship", "prompt": "Ship", "session": "nightly"}`)
	b.do(chromedp.Navigate(c.url), chromedp.SendKeys("input", "wrong\r"))
	b.see("does not accept that token")
	b.look("sign-in")
	b.do(chromedp.SendKeys("input", token+"\r"))
	b.see("2 waiting", "Where should it go first?", "team: payments")
	b.look("inbox")

	b.press("Go ahead") // which the browser refuses, for the required field
	notes := filepath.Join(s.TempDir(), "notes.txt")
	if err := os.WriteFile(notes, []byte("Faster."), 0o600); err != nil {
		s.Fatal(err)
	}
	b.do(chromedp.SendKeys("select", "E"), chromedp.SetUploadFiles("input[type=file]", []string{notes}))
	b.press("Go ahead")
	b.see("Sent: Go ahead")
	b.press("Follow the run")
	b.see("Model calls", `"build": 9007199254740993`)
	b.look("run")
	b.press("Approve")
	b.see("Version 2.4 is out in Europe.")
	c.get("/v1/sessions/release-2.4/snapshot").want(200, "status", "succeeded",
		"messages.2.text", `{"status":"submitted","action":"go","values":{"notes":"notes.txt","region":"Europe"}}`,
		"messages.2.attachments.0.data", "RmFzdGVyLg==")
	if s.shipped.Load() != 1 {
		s.Errorf("the tool ran %d times", s.shipped.Load())
	}
	b.press("Runs")
	b.see("nightly")
	b.look("runs")
}

func answersDuringARun(s *site, b tab) {
	s.write(map[string]string{"both.yaml": bothSpec})
	c := s.start()
	c.begin(`{"spec": "both", "prompt": "Go", "session": "a/b"}`)
	<-s.holding
	b.do(chromedp.Navigate(c.url + "/#token=" + token))
	b.press("Approve")
	b.press("Follow the run")
	b.see("A call was approved", "ship done", "hold running")
	c.post("/v1/sessions/a%2Fb/messages", `{"prompt": "Any news?"}`).want(202)
	close(s.gate)
	b.see("Any news?", "Both done.")
	if s.shipped.Load() != 1 {
		s.Errorf("the tool ran %d times", s.shipped.Load())
	}
}

func showsBackgroundCalls(s *site, b tab) {
	s.write(map[string]string{"later.yaml": laterSpec})
	c := s.start()
	run := c.run(`{"spec": "later", "prompt": "Go"}`).want(200, "status", "succeeded")
	b.do(chromedp.Navigate(c.url + "/#token=" + token))
	b.see("1 waiting", "in the background")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(c.url+"/#/runs/"+run.at("run_id")))
	b.see("ship waits in the background.", "sleeping", "This run left a wait until")
	b.look("background")
	b.press("Approve")
	b.see("It has shipped.")
}

func answersWithNoMailbox(s *site, b tab) {
	c := s.start(func(c *settings) { c.Worker.Store = struct{ session.Store }{c.Worker.Store} })
	c.run(`{"spec": "ship", "prompt": "Ship"}`)
	b.do(chromedp.Navigate(c.url + "/#token=" + token))
	b.press("Approve")
	b.press("Follow the run")
	b.see("Shipped.")
}

func approvesAnEditedCall(s *site, b tab) {
	const rules = `{tools: refund, when: {amount: {minimum: 1000}}, action: confirm, reason: It is a lot.}, {tools: refund, action: confirm}`
	s.write(map[string]string{"refund.yaml": strings.Replace(refundSpec, "{tools: refund, action: confirm, approvers: [finance], reason: It is money.}", rules, 1)})
	c := s.start()
	call := c.run(`{"spec": "refund", "prompt": "Pay", "session": "a"}`).at("deferred_tool_calls.0.tool_call_id")
	approve := func(more string) string {
		return `{"session": "a", "deferred_tool_results": {"approvals": {"` + call + `": {"approved": true` + more + `}}}}`
	}
	c.run(approve(`, "args": {"amount": 9007199254740993}`)).want(200, "status", "suspended")
	c.post("/v1/runs", approve("")).want(409, "error.reason", "edited")

	b.do(chromedp.Navigate(c.url + "/#token=" + token))
	b.see("9007199254740993", "Why it needs approval: It is a lot.")
	b.press("Approve")
	b.see("Sent: Approve")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(c.url+"/#/sessions/a"))
	b.see("succeeded")
	if events := c.get("/v1/runs/" + c.get("/v1/runs").at("runs.0.run_id") + "/events").body; !strings.Contains(events, "refunded 9007199254740993") {
		s.Errorf("the log has %s", events)
	}
}

func anotherAnswers(s *site, b tab) {
	c := s.start()
	suspended := c.run(`{"spec": "ship", "prompt": "Ship"}`)
	b.do(chromedp.Navigate(c.url + "/#token=" + token))
	b.see("1 waiting")
	if address := b.eval("location"); strings.Contains(address, token) {
		s.Errorf("the token stays in %s", address)
	}
	c.run(approval(suspended))
	b.see("Someone else has just answered this.", "0 waiting")
	b.look("answered")
}

func answersOverDrift(s *site, b tab) {
	c := s.start()
	c.run(`{"spec": "ship", "prompt": "Ship"}`)
	c.stop()
	before := string(must(os.ReadFile(filepath.Join(s.dir, "ship.yaml"))))
	s.write(map[string]string{"ship.yaml": strings.Replace(before, "func: ship,", "func: ship, description: Ship it twice.,", 1)})
	b.do(chromedp.Navigate(s.start().url + "/#token=" + token))
	b.see("1 waiting")
	if strings.Contains(b.eval("document.body.innerText"), "Allow the drift") {
		s.Error("the drift can be allowed before anyone is told of it")
	}
	b.press("Approve")
	b.see(`the tool "ship" changed`, "Allow the drift")
	b.look("drift")
	b.do(chromedp.Click("input[type=checkbox]"))
	b.press("Approve")
	b.press("Follow the run")
	b.see("Shipped.")
	if s.shipped.Load() != 1 {
		s.Errorf("the tool ran %d times", s.shipped.Load())
	}
}

func hostileTextStaysText(s *site, b tab) {
	const hostile = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>[a](javascript:1)`
	text := string(must(schema.Encode(hostile + strings.Repeat("W", 80))))
	s.write(map[string]string{"hostile.yaml": strings.ReplaceAll(`
layers:
  - type: history
  - type: ask-human
  - {type: context, config: {values: {user: TEXT}}}
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - type: model
    config:
      provider: script
      script:
        - text: TEXT
          tool_calls:
            - {name: ship, arguments: {note: TEXT, file: "a\u202Etxt.exe"}}
            - name: ask_human
              arguments:
                {title: TEXT, question: TEXT, markdown: TEXT, actions: [{id: a, label: "<img src=x>"}],
                 fields: [{name: a, type: select, label: TEXT, options: [TEXT]}, {name: b, type: paragraph, label: b, default: TEXT}]}
`, "TEXT", text)})
	c := s.start()
	run := c.run(`{"spec": "hostile", "prompt": `+text+`, "session": `+text+`}`).want(200, "deferred_tool_calls.#", "2")
	for _, page := range []string{"token=" + token, "/runs/" + run.at("run_id")} {
		b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(c.url+"/#"+page))
		b.see(hostile, `a\u202etxt.exe`, "Decline to answer")
		if made := b.eval(`document.querySelectorAll("main :is(img, script, a:not([href^='#/']))").length + document.title`); !strings.HasPrefix(made, "0") || made == "0run" {
			s.Errorf("elements from text, and the title: %s", made)
		}
		b.look("hostile")
	}
	if refused := b.eval(`(() => { try { document.body.innerHTML = "<b>" } catch (e) { return e.name } })()`); refused != "TypeError" {
		s.Errorf("the page's policy lets text be parsed as HTML: %s", refused)
	}
}

func hiddenCharactersAreShown(s *site, b tab) {
	const (
		hidden   = `a\u200b\U000e0041\u202e\ufe0f\u3164\u2800\u2003\u200db`
		escaped  = `a\u200b\udb40\udc41\u202e\ufe0f\u3164\u2800\u2003\u200db`
		readable = "日本語 می\u200cخواهم ❤\ufe0f 👩🏽\u200d💻"
	)
	s.write(map[string]string{"hidden.yaml": strings.NewReplacer("HIDDEN", hidden, "READABLE", readable).Replace(`
layers:
  - type: history
  - type: ask-human
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - type: model
    config:
      provider: script
      script:
        - tool_calls:
            - {name: ship, arguments: {file: "file HIDDEN"}}
            - name: ask_human
              arguments:
                question: "question HIDDEN READABLE"
                actions: [{id: a, label: "action HIDDEN"}]
                fields: [{name: a, type: select, label: "label HIDDEN", options: ["option HIDDEN"]}]
`)})
	c := s.start()
	c.run(`{"spec": "hidden", "prompt": "Go."}`).want(200, "deferred_tool_calls.#", "2")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(c.url+"/#token="+token))
	b.see("file "+escaped, "question "+escaped+" "+readable, "action "+escaped, "label "+escaped, "option "+escaped)

	b.eval(`import("/inbox/forms.js").then(({ sheetOf }) => {
		const sheet = sheetOf({ kind: "approval", tool_name: "pay\u200b", args: {}, target: "POST https://bank\u00ad.test" });
		document.body.append(sheet.title, ...sheet.body);
	})`)
	b.see(`Run pay\u200b with`, `Target: POST https://bank\u00ad.test`)
}

func followsARun(s *site, b tab) {
	c := s.start().mounted("/agents")
	run := strings.TrimPrefix(c.begin(hold), "/agents")
	b.do(chromedp.Navigate(c.url + "/#token=" + token))
	b.see("Nothing waits")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(c.url+"/#"+strings.TrimPrefix(run, "/v1")))
	b.see("hold running", "Cancel run")
	b.do(chromedp.SendKeys(".steer input", "Be brief.\r"))
	eventually(s.T, "the message is sent", func() bool { return b.eval(`document.querySelector(".steer input").value`) == "" })
	b.look("live")
	close(s.gate)
	b.see("Be brief.", "All done now.", "succeeded")
}
