package wire

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/compose/compose/internal/refused"
	"github.com/compose/compose/llm"
)

// This file finds the remedies for a refusal of how a request is put: its API,
// its settings, its schemas and its roles.

// unwanted matches the ways to say that something must not be there at all.
const unwanted = `unsupported|n.t support|not (allowed|permitted|accepted|enabled|available|recogni)|unknown|unrecogni|unexpected|extra.(input|field|forbid)`

var (
	noForcedChoice = fix("the tool_choice is left to the model", NoForcedChoice)
	noNative       = fix("the output is given by a call, not in a native format", NoNative)
	noCaching      = fix("prompts are not cached", NoCaching)
	emptyContent   = fix("an answer with no text is sent with empty content", EmptyContent)
	noReasoning    = fix("reasoning is left out", NoReasoning)
	noReplay       = fix("earlier reasoning is not sent back", NoReplay)
	plainSchemas   = fix("the schemas of tools are simplified", SafeNames, PlainSchemas)
)

func leftOut(key string) remedy { return fix(key+" is left out", Without(key)) }

type setting struct{ name, pattern string }

// Where a host takes only one of two settings, the later one here stays.
var sampling = []setting{
	{"top_k", `top[ _-]?k\b|sampling`},
	{"top_p", `top[ _-]?p\b|sampling`},
	{"presence_penalty", `presence|\bpenalt`},
	{"frequency_penalty", `frequency|\bpenalt`},
	{"temperature", `temperature|sampling`},
	{"stop", `\bstop(\b|_?seq)`},
	{"seed", `seed\b`},
}

var otherKeys = []setting{
	{"parallel_tool_calls", `parallel`},
	{"stream_options", `stream.options|include.usage`},
	{"include", `\binclude\b|encrypted.content.{0,20}not supported`},
	{"store", `^store\n|['"\x60]store['"\x60]|: store\b`},
}

func (d *diagnosis) nameAPI() {
	d.nameIf(`/responses|responses['"\x60]? (api|endpoint)|not a chat model`, fix("the Responses API is used", UseResponses))
	if d.failure.Status == http.StatusNotFound && !d.variant.learned[UseResponses] && d.beyondMending() == "" {
		d.name(d.effective(fix("chat completions are used in place of Responses", UseChat))...)
	}
	d.nameIf(`\bstream(ing)?\b`, fix("answers are not streamed", NoStream))
	d.nameIf(`cache.?control|cach(e.?point|ing)`, noCaching)
}

func (d *diagnosis) nameSettings() {
	settings := slices.Concat(sampling, otherKeys)
	// The one in the refusal's param comes first.
	param, _, _ := strings.Cut(d.words, "\n")
	at := slices.IndexFunc(settings, func(s setting) bool { return s.name == param })
	if at > 0 {
		settings[0], settings[at] = settings[at], settings[0]
	}
	for _, s := range settings {
		d.nameIf(s.pattern, leftOut(s.name))
	}
}

func (d *diagnosis) nameChoice() {
	var remedies []remedy
	if d.says(`object|string|named|specific`) {
		remedies = append(remedies, fix("the tool_choice names no tool", NoNamedChoice))
	}
	remedies = append(remedies, noForcedChoice, fix("tool_choice is left out", NoChoice))
	d.nameIf(`tool.?choice|\bforc(e|ed|ing)\b|function.?calling.?config`, remedies...)
}

func (d *diagnosis) nameFormat() {
	aboutTool := d.says(`\btools\W+\d|input_schema|function`) && !d.says(`response.?format|json.?schema['"\x60]|mime`)
	if !aboutTool {
		d.nameIf(`(response|output|text|config).format|schema|structured|grammar|json.?(mode|object)|response.?mime|output_config`, noNative)
	}
}

// nameReplay is for the reasoning of earlier answers.
func (d *diagnosis) nameReplay() {
	if d.says(`missing|must be (passed|sent|provided)|required`) {
		d.nameIf(`thought.?signature`, fix("calls are sent with a stand-in for their signature", SignedCalls))
		d.nameIf(`reasoning_content`, fix("every answer is sent with reasoning_content", AllReasoning))
	}
	d.nameIf(`binding|beta`, fix("earlier thinking is not sent back", NoBinding))
	d.nameIf(`\bbound\b|different conversation|prefix|stale`, fix("thinking that has gone stale is dropped", BoundThinking))

	const replayed = `signature|encrypted|\brs_|reasoning.(content|details|item)|(thinking|reasoning)\W* (block|part)|type\W+(thinking|reasoning)\W+ was|\bbound\b|stale|extra_content`
	inMessage := d.says(`messages|input\W+\d|assistant`) && d.says(`thinking|reasoning`)
	if !d.says(replayed) && !inMessage {
		return
	}
	if d.says(unwanted) {
		d.name(d.effective(noReplay)...)
		return
	}
	soFar := fix("the reasoning of the answers so far is not sent back")
	for _, m := range d.req.Messages {
		if m.Opaque != nil {
			soFar.words = append(soFar.words, noThoughts+refused.Digest(m))
		}
	}
	d.name(d.effective(soFar, noReplay)...)
}

func (d *diagnosis) nameReasoning() {
	d.nameIf(`summar|display|verif\w+ org|organi[sz]ation.{0,20}verif`, fix("no summary of the reasoning is asked for", NoSummary))
	level := d.variant.Settings.Reasoning
	if level == "" {
		return
	}
	d.nameIf(`between.tools`, fix("thinking is limited to between_tools, since it cannot be disabled", BetweenTools))
	if level != "none" {
		d.nameIf(`adaptive|budget|thinking.type.enabled`,
			fix("thinking is asked for by effort", AdaptiveThinking), fix("thinking is asked for by budget", BudgetThinking))
	}

	var remedies []remedy
	// A refusal often lists the levels that would do.
	unlisted := []string{level}
	for _, other := range levels {
		if other != level && !d.says(`\b`+other+`\b`) {
			unlisted = append(unlisted, other)
		}
	}
	if len(unlisted) < len(levels) {
		remedies = append(remedies, d.withoutLevels(unlisted...))
	}
	if d.says(`\b` + level + `\b|value|level|disabled|mandatory|turned off`) {
		remedies = append(remedies, d.withoutLevels(level))
	}
	d.nameIf(`reasoning|thinking|effort|budget|output_config|chat_template_kwargs`, append(remedies, noReasoning)...)
}

func (d *diagnosis) withoutLevels(ruledOut ...string) remedy {
	var words []string
	for _, level := range ruledOut {
		words = append(words, noLevel+level)
	}
	after := maps.Clone(d.variant.Set)
	after.Add(words...)
	asked := d.variant.Client.Settings.Reasoning
	return fix(fmt.Sprintf("reasoning is %s in place of %s", cmp.Or(after.Level(asked), "left out"), asked), words...)
}

func (d *diagnosis) nameCap() {
	if !d.says(`max\w*.?tokens|(output|completion).tokens`) {
		return
	}
	const least = 256
	tokens := d.variant.capOn(d.req.MaxTokens)
	stated := d.numbers(least, tokens-1)
	room := d.failure.OutputRoom
	if room >= least && room < tokens {
		stated = []int{room}
	}

	var remedies []remedy
	if len(stated) == 0 && d.says(unwanted+`|instead`) {
		remedies = append(remedies, fix("the cap on output is sent under its other name", OtherCapKey))
	}
	for _, n := range append(stated[:min(len(stated), 2)], 8192, 4096) {
		remedies = append(remedies, fix(fmt.Sprintf("max_tokens is at most %d", n), limit(mostOutput, n)))
	}
	d.name(d.effective(remedies...)...)
}

func (d *diagnosis) nameSchemas() {
	const aboutSchemas = `schema|\btools\W+\d|function.?decl|\bparameters\b|propert(y|ies)|\$(ref|defs)|(any|one|all)_?of`
	if !d.says(aboutSchemas) {
		return
	}
	var remedies []remedy
	if d.says(`\b(name|key)s?\b|pattern`) {
		remedies = append(remedies, fix("some properties of tools are offered under other names", SafeNames))
	}
	remedies = append(remedies, fix("the schemas of tools lose some keywords", SimpleSchemas), plainSchemas)
	d.name(d.effective(remedies...)...)
}

// hasUnusualSchemas reports whether a tool's schema has something that hosts are
// known to differ on.
func (d *diagnosis) hasUnusualSchemas() bool {
	unusual := regexp.MustCompile(`"(\$ref|\$schema|anyOf|oneOf|allOf|not|if|const|prefixItems|pattern|patternProperties|format)":|"type":\[`)
	return slices.ContainsFunc(d.req.Tools, func(tool llm.Tool) bool {
		unsafeNames := !d.variant.Set[SafeNames] && newRenaming(tool.Parameters) != nil
		return unsafeNames || unusual.Match(toolSchema(tool.Parameters, d.variant.Set, nil))
	})
}

func (d *diagnosis) nameRoles() {
	d.nameIf(`\b(system|developer)(\b|_?instr)|\binstructions\b|messages\W+0\W+role`, fix("the system prompt starts the first message", SystemAsUser))
	d.nameIf(`alternat|after role|consecutive|successive`, fix("the user and the assistant take turns", Alternate))
	d.nameIf(`call.?id|calls\W+\d+\W+id\b`, fix("the ids of calls are shortened", ShortIDs))
}

// nameNullContent is for a host that wants text in every answer. One that points
// at the place may not say what it found there, and the remedy loses nothing, so
// any mention of content or of a message will do.
func (d *diagnosis) nameNullContent() {
	if d.says(`\bcontent\b|\bmessages\W{1,3}\d`) && !d.says(aboutImage+`|pdf|\bfile|signature`) {
		d.name(d.effective(emptyContent)...)
	}
}
