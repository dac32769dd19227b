package model_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/paper"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/documents"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/knowledge"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/bedrock"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// This file has an agent for a shop, which sends all that a provider may refuse, and the means to run it at a
// stand-in for any provider.

const (
	shopSystem = "You serve the customers of a kettle shop."
	shopOutput = `{"answer":"Yes."}`
	// shopSettings are all the settings for sampling.
	shopSettings = "temperature: 0.2, top_p: 0.9, top_k: 40, stop: [END], seed: 7, presence_penalty: 0.1, frequency_penalty: 0.1"
	shopSchema   = "{type: object, properties: {answer: {type: string}}, required: [answer], additionalProperties: false}"
)

var (
	shopPicture = llm.Attachment{Name: "shelf.png", MediaType: "image/png", Data: blankPNG(4, 2).Data}
	// Claude takes neither the width of this picture nor its wrong type.
	unfitPicture = llm.Attachment{Name: "street.jpg", MediaType: "image/jpeg", Data: blankPNG(8200, 1).Data}
	shopPDF      = llm.Attachment{Name: "manual.pdf", MediaType: "application/pdf", Data: paper.PDF("Descale monthly")}
)

type shopTools []*runner.Tool

func (tools shopTools) Tools() []*runner.Tool { return tools }

func shopTool(name, properties string, result runner.ToolResult) *runner.Tool {
	return &runner.Tool{
		Name:        name,
		Description: "A tool of the shop.",
		Parameters:  json.RawMessage(`{"type":"object","properties":{` + properties + `},"additionalProperties":false}`),
		Run:         func(context.Context, *runner.Call) (runner.ToolResult, error) { return result, nil },
	}
}

// shopType is the layer type "shop". Some hosts refuse the parameters of "stock" as they are written.
var shopType = rig.Type("shop", shopTools{
	shopTool("stock", `"Item Number":{"type":"string"},"colour":{"type":["string","null"]}`, runner.ToolResult{Content: "Nine are left."}),
	shopTool("camera", "", runner.ToolResult{
		Content:     "The counter.",
		Attachments: []llm.Attachment{{Name: "counter.png", MediaType: "image/png", Data: blankPNG(3, 3).Data}},
	}),
})

// notesType is the layer type "notes", a retriever that finds something else for each question and needs no index.
var notesType = rig.Type("notes", knowledge.RetrieverFunc(func(_ context.Context, query knowledge.Query) ([]knowledge.Hit, error) {
	if strings.Contains(query.Text, "warranty") {
		return []knowledge.Hit{{Source: "warranty.md", Text: "The warranty lasts two years."}}, nil
	}
	return []knowledge.Hit{{Source: "delivery.md", Text: "A delivery takes three days."}}, nil
}))

// A vendor is a stand-in that every provider's address leads to.
type vendor struct {
	*llmtest.Server
	registry compositor.Registry
}

// serveVendor starts a vendor. Requests name the provider's own host, and the only socket that they reach is the
// stand-in's.
func serveVendor(t *testing.T, answer func(*llmtest.Request) llmtest.Reply) *vendor {
	v := &vendor{Server: llmtest.ServeFunc(t, answer)}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(v.Host, "http://"))
	}
	client := &http.Client{Transport: &http.Transport{DialContext: dial, DialTLSContext: dial}}
	t.Cleanup(client.CloseIdleConnections)
	providers := append(openai.Providers(), anthropic.Provider(), bedrock.Provider())
	for i, p := range providers {
		providers[i] = p.WithClient(client)
	}
	// This history loads no tokenizer.
	v.registry = rig.Registry(model.Type(providers...), history.Type(), shopType, notesType).WithDocumentReader(documents.Read)
	return v
}

// shopEnv has a key for every provider, and the addresses that have no default.
func shopEnv(name string) (string, bool) {
	switch {
	case name == "AZURE_OPENAI_ENDPOINT":
		return "https://shop.openai.azure.com", true
	case name == "AWS_REGION":
		return "us-east-1", true
	case strings.HasSuffix(name, "_API_KEY"), strings.Contains(name, "_TOKEN"):
		return "key-of-the-shop", true
	}
	return "", false
}

// A shopSession makes one run after another. Its snapshot travels between them as JSON.
type shopSession struct {
	t        *testing.T
	spec     *spec.Spec
	registry compositor.Registry
	plan     *compositor.Plan
	stored   []byte
	events   []runner.Event
}

// load saves a spec in dir, in place of the one before, and takes it for the runs to come.
func (s *shopSession) load(dir, source string) {
	s.t.Helper()
	path := filepath.Join(dir, "shop.yaml")
	rig.Must(s.t, os.WriteFile(path, []byte(source), 0o644))
	loaded, err := spec.Load(path, spec.Env(shopEnv))
	rig.Must(s.t, err)
	s.spec = loaded
	s.restart()
}

// restart leaves the next run nothing but the snapshot, as a new process would.
func (s *shopSession) restart() {
	s.t.Helper()
	plan, err := compositor.Resolve(s.spec, s.registry)
	rig.Must(s.t, err)
	s.t.Cleanup(func() { rig.Must(s.t, plan.Close()) })
	s.plan = plan
}

func (s *shopSession) prompt(text string, attachments ...llm.Attachment) *runner.Result {
	s.t.Helper()
	var err error
	req := runner.Request{Prompt: text, Attachments: attachments}
	req.OnEvent = func(e runner.Event) { s.events = append(s.events, e) }
	if s.stored != nil {
		req.Snapshot, err = snapshot.Parse(s.stored)
		rig.Must(s.t, err)
	}
	result, err := runner.Run(s.t.Context(), s.plan, req)
	if result == nil {
		s.t.Fatalf("the prompt %q was not run: %v", text, err)
	}
	s.stored, err = result.Snapshot.Marshal()
	rig.Must(s.t, err)
	return result
}

// finalReply gives the output in the way that the request asks for.
func finalReply(req *llmtest.Request) llmtest.Reply {
	if slices.Contains(req.ToolNames(), "final_output") {
		return llmtest.Call("final_output", shopOutput)
	}
	return llmtest.Say(shopOutput)
}

// allText returns the system prompt and the text of every message.
func allText(req *llmtest.Request) string {
	texts := []string{req.System}
	for _, m := range req.Messages {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "\n")
}
