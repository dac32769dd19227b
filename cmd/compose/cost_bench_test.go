//go:build linux

package main

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
)

// BenchmarkProportion gives the real command or server one kind of large input,
// at a size and at ten times that size. The ratios leave out what the smallest
// such input costs, which is mostly the start of the process.
func BenchmarkProportion(b *testing.B) {
	for _, row := range []struct {
		name string
		size int
		try  func(t *trial, size int)
	}{
		{"numbers-by-command", 2 << 20, numbersByCommand},
		{"numbers-by-server", 2 << 20, numbersByServer},
		{"long-text", 8, streamedText},
		{"endless-text", 20_000, streamedText},
		{"polls-of-running", 4, pollsOfRunning},
		{"polls-of-queued", 2, pollsOfQueued},
		{"pages-of-events", 4, pagesOfEvents},
		{"wide-specs", 2, wideSpecs},
		{"steering", 8, steering},
		{"calls", 3200, callsInOneAnswer},
		{"calls-within-limit", 99, callsInOneAnswer},
		{"photos-in-store", 2, photosIn("--session", "s")},
		{"photos-in-file", 2, photosIn("--snapshot", "s.json")},
	} {
		b.Run(row.name, func(b *testing.B) {
			costAt := func(size int) cost {
				t := newTrial(b)
				row.try(t, size)
				return t.cost
			}
			least := costAt(0)
			if least.refused {
				b.Fatal("the smallest input was refused")
			}
			reportProportion(b, least, costAt(row.size), costAt(10*row.size))
		})
	}
}

// noticeable is the least CPU time that a ratio divides by, since less is noise.
const noticeable = 20 * time.Millisecond

func reportProportion(b *testing.B, least, small, large cost) {
	for suffix, c := range map[string]cost{"@1x": small, "@10x": large} {
		b.ReportMetric(float64(c.input)/1e6, "input-MB"+suffix)
		b.ReportMetric(float64(c.cpu.Milliseconds()), "CPU-ms"+suffix)
		b.ReportMetric(float64(c.peak)/1e6, "peak-MB"+suffix)
		if c.refused {
			b.ReportMetric(1, "refused"+suffix)
		}
	}
	b.ReportMetric(float64(max(large.cpu-least.cpu, 0))/float64(max(small.cpu-least.cpu, noticeable)), "CPU-10x/1x")
	b.ReportMetric(float64(max(large.peak-least.peak, 0))/float64(large.input), "memory/input@10x")
	b.ReportMetric(0, "ns/op")
}

const (
	deferredTool = "deferred: true"
	promptGo     = `{"spec": "agent", "prompt": "Go", "session": "s"}`
)

// toolCalls is the member of an answer that calls the tool, with the ids c0, c1 and so on.
func toolCalls(count int) string {
	calls := make([]string, count)
	for i := range calls {
		calls[i] = fmt.Sprintf(`{"id": "c%d", "type": "function", "function": {"name": "act", "arguments": "{\"n\": %[1]d}"}}`, i)
	}
	return `"tool_calls": [` + strings.Join(calls, ",") + "]"
}

// listOfNumbers returns answers that give the call c0 such a list.
func listOfNumbers(count int) string {
	return `{"calls": {"c0": [` + strings.Repeat("7,", count) + "7]}}"
}

func numbersByCommand(t *trial, count int) {
	t.spec(deferredTool, "", answerWith(toolCalls(1)))
	t.prepare(int(exitSuspended), "run", "agent.yaml", "Go", "--session", "s")
	answers := listOfNumbers(count)
	t.write("answers.json", []byte(answers))
	t.input = len(answers)
	t.measure("resume", "--session", "s", "--results", "answers.json")
}

func numbersByServer(t *trial, count int) {
	t.spec(deferredTool, "", answerWith(toolCalls(1)))
	node := t.serve()
	node.call("/v1/runs?wait=1m", promptGo)
	answers := listOfNumbers(count)
	t.input = len(answers)
	t.measureServer(node, func() {
		result, err := node.try("/v1/runs?wait=2m", `{"spec": "agent", "session": "s", "deferred_tool_results": `+answers+"}")
		t.refused = err != nil || result.Get("status").Str != "succeeded"
	})
}

// streamedText has the model stream pieces of 50 KB, and then prompts it again.
// The text does not repeat, since that would be cheaper to count.
func streamedText(t *trial, pieces int) {
	const wordsInPiece = 10_000
	words := strings.Fields("some more long text that goes over what this test will keep from each word here")
	t.spec(deferredTool, "", func(w http.ResponseWriter, r *http.Request) {
		random := rand.New(rand.NewPCG(1, 2))
		w.Header().Set("Content-Type", "text/event-stream")
		for i := 0; i < pieces && r.Context().Err() == nil; i++ {
			piece := make([]string, wordsInPiece)
			for j := range piece {
				piece[j] = words[random.IntN(len(words))]
			}
			fmt.Fprintf(w, `data: {"choices": [{"delta": {"content": "%s "}}]}`+"\n\n", strings.Join(piece, " "))
		}
		fmt.Fprint(w, `data: {"choices": [{"delta": {"content": "."}, "finish_reason": "stop"}]}`+"\n\ndata: [DONE]\n\n")
	})
	t.input = pieces * wordsInPiece * len("word ")
	t.measure("run", "agent.yaml", "Go", "--session", "s")
	t.measure("run", "agent.yaml", "Hello", "--session", "s")
}

// holdRun starts a server and a run, in which the model gives the replies and then
// keeps the run waiting. It returns the server and the run's path.
func (t *trial) holdRun(tool string, replies ...http.HandlerFunc) (*nodeProcess, string) {
	reached := make(chan struct{})
	hold := func(_ http.ResponseWriter, r *http.Request) {
		close(reached)
		<-r.Context().Done()
	}
	t.spec(tool, "max_calls_per_turn: 100", append(replies, hold)...)
	node := t.serve()
	run := node.call("/v1/runs", promptGo).Get("run_id").Str
	select {
	case <-reached:
	case <-time.After(timeCap):
		t.Fatalf("the run did not reach its last turn; the log:\n%s", node.logged())
	}
	return node, "/v1/runs/" + run
}

// runWithPictures returns the path of a running run that has taken pictures of
// 1 MB, and a second server, whose memory the run plays no part in.
func (t *trial) runWithPictures(count int) (*nodeProcess, string) {
	picture := noise(t, 1000, 0)
	camera := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(picture) }))
	t.Cleanup(camera.Close)
	var replies []http.HandlerFunc
	if count > 0 {
		replies = append(replies, answerWith(toolCalls(count)))
	}
	_, run := t.holdRun(fmt.Sprintf("http: {url: %q}", camera.URL), replies...)
	t.input = count * len(picture)
	return t.serve("--workers=0"), run
}

func (t *trial) measurePolls(node *nodeProcess, run, status string) {
	t.measureServer(node, func() {
		for range 100 {
			rig.Equal(t, node.call(run, "").Get("status").Str, status)
		}
	})
}

func pollsOfRunning(t *trial, pictures int) {
	node, run := t.runWithPictures(pictures)
	t.measurePolls(node, run, "running")
}

func pollsOfQueued(t *trial, pictures int) {
	picture := noise(t, 1000, 0)
	attachments := make([]string, pictures)
	for i := range attachments {
		attachments[i] = fmt.Sprintf(`{"name": "%d.png", "media_type": "image/png", "data": %q}`, i, base64.StdEncoding.EncodeToString(picture))
	}
	t.spec(deferredTool, "")
	request := `{"spec": "agent", "prompt": "Go", "attachments": [` + strings.Join(attachments, ",") + "]}"
	run := t.serve("--workers=0").call("/v1/runs", request).Get("run_id").Str
	t.input = pictures * len(picture)
	t.measurePolls(t.serve("--workers=0"), "/v1/runs/"+run, "queued")
}

func pagesOfEvents(t *trial, pictures int) {
	node, run := t.runWithPictures(pictures)
	seen := 0
	t.measureServer(node, func() {
		for after := "0"; ; {
			page := node.call(run+"/events?after="+after, "")
			if page.Get("next_after").Raw == after {
				return
			}
			after = page.Get("next_after").Raw
			seen += strings.Count(page.Raw, `"image/png"`)
		}
	})
	rig.Equal(t, seen, pictures)
}

// wideSpecs validates six specs, each of which names the next so many times.
func wideSpecs(t *trial, width int) {
	for depth := range 6 {
		text := "layers:" + rig.Model
		for i := 0; i < width && depth < 5; i++ {
			text += fmt.Sprintf("- {name: next%d, type: agent, config: {spec: %d.yaml, description: Helps.}}\n", i, depth+1)
		}
		t.write(fmt.Sprint(depth, ".yaml"), []byte(text))
		t.input += len(text)
	}
	t.measure("validate", "0.yaml")
}

// steering sends messages of 250 KB to a run that is busy.
func steering(t *trial, messages int) {
	node, run := t.holdRun(deferredTool)
	body := `{"message": "` + strings.Repeat("x", 250_000) + `"}`
	t.input = messages * len(body)
	t.measureServer(node, func() {
		for range messages {
			_, err := node.try(run+"/steer", body)
			t.refused = t.refused || err != nil
		}
	})
}

func callsInOneAnswer(t *trial, count int) {
	calls := toolCalls(count + 1)
	t.spec(`command: ["true"]`, "max_calls_per_turn: 1", answerWith(calls))
	t.input = len(calls)
	t.measure("run", "agent.yaml", "Go")
}

// photosIn says "Thanks" after photos of 3 MB, in the session that the flags name.
func photosIn(flags ...string) func(*trial, int) {
	return func(t *trial, photos int) {
		t.spec(deferredTool, "")
		run := append([]string{"run", "agent.yaml"}, flags...)
		t.prepare(0, append(run, "Hello")...)
		for i := range photos {
			photo := noise(t, 1730, byte(i))
			t.write("photo.png", photo)
			t.prepare(0, append(run, "Look", "--attach", "photo.png")...)
			t.input += len(photo)
		}
		t.measure(append(run, "Thanks")...)
	}
}
