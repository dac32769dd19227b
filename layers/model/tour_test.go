package model_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/compose/compose/internal/catalog"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

var (
	mainVendors     = []string{"openai", "azure", "anthropic", "gemini", "mistral", "deepseek", "xai", "groq", "cerebras", "bedrock"}
	reasoningLevels = []string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}
)

var tourFiles = rig.Files{
	"skills/repairs/SKILL.md": "---\nname: repairs\ndescription: Repairs a kettle.\n---\nUnplug it first.\n",
}

// The third turn of a run is past the limit, so the model is made to give its output.
const tourSpec = `
limits: {max_turns: 2, on_limit: finish}
layers:
  - {type: prompt, config: {system: ` + shopSystem + `}}
  - {type: history, config: {compaction: {keep_recent: 0}}}
  - {type: shop}
  - {type: skills, config: {paths: [skills]}}
  - {type: notes}
  - {type: knowledge, deps: {retriever: notes}}
  - {type: output, config: {mode: %s, schema: ` + shopSchema + `}}
  - {type: model, config: {retries: 0, %s}}
`

// A tour takes a model through all that a session can ask of it.
type tour struct {
	*vendor
	dir string
	// restarts says that each prompt gets a new plan.
	restarts bool

	mu      sync.Mutex
	replies []llmtest.Reply // what the model says next, before it gives the output
	last    *llmtest.Request
}

func startTour(t *testing.T) *tour {
	tr := &tour{dir: filepath.Dir(tourFiles.Write(t))}
	tr.vendor = serveVendor(t, tr.answer)
	return tr
}

func (tr *tour) answer(req *llmtest.Request) llmtest.Reply {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if !strings.Contains(req.System, shopSystem) {
		return llmtest.Say("They spoke of kettles.")
	}
	tr.last = req
	reply := finalReply(req)
	if len(tr.replies) > 0 {
		reply = tr.replies[0]
		tr.replies = tr.replies[1:]
	}
	reply.Reasoning = "Let me see."
	return reply
}

// ask runs a prompt to its output, and returns the last request.
func (tr *tour) ask(s *shopSession, text string, files []llm.Attachment, replies ...llmtest.Reply) *llmtest.Request {
	s.t.Helper()
	if tr.restarts {
		s.restart()
	}
	tr.mu.Lock()
	tr.replies = replies
	tr.mu.Unlock()
	result := s.prompt(text, files...)
	if result.Status != runner.Succeeded || string(result.Output) != shopOutput {
		s.t.Fatalf("%.30q: %s", text, rig.Outcome(result))
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.last
}

// take runs a session of four prompts, and returns it with what the vendor refused. It starts in one mode of output
// and ends in the other.
func (tr *tour) take(t *testing.T, modes [2]string, config string) (*shopSession, []string) {
	t.Helper()
	before := len(tr.Requests())
	s := &shopSession{t: t, registry: tr.registry}
	s.load(tr.dir, fmt.Sprintf(tourSpec, modes[0], config))

	files := []llm.Attachment{shopPicture, shopPDF}
	if strings.Contains(config, "anthropic") {
		files[0] = unfitPicture
	}
	story := strings.Repeat(" My kettle has begun to sing at night.", 60)
	last := tr.ask(s, "How long is the warranty?"+story, files,
		llmtest.Call("skill_activate", `{"name":"repairs"}`),
		llmtest.Call("stock", `{}`).And("camera", `{}`))
	mentions(t, allText(last), "two years", "Unplug it first", "Nine are left", "The counter")

	s.load(tr.dir, fmt.Sprintf(tourSpec, modes[1], config))
	last = tr.ask(s, "How long does a delivery take?", nil)
	mentions(t, allText(last), "three days", "sing at night")
	hasPDF := slices.ContainsFunc(last.Messages, func(m llm.Message) bool {
		return slices.ContainsFunc(m.Attachments, func(a llm.Attachment) bool { return a.MediaType == "application/pdf" })
	})
	if !hasPDF {
		mentions(t, allText(last), "Descale monthly")
	}

	// The first compaction may only clear the files and the results.
	full := llmtest.Fail(http.StatusBadRequest, "context_length_exceeded", "prompt is too long")
	tr.ask(s, "Thank you.", nil, full)
	last = tr.ask(s, "Goodbye.", nil, full)
	mentions(t, allText(last), "They spoke of kettles")

	var refused []string
	for _, req := range tr.Requests()[before:] {
		if req.Refused != "" {
			refused = append(refused, req.Refused)
		}
	}
	return s, refused
}

// tourConfig is the config of a model layer with every setting for sampling.
func tourConfig(provider, name, level string) string {
	settings := shopSettings
	if level != "" {
		settings += ", reasoning: " + level
	}
	return fmt.Sprintf("provider: %s, model: %q, settings: {%s}", provider, name, settings)
}

// eachVariant runs test as count subtests, or as all 16 if the tests are thorough. Each has an order of the modes of
// output and a level of reasoning. They take turns, from the one with the number first.
func eachVariant(t *testing.T, name string, first, count int, test func(t *testing.T, modes [2]string, level string)) {
	orders := [][2]string{{"tool", "auto"}, {"auto", "tool"}}
	if thorough.On() {
		count = len(orders) * len(reasoningLevels)
	}
	for n := first; n < first+count; n++ {
		level := reasoningLevels[n%len(reasoningLevels)]
		modes := orders[(n+n/len(reasoningLevels))%len(orders)]
		t.Run(name+","+modes[0]+","+level, func(t *testing.T) { test(t, modes, level) })
	}
}

// regional matches the names under which Bedrock lists a model again for a part of the world.
var regional = regexp.MustCompile(`^(apac|au|ca|eu|global|in|jp|us-gov)\.`)

func TestNoModelOfTheCatalogueRefusesARequest(t *testing.T) {
	for _, provider := range mainVendors {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			tr := startTour(t)
			var models []catalog.Model
			for m := range catalog.Models(provider) {
				if m.Kind == catalog.Chat && (thorough.On() || !regional.MatchString(m.Name)) {
					models = append(models, m)
				}
			}
			tours := 0
			for group := range slices.Chunk(models, thorough.Size(3, 1)) { // one in three, or all
				m := group[0]
				eachVariant(t, m.Name, tours, 1, func(t *testing.T, modes [2]string, level string) {
					config := tourConfig(provider, m.Name, level)
					if m.InputWindow > 0 && m.InputWindow < 32_000 {
						config += ", context_window: 32000"
					}
					_, refused := tr.take(t, modes, config)
					for _, why := range refused {
						t.Errorf("refused: %s", why)
					}
				})
				tours++
			}
			if tours == 0 {
				t.Error("the catalogue has no chat model")
			}
		})
	}
}

// Under one unknown name, two models differ only in what they refuse. These are of all the kinds that llmtest knows.
var distinctModels = []string{
	"openai/gpt-3.5-turbo", "openai/gpt-4.1", "openai/o3-mini", "openai/gpt-5", "openai/gpt-5.2-chat-latest", "openai/gpt-5.4",
	"openai/gpt-5.5", "openai/gpt-5.5-pro", "openai/gpt-6-luna", "openai/gpt-6.1-sol", "azure/gpt-4.1", "azure/gpt-6-luna",
	"anthropic/claude-haiku-4-5", "anthropic/claude-opus-4-5", "anthropic/claude-sonnet-4-6", "anthropic/claude-opus-4-7",
	"anthropic/claude-haiku-5-5", "anthropic/claude-sonnet-5-5", "anthropic/claude-opus-5-5", "anthropic/claude-fable-5",
	"gemini/gemini-2.5-pro", "gemini/gemini-3.8-flash", "mistral/mistral-small-latest", "mistral/mistral-large-latest",
	"mistral/codestral-latest", "deepseek/deepseek-v4-pro", "deepseek/deepseek-flash", "xai/grok-4.20", "xai/grok-4.5",
	"groq/openai/gpt-oss-120b", "cerebras/gpt-oss-120b",
}

func TestAnUnknownModelRefusesNothingTwice(t *testing.T) {
	for i, model := range distinctModels {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			provider, name, _ := strings.Cut(model, "/")
			tr := startTour(t)
			tr.restarts = true
			tr.Imitate(provider, name)
			const variants = 2
			eachVariant(t, "unknown", i*variants, variants, func(t *testing.T, modes [2]string, level string) {
				s, refused := tr.take(t, modes, tourConfig(provider, "house-blend", level))
				checkMending(t, s, refused)
			})
		})
	}
}

var digits = regexp.MustCompile(`\d+`)

// checkMending wants each refusal met once, wherever in a request the fault was, and the user told.
func checkMending(t *testing.T, s *shopSession, refused []string) {
	seen := map[string]bool{}
	for _, why := range refused {
		kind := digits.ReplaceAllString(why, "N")
		if seen[kind] {
			t.Errorf("refused again: %s", why)
		}
		seen[kind] = true
	}
	warned := slices.ContainsFunc(s.events, func(e runner.Event) bool {
		_, isWarning := e.Data.(*runner.Warning)
		return isWarning
	})
	if len(refused) > 0 && !warned {
		t.Errorf("no warning tells of %q", refused)
	}
}
