package server

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
)

// The spec of a trial. REMOTE and MODEL stand for the addresses of its servers.
const trialSpec = `
inputs: {note: {type: string, default: ""}}
layers:
- type: history
- type: ask-human
- {type: workspace, config: {root: work}}
- type: files
- {type: model, config: {provider: openai, model: m, base_url: MODEL, api_key_env: KEY, retries: 0}}
- type: tools
  config:
    tools:
    - {func: hold}
    - {func: ship, confirm: true}
    - {name: later, deferred: true}
    - {name: print, command: [sh, -c, "cat work/planted.txt"], env: {A: "${env.PASSWORD}", B: "${env.PEM}"}}
    - {name: crash, command: [sh, -c, "cat work/planted.txt >&2; exit 1"]}
    - {name: fetch, parameters: {type: object, properties: {path: {type: string}}}, http: {url: "REMOTE/${args.path}"}}
`

// A way is one way for a text to get into a session.
type way struct {
	layer string // what it needs beside trialSpec
	enter func(t *trial, text string)
}

func attaching(name, mediaType string, encode func(string) string) way {
	return way{enter: func(t *trial, text string) {
		t.prompt("attachments", []llm.Attachment{{Name: name, MediaType: mediaType, Data: []byte(encode(text))}})
	}}
}

func answering(tool, args, kind string, answer func(text string) any) way {
	return way{enter: func(t *trial, text string) {
		t.reply(llmtest.Call(tool, args))
		id := t.prompt().want(200, "status", "suspended").at("deferred_tool_calls.0.tool_call_id")
		t.send("prompt", "", "deferred_tool_results", map[string]any{kind: map[string]any{id: answer(text)}}).want(200)
	}}
}

func calling(layer, tool, args string) way {
	return replying(layer, func(string) llmtest.Reply { return llmtest.Call(tool, args) })
}

func replying(layer string, reply func(text string) llmtest.Reply) way {
	return way{layer, func(t *trial, text string) {
		t.reply(reply(text))
		t.prompt().want(200)
	}}
}

func inUTF16(text string) string {
	return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
}

const (
	withMCP       = `- {type: mcp, config: {url: REMOTE/mcp}}`
	withKnowledge = `- {type: knowledge, config: {paths: [work]}}`
	askForFile    = `{"question": "Which?", "fields": [{"name": "f", "label": "File", "type": "file"}]}`
)

var waysIn = map[string]way{
	"a prompt": {enter: func(t *trial, text string) { t.send("prompt", text).want(200) }},
	"an input": {enter: func(t *trial, text string) {
		t.prompt("inputs", map[string]string{"note": text}).want(400)
		t.send("prompt", text).want(200)
	}},
	"steering and a queued request": {enter: func(t *trial, text string) {
		t.reply(llmtest.Call("hold", "{}"))
		run := t.client.begin(t.request("prompt", "Wait."))
		<-t.holding
		t.client.post(run+"/steer", asJSON(map[string]string{"message": text})).want(202)
		file := llm.Attachment{Name: "a.yaml", MediaType: "application/yaml", Data: []byte(text)}
		queued := t.client.begin(t.request("session", t.session+"-queued", "prompt", text, "attachments", []llm.Attachment{file}))
		t.searchStore()
		t.gate <- struct{}{}
		t.collect(t.client.get(run + "?wait=50s"))
		t.collect(t.client.get(queued + "?wait=50s"))
	}},

	"YAML":                   attaching("a.yaml", "application/yaml", func(text string) string { return "a: |\n " + text }),
	"XML":                    attaching("a.xml", "application/xml", func(text string) string { return "<a>" + text + "</a>" }),
	"SVG":                    attaching("a.svg", "image/svg+xml", func(text string) string { return "<svg>" + text + "</svg>" }),
	"UTF-16":                 attaching("a.txt", "text/plain", inUTF16),
	"text with a stray byte": attaching("a.log", "text/plain", func(text string) string { return text + "\xff" }),
	"text with a NUL":        attaching("a.log", "text/plain", func(text string) string { return text + "\x00" }),
	"an attachment's name": {enter: func(t *trial, _ string) {
		t.prompt("attachments", []llm.Attachment{{Name: os.Getenv("KEY"), MediaType: "text/plain", Data: []byte("Hi")}})
	}},

	"a result": answering("later", "{}", "calls", func(text string) any { return map[string]any{text[:5]: []string{text}} }),
	"an error": answering("later", "{}", "errors", func(text string) any { return text }),
	"a denial": answering("ship", "{}", "approvals", func(text string) any {
		return map[string]any{"approved": false, "message": text, "by": os.Getenv("KEY")}
	}),
	"a person's answer": answering("ask_human", `{"question": "Which?"}`, "calls", func(text string) any { return text }),
	"a person's file": answering("ask_human", askForFile, "calls", func(text string) any {
		return map[string]any{"values": map[string]any{"f": map[string]any{"name": "a.txt", "media_type": "text/plain", "data": []byte(text)}}}
	}),
	"a person's file in UTF-16": answering("ask_human", askForFile, "calls", func(text string) any {
		return map[string]any{"values": map[string]any{"f": map[string]any{"name": "a.txt", "media_type": "text/plain", "data": []byte(inUTF16(text))}}}
	}),

	"a command's output": calling("", "print", "{}"),
	"a command's errors": calling("", "crash", "{}"),
	"a command's output in UTF-16": {enter: func(t *trial, _ string) {
		t.plant(inUTF16(os.Getenv("KEY")))
		calling("", "print", "{}").enter(t, "")
	}},
	"an HTTP reply":        calling("", "fetch", `{"path": "reply"}`),
	"an HTTP error":        calling("", "fetch", `{"path": "error"}`),
	"an MCP result":        calling(withMCP, "act", `{"outcome": "result"}`),
	"an MCP error":         calling(withMCP, "act", `{"outcome": "error"}`),
	"a file that is read":  calling("", "file_read", `{"path": "planted.txt"}`),
	"a file that is found": calling("", "file_grep", `{"pattern": "otter"}`),
	"a document":           replying(withKnowledge, func(string) llmtest.Reply { return llmtest.Say("See [1].") }),

	"the model's text":      replying("", llmtest.Say),
	"the model's reasoning": replying("", func(text string) llmtest.Reply { return llmtest.Reply{Text: "Done.", Reasoning: text} }),
	"the model's refusal":   replying("", func(text string) llmtest.Reply { return llmtest.Reply{Refusal: text} }),
	"the model's error":     replying("", func(text string) llmtest.Reply { return llmtest.Fail(401, os.Getenv("KEY"), text) }),
	"the model's error, cut in a password": replying("", func(string) llmtest.Reply {
		return llmtest.Fail(401, "", strings.Repeat(".", 570)+" "+os.Getenv("PASSWORD"))
	}),
	"a call's arguments": replying("", func(text string) llmtest.Reply { return llmtest.Call("ship", `{"a": `+asJSON(text)+"}") }),
	"a malformed call":   replying("", func(text string) llmtest.Reply { return llmtest.Call(os.Getenv("KEY"), text) }),
}

// Whichever way secrets come in, no part of one is stored, shown, sent to the
// model, traced or logged.
func TestNoWayInLeaksASecret(t *testing.T) {
	need.Program(t, "sh")
	p := newPlanter(t)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for _, name := range slices.Sorted(maps.Keys(waysIn)) {
		texts := []string{p.text(300), p.text(21_000)}
		if thorough.On() {
			texts = append(texts, p.text(5000))
		}
		t.Run(name, func(t *testing.T) {
			trial := newTrial(t, p, waysIn[name].layer)
			for i, text := range texts {
				trial.session = fmt.Sprint("s", i)
				trial.plant(text)
				waysIn[name].enter(trial, text)
				trial.search("the snapshot", trial.client.get("/v1/sessions/"+trial.session+"/snapshot").body)
			}
			trial.searchTheRest()
		})
	}
}
