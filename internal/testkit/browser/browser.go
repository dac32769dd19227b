// Package browser starts a real Chromium for a test.
package browser

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/compose/compose/internal/testkit/need"
)

// quiet has the flags that keep the browser off the screen and off the network.
var quiet = []string{
	"headless", "hide-scrollbars", "disable-gpu", "disable-quic", "no-first-run",
	"disable-background-networking", "disable-component-update", "disable-sync", "disable-extensions",
}

// frugal has the flags that save processor time, by doing with fewer processes and threads.
var frugal = map[string]any{
	"in-process-gpu":     true,
	"enable-features":    "NetworkServiceInProcess2",
	"js-flags":           "--single-threaded",
	"num-raster-threads": "1",

	// In the full browser, these start processes for each window.
	"disable-features": "InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess," +
		"WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup,WebUIReloadButton",
}

// Start returns the context of a browser's first tab. The browser ends with the test. It is
// Chromium's headless shell if that is installed, since it needs far less processor time.
func Start(t testing.TB) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium-headless-shell")
	if err != nil {
		path = need.Program(t, "chromium")
	}
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path)}
	for name, value := range frugal {
		options = append(options, chromedp.Flag(name, value))
	}
	return start(t, options...)
}

// StartFull is [Start] with the browser as people run it, for measurements.
func StartFull(t testing.TB) context.Context {
	t.Helper()
	return start(t, chromedp.ExecPath(need.Program(t, "chromium")))
}

func start(t testing.TB, options ...chromedp.ExecAllocatorOption) context.Context {
	t.Helper()
	options = append(options,
		chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it refuses to start as root otherwise
	)
	for _, name := range quiet {
		options = append(options, chromedp.Flag(name, true))
	}
	ctx, closeBrowser := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}
