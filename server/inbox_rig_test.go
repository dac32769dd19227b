package server

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/css"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/session"
)

var screenshots = flag.String("screenshots", "", "save pictures of the inbox in this `folder`")

// A desk is what people reach with a browser: a proxy that has the server under a prefix. On
// PostgreSQL there are two nodes behind it, which take requests in turn, and one does the work.
type desk struct {
	*site
	api     *office // calls a node directly
	address string  // of the page
	browser context.Context

	nodes   atomic.Pointer[[]*office]
	fault   atomic.Pointer[fault]
	streams atomic.Int64 // that are open
}

// A fault stands between the browser and a node.
type fault func(w http.ResponseWriter, r *http.Request, node http.Handler)

// open starts the nodes with the given specs, or else with the site's.
func (d *desk) open(specs map[string]string, changes ...func(*settings)) {
	if specs != nil {
		d.write(specs)
	}
	d.api = d.startOffice(changes...)
	nodes := []*office{d.api}
	if d.cluster {
		sharePeople := func(c *settings) { c.Authenticator = d.api.directory }
		nodes = append(nodes, &office{client: d.start(append(changes, noWorkers, sharePeople)...)})
	}
	if d.nodes.Swap(&nodes) != nil {
		return
	}

	var turn atomic.Int64
	node := &httputil.ReverseProxy{
		FlushInterval: -1,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Rewrite: func(r *httputil.ProxyRequest) {
			nodes := *d.nodes.Load()
			r.SetURL(must(url.Parse(nodes[int(turn.Add(1))%len(nodes)].url)))
			r.Out.Host = r.In.Host
		},
	}
	proxy := httptest.NewServer(http.StripPrefix("/agents", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept") == "text/event-stream" {
			d.streams.Add(1)
			defer d.streams.Add(-1)
		}
		if current := d.fault.Load(); current != nil {
			(*current)(w, r, node)
		} else {
			node.ServeHTTP(w, r)
		}
	})))
	d.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	d.address = proxy.URL + "/agents/"
}

func (d *desk) inject(f fault) { d.fault.Store(&f) }
func (d *desk) mend()          { d.fault.Store(nil) }

// begin starts a session, and returns once its first run has ended.
func (d *desk) begin(spec, name, prompt string) answer {
	d.Helper()
	return d.api.run(fmt.Sprintf(`{"spec": %q, "session": %q, "prompt": %q}`, spec, name, prompt))
}

func (d *desk) snapshot(name string) answer { return d.api.get("/v1/sessions/" + name + "/snapshot") }

// wantShipped checks how often the tool "ship" has run.
func (d *desk) wantShipped(want int64) {
	d.Helper()
	if got := d.shipped.Load(); got != want {
		d.Errorf("the tool ran %d times, want %d", got, want)
	}
}

// A tab is a page in a real browser. An error in its scripts, or a breach of its policy, fails the test.
type tab struct {
	*testing.T
	ctx     context.Context
	address string
	scope   string // an expression for the element in which controls are looked for
}

// window opens a browser window with a storage of its own, and no page.
func (d *desk) window() tab {
	return d.newTab(d.browser, chromedp.WithNewBrowserContext())
}

func (d *desk) newTab(parent context.Context, options ...chromedp.ContextOption) tab {
	ctx, closeTab := chromedp.NewContext(parent, options...)
	b := tab{T: d.T, ctx: ctx, address: d.address, scope: `(document.querySelector("dialog") ?? document)`}
	b.do(chromedp.EmulateViewport(1100, 760))

	// No test reads the events of these, which slow every request and every change of the page.
	must(chromedp.Call(ctx, network.Disable, cdp.Empty{}))
	must(chromedp.Call(ctx, css.Disable, cdp.Empty{}))

	var watching sync.WaitGroup
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				d.Errorf("the page reports: %s", message)
			}
		}
	})
	d.Cleanup(func() {
		closeTab()
		watching.Wait()
	})
	return b
}

// as opens the inbox for a person. One with no rights given has all.
func (d *desk) as(p session.Principal) tab {
	if p.Can == nil {
		p.Can = can("admin")
	}
	b := d.window()
	b.do(chromedp.Navigate(d.address + "#token=" + d.api.admit(p).token))
	b.see("Sign out")
	return b
}

func (d *desk) asKim() tab { return d.as(session.Principal{Name: "kim", Groups: []string{"finance"}}) }

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b tab) eval(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	if err != nil {
		b.Fatal(err)
	}
	return value
}

// visit goes to a place in the page, as a link would.
func (b tab) visit(fragment string) { b.eval(fmt.Sprintf("location.hash = %q", fragment)) }

// in narrows the tab to the card that has a text.
func (b tab) in(text string) tab {
	b.scope = fmt.Sprintf(`[...document.querySelectorAll("article")].find((card) => card.innerText.includes(%q))`, text)
	return b
}

// text returns what the page or the card shows, with single spaces.
func (b tab) text() string {
	return strings.Join(strings.Fields(b.eval(`(({ body, innerText }) => body?.innerText ?? innerText ?? "")(`+b.scope+` ?? {})`)), " ")
}

func (b tab) until(what string, holds func() bool) {
	b.Helper()
	deadline := time.Now().Add(time.Minute)
	for pause := 25 * time.Millisecond; !holds(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting until %s; the page shows:\n%.3000s", what, strings.Join(strings.Fields(b.eval("document.body.innerText")), " "))
		}
		time.Sleep(pause)
	}
}

// see waits until each text is shown.
func (b tab) see(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.until("it shows "+text, func() bool { return strings.Contains(b.text(), text) })
	}
}

// seeNo waits until none of the texts is shown.
func (b tab) seeNo(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.until("it stops showing "+text, func() bool { return !strings.Contains(b.text(), text) })
	}
}

// lacks checks that none of the texts is shown now.
func (b tab) lacks(texts ...string) {
	b.Helper()
	shown := b.text()
	for _, text := range texts {
		if strings.Contains(shown, text) {
			b.Errorf("it shows %q: %.3000s", text, shown)
		}
	}
}

// holds waits until an expression has a value.
func (b tab) holds(expression, want string) {
	b.Helper()
	b.until(expression+" is "+want, func() bool { return b.eval(expression) == want })
}

// focus moves to the first of some controls whose label begins with a text.
func (b tab) focus(controls, label string) {
	b.Helper()
	find := fmt.Sprintf(`[...%s?.querySelectorAll(%q) ?? []].find((control) =>
		(control.ariaLabel ?? control.labels?.[0]?.innerText ?? control.innerText).replace(/\s+/g, " ").trim().startsWith(%q))`, b.scope, controls, label)
	b.until("there is a control "+label, func() bool {
		return b.eval(`((control) => (control?.focus(), control === document.activeElement))(`+find+`)`) == "true"
	})
}

// press uses a button or a link, by keyboard.
func (b tab) press(label string) {
	b.Helper()
	b.focus(`a, summary, button:not([aria-disabled="true"])`, label)
	b.pressEnter()
}

// pressEnter sends the key as a keyboard does, with its character in the same event. Sent apart,
// as by chromedp.KeyEvent, the character is typed even if the page has prevented that.
func (b tab) pressEnter() {
	b.Helper()
	down := input.DispatchKeyEventParams{Type: kb.KeyDown, Key: "Enter", Code: "Enter", Text: "\r", WindowsVirtualKeyCode: 13}
	up := input.DispatchKeyEventParams{Type: kb.KeyUp, Key: "Enter", Code: "Enter", WindowsVirtualKeyCode: 13}
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		if _, err := cdp.Call(ctx, target, input.DispatchKeyEvent, down); err != nil {
			return err
		}
		_, err := cdp.Call(ctx, target, input.DispatchKeyEvent, up)
		return err
	}))
}

func (b tab) tick(label string) {
	b.Helper()
	b.focus("[type=checkbox]", label)
	b.do(chromedp.KeyEvent(" "))
}

// fill replaces the text of a field.
func (b tab) fill(label, text string) {
	b.Helper()
	b.focus("input, textarea", label)
	b.eval("document.activeElement.select()")
	if text == "" {
		b.do(chromedp.KeyEvent(kb.Delete))
		return
	}
	must(chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}))
}

// choose picks an option by typing its first letter. After a pause, a second letter would pick anew.
func (b tab) choose(label, option string) {
	b.Helper()
	b.focus("select", label)
	b.do(chromedp.KeyEvent(option[:1]))
}

func (b tab) wantValue(label, want string) {
	b.Helper()
	b.focus("input, textarea, select", label)
	b.holds("document.activeElement.value", want)
}

// attach chooses a new file in the first picker.
func (b tab) attach(name, content string) {
	b.Helper()
	path := filepath.Join(b.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		b.Fatal(err)
	}
	b.do(chromedp.SetUploadFiles("input[type=file]", []string{path}))
	b.see(name)
}

const findViolations = `axe.run({ resultTypes: ["violations"] }).then(({ violations }) => violations
	.filter(({ impact }) => impact !== "minor")
	.map(({ id, nodes }) => id + ": " + nodes.slice(0, 3).map((node) => node.html + " " + node.failureSummary).join("; "))
	.join("\n"))`

// audit has axe check the page as it is, which must find nothing above a minor fault.
func (b tab) audit(what string) {
	b.Helper()
	if b.eval("typeof axe") == "undefined" {
		axe, err := os.ReadFile("../scripts/inbox/node_modules/axe-core/axe.min.js")
		if err != nil {
			need.Missing(b.T, "needs axe, which scripts/inbox/check.sh installs")
		}
		must(chromedp.Run(b.ctx, chromedp.Evaluate[bool](string(axe)+"; true")))
	}
	if violations := b.eval(findViolations); violations != "" {
		b.Errorf("%s:\n%s", what, violations)
	}
}

// look checks that the page fits on a desk in light colours and on a phone in dark ones. It audits
// the inbox itself, and in a thorough run every page. It also takes the pictures that were asked for.
func (b tab) look(name string) {
	b.Helper()
	isAudited := thorough.On() || name == "inbox"
	for _, screen := range []struct {
		scheme string
		width  int64
	}{{"dark", 360}, {"light", 1100}} {
		b.do(chromedp.EmulateViewport(screen.width, 760))
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		}))
		if b.eval("document.documentElement.scrollWidth > innerWidth") != "false" {
			b.Errorf("%s is wider than %d pixels", name, screen.width)
		}
		if !isAudited && *screenshots == "" {
			continue
		}

		// With all of the page in view, nothing is under a bar that sticks to its edge.
		var height int64
		_, _ = fmt.Sscan(b.eval(`Math.max(document.documentElement.scrollHeight, (document.querySelector("dialog")?.scrollHeight ?? 0) + 40)`), &height)
		b.do(chromedp.EmulateViewport(screen.width, min(height, 3000)))
		b.audit(name + ", in " + screen.scheme + " colours")
		if *screenshots != "" {
			picture := must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))
			if err := os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.scheme+".png"), picture, 0o644); err != nil {
				b.Error(err)
			}
		}
	}
	b.do(chromedp.EmulateViewport(1100, 760))
}
