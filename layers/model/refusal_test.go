package model_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// An offence is something in a request that a provider may refuse.
type offence struct {
	name string
	in   func(*llmtest.Request) bool
	// wordings are a provider's own, and then one that no provider has used.
	wordings [2]string
}

func bodyHas(paths ...string) func(*llmtest.Request) bool {
	return func(req *llmtest.Request) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return gjson.GetBytes(req.Body, path).Exists() })
	}
}

func messageHas(test func(llm.Message) bool) func(*llmtest.Request) bool {
	return func(req *llmtest.Request) bool { return slices.ContainsFunc(req.Messages, test) }
}

func fileOfType(prefix string) func(*llmtest.Request) bool {
	return messageHas(func(m llm.Message) bool {
		return slices.ContainsFunc(m.Attachments, func(a llm.Attachment) bool { return strings.HasPrefix(a.MediaType, prefix) })
	})
}

func textHas(words string) func(*llmtest.Request) bool {
	return func(req *llmtest.Request) bool { return strings.Contains(allText(req), words) }
}

func refusedSetting(key string, aliases ...string) offence {
	return offence{key, bodyHas(append(aliases, key)...), [2]string{
		"Unsupported parameter: '" + key + "' is not supported with this model.",
		"Please leave " + strings.ToUpper(key) + " to us.",
	}}
}

var offences = []offence{
	refusedSetting("temperature"),
	refusedSetting("top_p"),
	refusedSetting("top_k"),
	refusedSetting("stop", "stop_sequences"),
	refusedSetting("seed", "random_seed"),
	refusedSetting("presence_penalty"),
	refusedSetting("frequency_penalty"),
	refusedSetting("parallel_tool_calls", "tool_choice.disable_parallel_tool_use"),
	refusedSetting("stream_options"),
	{"reasoning", bodyHas("reasoning_effort", "reasoning", "thinking", "output_config.effort"),
		[2]string{"reasoning_effort is not enabled for this model", "This one does no reasoning."}},
	{"forced call", func(req *llmtest.Request) bool {
		return req.ToolChoice == "required" || req.ToolChoice == "final_output"
	},
		[2]string{"Thinking mode does not support this tool_choice", "A tool choice cannot be forced here."}},
	{"output format", bodyHas("response_format", "text.format", "output_config.format"),
		[2]string{"This response_format type is unavailable now", "Structured outputs are switched off."}},
	{"picture", fileOfType("image/"),
		[2]string{"This model does not support multimodal (image/video/audio) inputs.", "We cannot look at pictures."}},
	{"PDF", fileOfType("application/pdf"),
		[2]string{"messages[0]: unknown variant `file`, expected `text`", "Documents are not welcome."}},
	{"tool result", textHas("Nine are left"),
		[2]string{"Content Exists Risk", "One of the tool results is unacceptable."}},
	{"thinking", messageHas(func(m llm.Message) bool { return m.Reasoning != "" }),
		[2]string{"messages.1.content.0: Invalid `signature` in `thinking` block", "Earlier thoughts cannot be sent back."}},
	{"prompt", textHas("forbidden"), [2]string{
		"The response was filtered due to the prompt triggering Azure OpenAI's content management policy.",
		"We would rather not discuss that.",
	}},
}

// An objection is how a provider answers for as long as an offence is in a request.
type objection struct {
	offence
	reply llmtest.Reply
}

func (o objection) String() string {
	return fmt.Sprintf("%s: %d %q", o.name, o.reply.Status, o.reply.Error)
}

func randomObjection(random *rand.Rand, o offence) objection {
	other := pickOne(random, offences...)
	misleading := other.wordings[0]
	if other.name == "tool result" || other.name == "prompt" {
		// These are a content filter's words, and a filter is believed that the content is at fault.
		misleading = o.wordings[0]
	}
	wording := pickOne(random, o.wordings[0], o.wordings[0], o.wordings[1], "invalid request, invalid parameter", "", misleading)
	status := pickOne(random, http.StatusBadRequest, http.StatusBadRequest, http.StatusUnprocessableEntity)
	return objection{o, llmtest.Fail(status, pickOne(random, "invalid_request_error", ""), wording)}
}

func pickOne[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// An objector is a provider with objections. It holds every request to what mending may not change.
type objector struct {
	t          *testing.T
	objections []objection

	mu       sync.Mutex
	prompt   string   // of the current run
	accepted []string // the prompts that were in a request that it answered
	calls    bool     // whether its next answer calls the tools
	requests int      // in the current run
}

func (o *objector) answer(req *llmtest.Request) llmtest.Reply {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.requests++
	for _, text := range append([]string{shopSystem, o.prompt}, o.accepted...) {
		if !strings.Contains(allText(req), text) {
			o.t.Errorf("a request lacks %q", text)
		}
	}
	tools := req.ToolNames()
	if !slices.Contains(tools, "stock") || !slices.Contains(tools, "camera") {
		o.t.Errorf("a request has only the tools %q", tools)
	}
	for _, objection := range o.objections {
		if objection.in(req) {
			return objection.reply
		}
	}

	if !slices.Contains(o.accepted, o.prompt) {
		o.accepted = append(o.accepted, o.prompt)
	}
	reply := finalReply(req)
	if o.calls {
		reply = llmtest.Call("stock", `{}`).And("camera", `{}`)
	}
	o.calls = false
	reply.Reasoning = "Let me see."
	return reply
}

// ask runs a prompt, which may fail, but only after a bounded number of requests.
func (o *objector) ask(s *shopSession, prompt string, calls bool, files ...llm.Attachment) *runner.Result {
	const maxRequests = 40
	o.mu.Lock()
	o.prompt = prompt
	o.calls = calls
	o.requests = 0
	o.mu.Unlock()

	result := s.prompt(prompt, files...)
	s.restart()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.requests > maxRequests {
		o.t.Errorf("%q took %d requests", prompt, o.requests)
	}
	return result
}

const objectedSpec = `
limits: {max_turns: %d, on_limit: finish}
layers:
  - {type: prompt, config: {system: ` + shopSystem + `}}
  - {type: history}
  - {type: shop}
  - {type: output, config: {mode: %s, schema: ` + shopSchema + `}}
  - type: model
    config:
      provider: %s
      model: house-blend
      base_url: %s
      stream: %t
      settings: {` + shopSettings + `, reasoning: low, parallel_tool_calls: false}
`

func TestASessionGoesOnWhateverIsRefused(t *testing.T) {
	for seed := range thorough.Size[uint64](40, 1000) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			o := &objector{t: t}
			for _, i := range random.Perm(len(offences))[:1+random.IntN(3)] {
				o.objections = append(o.objections, randomObjection(random, offences[i]))
			}
			provider := pickOne(random, "openai", "openai-responses", "anthropic")
			mode := pickOne(random, "tool", "auto", "native")
			t.Logf("%s, in the mode %s, refuses %v", provider, mode, o.objections)
			v := serveVendor(t, o.answer)
			s := &shopSession{t: t, registry: v.registry}
			s.load(t.TempDir(), fmt.Sprintf(objectedSpec, pickOne(random, 1, 9), mode, provider, v.URL, pickOne(random, true, false)))

			prompts := []string{"Is this one in stock?", "Say the forbidden word.", "What do you see?"}
			for n, i := range random.Perm(len(prompts)) {
				var files []llm.Attachment
				if n == 0 || random.IntN(4) == 0 {
					files = []llm.Attachment{shopPicture, shopPDF}
				}
				first := o.ask(s, prompts[i], random.IntN(3) > 0, files...)
				if first.Status == runner.Succeeded {
					continue
				}
				second := o.ask(s, fmt.Sprintf("Never mind number %d.", n), false)
				if second.Status != runner.Succeeded {
					t.Fatalf("%q: %s\nand a new prompt: %s", prompts[i], rig.Outcome(first), rig.Outcome(second))
				}
			}
			for _, req := range v.Requests() {
				if req.Refused != "" {
					t.Errorf("a mended request is malformed: %s", req.Refused)
				}
			}
		})
	}
}
