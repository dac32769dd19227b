package server

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/compose/compose/internal/testkit/browser"
	"github.com/compose/compose/internal/testkit/pgtest"
)

var waitingCalls = flag.Int("waiting", 0, "measure the inbox with this `number` of waiting calls")

// TestMeasureInbox reports how quick the inbox is. It is a benchmark, and has the form of a
// test because the browser's rig does.
func TestMeasureInbox(t *testing.T) {
	if *waitingCalls == 0 {
		return
	}
	chromium := browser.StartFull(t)
	t.Run("sqlite", func(t *testing.T) { measureInbox(&desk{site: newSite(t, ""), browser: chromium}) })
	t.Run("postgres", func(t *testing.T) {
		measureInbox(&desk{site: newSite(t, pgtest.Start(t).Database(t)), browser: chromium})
	})
}

func measureInbox(d *desk) {
	d.open(map[string]string{"refund.yaml": refundSpec, "pay.yaml": payFlow})
	const clients = 16
	var starting sync.WaitGroup
	for client := range clients {
		starting.Go(func() {
			for i := client; i < *waitingCalls; i += clients {
				d.begin("refund", fmt.Sprintf("ticket-%d", i), fmt.Sprintf("Order %dx: %s", i, brokenMachine))
			}
		})
	}
	starting.Wait()

	before := heapInUse()
	d.Logf("the first search of a node: %v", timed(func() { d.api.get("/v1/inbox").want(200, "specs", "{}") }))
	d.Logf("the index: %.1f MB", float64(heapInUse()-before)/1e6)
	search := func() { d.api.get("/v1/inbox?include_others=true&q=cracked+77x").want(200) }
	d.Logf("a search: %v", median(func() time.Duration { return timed(search) }))
	d.Logf("a search that refreshes the index: %v", median(func() time.Duration {
		time.Sleep(1500 * time.Millisecond)
		return timed(search)
	}))

	b := d.asKim()
	total := fmt.Sprintf("of %d", (*waitingCalls+19)/20)
	d.Logf("from a reload to 20 cards: %v", median(func() time.Duration {
		b.see(total)
		return timed(func() {
			b.do(chromedp.Reload())
			b.holds(`document.querySelectorAll("article .answers").length`, "20")
		})
	}))
	order := 1000
	d.Logf("from a search typed to its card: %v", median(func() time.Duration {
		order++
		return timed(func() {
			b.fill("Search", fmt.Sprintf("%dx", order))
			b.see(fmt.Sprintf("Order %dx", order))
		})
	}))

	startPayFlow(d.api.client, "wide", 1000)
	d.Logf("from a link to a flow with 1,000 waiting items: %v", median(func() time.Duration {
		b.visit("/specs")
		b.see("Specs pay")
		return timed(func() {
			b.visit("/sessions/wide")
			b.see("1,000 items: 1,000 waiting", "step pay[9]")
		})
	}))
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start).Round(100 * time.Microsecond)
}

func median(measure func() time.Duration) time.Duration {
	times := make([]time.Duration, 7)
	for i := range times {
		times[i] = measure()
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func heapInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
