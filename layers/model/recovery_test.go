package model_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"

	subagent "github.com/compose/compose/layers/agent"
)

func badRequest(message string) llmtest.Reply {
	return llmtest.Fail(http.StatusBadRequest, "", message)
}

func grey(side int) llm.Attachment {
	picture := blankPNG(side, side)
	picture.Name = fmt.Sprint(side, ".png")
	return picture
}

func picturesIn(req *llmtest.Request) []llm.Attachment {
	var pictures []llm.Attachment
	for _, m := range req.Messages {
		pictures = append(pictures, m.Attachments...)
	}
	return pictures
}

// A talk is a session at a stand-in, in which each run loads its spec anew.
type talk struct {
	t      *testing.T
	server *llmtest.Server
	saved  *snapshot.Snapshot
}

// startTalk serves a rule, and says "ok" where that has no reply.
func startTalk(t *testing.T, rule func(*llmtest.Request) llmtest.Reply) *talk {
	return &talk{t: t, server: llmtest.ServeFunc(t, func(req *llmtest.Request) llmtest.Reply {
		reply := rule(req)
		if reply.Status == 0 && reply.Text == "" && reply.Calls == nil {
			return llmtest.Say("ok")
		}
		return reply
	})}
}

func (k *talk) layer(config string) string {
	return fmt.Sprintf("{type: model, config: {provider: openai, model: house, base_url: %q, retries: 0, %s}}", k.server.URL, config)
}

func (k *talk) ask(config, prompt string, files ...llm.Attachment) outcome {
	k.t.Helper()
	return k.askWith(rig.Files{"main.yaml": "layers: [{type: history}, " + k.layer(config) + "]"}, prompt, files...)
}

func (k *talk) askWith(specs rig.Files, prompt string, files ...llm.Attachment) outcome {
	k.t.Helper()
	plan := specs.Plan(k.t, model.Type(openai.Providers()...), history.Type(), subagent.Type())
	o := run(k.t.Context(), k.t, plan, runner.Request{Prompt: prompt, Attachments: files, Snapshot: k.saved})
	k.saved = o.Snapshot
	return o
}

func (k *talk) last() *llmtest.Request {
	requests := k.server.Requests()
	return requests[len(requests)-1]
}

func TestAPassingRefusalLeavesNothingBehind(t *testing.T) {
	for name, wording := range map[string]func(n int64) string{
		"vague":    func(int64) string { return "Provider returned error" },
		"a filter": func(int64) string { return "Output blocked by content filtering policy" },
		"figures":  func(n int64) string { return fmt.Sprintf("Bad request (ref %08x)", n*2654435761) },
		"letters":  func(n int64) string { return fmt.Sprintf("Bad request (ref %c)", 'a'+n) },
	} {
		for _, refusals := range []int64{1, 2} {
			t.Run(fmt.Sprint(name, refusals), func(t *testing.T) {
				var count atomic.Int64
				k := startTalk(t, func(*llmtest.Request) llmtest.Reply {
					n := count.Add(1)
					if n <= refusals {
						return badRequest(wording(n))
					}
					return llmtest.Say(fmt.Sprint("answer ", n))
				})
				o := k.ask("settings: {temperature: 0}", "hi", grey(8))
				rig.Equal(t, o.Text(), fmt.Sprint("answer ", count.Load()))
				rig.Equal(t, k.last().Body, k.server.Requests()[0].Body)
				rig.Equal(t, len(o.Snapshot.Adaptations), 0)
				rig.Equal(t, len(eventsOf[*runner.Warning](o)), 0)
			})
		}
	}
}

func TestOnlyTheGuessThatWasNeededIsKept(t *testing.T) {
	for _, format := range []string{"Bad request (ref %d)", "Bad request (ref %c)"} {
		var count atomic.Int64
		k := startTalk(t, func(req *llmtest.Request) llmtest.Reply {
			if len(picturesIn(req)) > 0 {
				return badRequest(fmt.Sprintf(format, 'a'+count.Add(1)))
			}
			return llmtest.Say("two words")
		})
		var streamed string
		req := &llm.Request{Messages: []*llm.Message{{Role: llm.RoleUser, Text: "hi", Attachments: []llm.Attachment{grey(8)}}}}
		_, err := modelAt(t, "openai", k.server.URL, "").Generate(t.Context(), req, func(d llm.Delta) { streamed += d.Text })
		rig.Must(t, err)
		rig.Equal(t, streamed, "two words")

		o := k.ask("settings: {temperature: 0}", "hi", grey(8))
		rig.Equal(t, len(o.Snapshot.Adaptations), 1)
		before := len(k.server.Requests())
		k.ask("settings: {temperature: 0}", "more")
		rig.Equal(t, len(k.server.Requests()), before+1)
		mentions(t, string(k.last().Body), "temperature", "stream_options")
	}
}

func TestAGuessThatAnOutageLeavesUnconfirmedHoldsForOneAnswer(t *testing.T) {
	k := startTalk(t, llmtest.Script(badRequest("No."), badRequest("No."), llmtest.Say("guessed"), busy))
	o := k.ask("settings: {temperature: 0}", "hi")
	rig.Equal(t, o.Text(), "guessed")
	rig.Equal(t, len(o.Snapshot.Adaptations), 0)
	mentions(t, eventsOf[*runner.Warning](o)[0].Message, "temperature is left out", "this answer only")
}

func TestAPromptIsReplacedOnlyIfItMayBeTheCause(t *testing.T) {
	moderated := llmtest.Fail(http.StatusForbidden, "", `This model requires moderation. Your input was flagged for "harassment"`)
	for _, tt := range []struct {
		reply  llmtest.Reply
		code   llm.Code
		advice string
		stays  bool
	}{
		{badRequest("You have reached your specified API usage limits."), llm.CodeQuota, "", true},
		{badRequest("Unrecognized request argument supplied: user"), llm.CodeModelError, "comes from extra_body", true},
		{badRequest("The provided model identifier is invalid."), llm.CodeModelError, "check the model's name", true},
		{badRequest("Retry with the ID or ARN of an inference profile."), llm.CodeModelError, "name an inference profile", true},
		{badRequest("No models loaded."), llm.CodeModelError, "load the model", true},
		{badRequest("User location is not available for the API."), llm.CodeModelError, "another region", true},
		{badRequest("This organization has been disabled."), llm.CodeModelError, "check the account", true},
		{badRequest("Bad request."), llm.CodeModelError, "send a new prompt", false},
		{badRequest("We dislike what the user wrote."), llm.CodeModelError, "send a new prompt", false},
		{moderated, llm.CodeContentFilter, "in other words", false},
	} {
		t.Run(tt.reply.Error, func(t *testing.T) {
			var over atomic.Bool
			k := startTalk(t, func(*llmtest.Request) llmtest.Reply {
				if over.Load() {
					return llmtest.Reply{}
				}
				return tt.reply
			})
			k.ask("settings: {temperature: 0}, extra_body: {user: me}", "Order 4711").failed(t, tt.code, tt.advice)
			if tt.stays {
				rig.Equal(t, len(k.server.Requests()), 1)
			}
			over.Store(true)
			rig.Equal(t, k.ask("", "Go on.").Text(), "ok")
			rig.Equal(t, bytes.Contains(k.last().Body, []byte("Order 4711")), tt.stays)
		})
	}
}

func TestARefusalOutlastsAnOutageOfTheFallback(t *testing.T) {
	k := startTalk(t, func(req *llmtest.Request) llmtest.Reply {
		if req.Model == "spare" {
			return busy
		}
		if bytes.Contains(req.Body, []byte("rude")) {
			return llmtest.Fail(http.StatusBadRequest, "content_filter", "Filtered.")
		}
		return llmtest.Reply{}
	})
	first := strings.Replace(k.layer(""), "config:", "deps: {fallback: spare}, config:", 1)
	spare := strings.NewReplacer("house", "spare", "config:", "name: spare, config:").Replace(k.layer(""))
	specs := rig.Files{"main.yaml": "layers: [{type: history}, " + first + ", " + spare + "]"}
	k.askWith(specs, "Something rude.").failed(t, llm.CodeContentFilter, "Filtered", "after it, openai/spare: HTTP 503")
	rig.Equal(t, k.askWith(specs, "Hello.").Text(), "ok")
}

func TestOneBadPictureLeavesTheOthers(t *testing.T) {
	bad := grey(8)
	for _, reply := range []llmtest.Reply{
		badRequest("Unsupported image"),
		badRequest("The image could not be read: unknown error"),
		badRequest("Image too small: only images of at least 10 px are accepted"),
		badRequest("Invalid request: unexpected EOF reading image"),
		badRequest("Image not allowed"),
		llmtest.Fail(http.StatusInternalServerError, "", "Failed to load image or audio file"),
		llmtest.Fail(http.StatusInternalServerError, "", "failed to process inputs: png: invalid format"),
	} {
		t.Run(reply.Error, func(t *testing.T) {
			k := startTalk(t, func(req *llmtest.Request) llmtest.Reply {
				if slices.ContainsFunc(picturesIn(req), func(a llm.Attachment) bool { return bytes.Equal(a.Data, bad.Data) }) {
					return reply
				}
				return llmtest.Reply{}
			})
			rig.Equal(t, k.ask("", "Look.", bad).Text(), "ok")
			rig.Equal(t, k.ask("", "And this.", grey(64)).Text(), "ok")
			rig.Equal(t, len(picturesIn(k.last())), 1)
		})
	}
}

func TestAHostThatRefusesEveryPictureGetsNoneUntilTheSpecSaysSo(t *testing.T) {
	var sees atomic.Bool
	k := startTalk(t, func(req *llmtest.Request) llmtest.Reply {
		if len(picturesIn(req)) > 0 && !sees.Load() {
			return badRequest("Image not allowed")
		}
		return llmtest.Reply{}
	})
	for side := range 5 {
		rig.Equal(t, k.ask("", "Look.", grey(8+side)).Text(), "ok")
	}
	rig.Equal(t, len(k.server.Requests()), 5+3)

	rig.Equal(t, k.ask("accepts: [image]", "Look.", grey(20)).Text(), "ok")
	sees.Store(true)
	k.ask("accepts: [image]", "Look.", grey(21))
	rig.Equal(t, len(picturesIn(k.last())), 1)
}

func TestTheAdaptersOwnWaysAreMendedBeforeAnyContent(t *testing.T) {
	const noString = `{"detail":[{"type":"string_type","loc":["body","messages",2,"content"],"msg":"Input should be a valid string"}]}`
	for _, refused := range []refusal{
		{`"content":null`, http.StatusUnprocessableEntity, noString},
		refusing(`"content":null`, "Bad request."),
		refusing("stream_options", "Invalid API parameter, please check the documentation."),
	} {
		host := serveRefusals(t, refused)
		req := busyRequest()
		req.Messages[1].Text = ""
		req.Messages[1].Calls[0].Args = []byte(`{"to":"bob"}`)
		_, err := modelAt(t, "openai", host.url, "settings: {temperature: 0}").Generate(t.Context(), req, nil)
		rig.Must(t, err)
		mentions(t, host.taken(), "bob", "temperature", "image/png", "First result.", "Second result.")
	}
}

func TestWhatASubAgentLearnsHoldsForTheSession(t *testing.T) {
	k := startTalk(t, func(req *llmtest.Request) llmtest.Reply {
		switch {
		case gjson.GetBytes(req.Body, "temperature").Exists():
			return badRequest("temperature is fixed")
		case len(req.Tools) > 0 && req.Last().Role == llm.RoleUser:
			return llmtest.Call("kid", fmt.Sprintf(`{"task":%q}`, req.Last().Text))
		case len(req.Tools) > 0:
			return llmtest.Say(req.Last().Text)
		case req.Last().Text == "Something rude.":
			return llmtest.Fail(http.StatusBadRequest, "content_filter", "Filtered.")
		}
		return llmtest.Say("done")
	})
	specs := rig.Files{
		"main.yaml": "layers: [{type: history}, {type: agent, name: kid, config: {spec: kid.yaml}}, " + k.layer("") + "]",
		"kid.yaml":  "layers: [" + k.layer("settings: {temperature: 0}") + "]",
	}
	o := k.askWith(specs, "Count.")
	rig.Equal(t, o.Text(), "done")
	rig.Equal(t, len(eventsOf[*runner.Warning](o)), 1)
	rig.Equal(t, len(k.server.Requests()), 4)

	// A refusal that cannot be mended fails only the sub-agent's call.
	mentions(t, k.askWith(specs, "Something rude.").Text(), "Filtered")
	rig.Equal(t, k.askWith(specs, "Count again.").Text(), "done")
	rig.Equal(t, len(k.server.Requests()), 4+3+3)
	mentions(t, string(k.last().Body), "Count.", "Something rude.")
}

func TestASessionMovesBetweenChatCompletionsAndResponses(t *testing.T) {
	var needsResponses atomic.Bool
	k := startTalk(t, func(req *llmtest.Request) llmtest.Reply {
		reply := llmtest.Say("An answer.")
		switch {
		case needsResponses.Load() && gjson.GetBytes(req.Body, "messages").Exists():
			return badRequest("Please use /v1/responses instead.")
		case len(req.Tools) == 0:
			return llmtest.Say("done")
		case req.Last().Role == llm.RoleUser:
			reply = llmtest.Call("kid", `{"task":"Count."}`)
		}
		reply.Reasoning = fmt.Sprint("Thought ", req.Turn)
		return reply
	})
	for i, step := range []struct{ provider, list string }{
		{"openai", "messages"},
		{"openai-responses", "input"},
		{"openai", "messages"},
		{"openai", "input"}, // once the server has said so
	} {
		needsResponses.Store(i == 3)
		layer := strings.Replace(k.layer(""), "openai", step.provider, 1)
		o := k.askWith(rig.Files{
			"main.yaml": "layers: [{type: history}, {type: agent, name: kid, config: {spec: kid.yaml}}, " + layer + "]",
			"kid.yaml":  "layers: [" + layer + "]",
		}, "Go.")
		rig.Equal(t, o.Text(), "An answer.")
		rig.Equal(t, gjson.GetBytes(k.last().Body, step.list).IsArray(), true)
		rig.Equal(t, len(k.last().Messages), 4*i+3)
		// The run before this one was in the other API.
		rig.Equal(t, bytes.Contains(k.last().Body, fmt.Append(nil, "Thought ", 2*i-2)), false)
	}
	for _, req := range k.server.Requests() {
		rig.Equal(t, req.Refused, "")
	}
}
