package wire

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/compose/compose/llm"
)

// This file knows the refusals that no remedy mends, and what a person can do
// about them.

const (
	unknownModel = `model_not_found|deploymentnotfound|(unknown|invalid|no such|unsupported|not a valid) model\b|access to (the |this )?model` +
		`|model.{0,60}(not found|not exist|decommissioned|retired|deprecated)|model( id\w*| name)?\W* is (invalid|unknown|not valid)`
	closedRegion = `(user|your) (location|region|country)|unsupported.(countr|region)|(available|supported|allowed) (in|from) .{0,20}(region|countr)`
)

// unrelated reports whether the refusal is plainly not about the conversation.
func (d *diagnosis) unrelated() bool {
	if d.failure.Code != llm.CodeModelError {
		return false
	}
	return d.failure.Status == http.StatusNotFound || d.beyondMending() != ""
}

// beyondMending returns advice if the refusal is about something that no
// adaptation may touch.
func (d *diagnosis) beyondMending() string {
	for _, key := range d.extraKeys() {
		if key != "model" && d.namesKey(key) {
			return fmt.Sprintf("the key %q comes from extra_body, so change or remove it there", key)
		}
	}
	switch {
	case d.says(`inference profile`):
		return "name an inference profile as the model, such as its id with us. or global. before it"
	case d.says(`no models? (is |are )?(\w+ )?loaded|model.{0,30}(not |un)loaded|(failed|unable) to load (the )?model`):
		return "load the model in the server"
	case d.says(unknownModel):
		return "check the model's name, and that this account or server has that model"
	case d.says(closedRegion):
		return "the provider does not serve this model in this region, so use another region or provider"
	case d.says(closedAccount):
		return "check the account with the provider"
	case len(d.req.Tools) == 0:
		return ""
	case d.says(`too many (tools|functions)|tools\W.{0,40}(too long|maximum|at most|more than)|(at most|maximum( of)?|up to) \d+ (tools|functions)`):
		return fmt.Sprintf("the request has %d tools; offer fewer, or give some to a sub-agent", d.head.offered)
	case d.says(`enable-auto-tool-choice|--jinja`):
		return "start the server with support for tool calls"
	case d.says(`\b(tools|tool.call\w*|tool.use|function.call\w*)\W* (is|are) not (supported|enabled|available)|support (tools|tool.call|tool.use|function.call)`):
		return "choose a model that can call tools, or offer this one none"
	}
	return ""
}

func (d *diagnosis) extraKeys() []string {
	keys := slices.Sorted(maps.Keys(d.variant.ExtraBody))
	return slices.DeleteFunc(keys, func(key string) bool { return string(d.variant.ExtraBody[key]) == "null" })
}

// namesKey reports whether the refusal names a key, with its words joined in any
// way. A key of one word, such as "user", may turn up in any sentence, so there
// must be a sign that a key is meant.
func (d *diagnosis) namesKey(key string) bool {
	name := strings.ReplaceAll(regexp.QuoteMeta(strings.ToLower(key)), "_", "[ _-]?")
	if !d.says(`\b` + name + `\b`) {
		return false
	}
	asKey := `(^|['"\x60])` + name + `['"\x60\n]|\b` + name + `(: |\.\w|\W? (is|are|must|should)\b)`
	return strings.Contains(key, "_") || d.says(asKey) || d.says(`param|argument|field|propert|\bkey|option|support`)
}

// advice says what a person can do if no remedy helps.
func (d *diagnosis) advice() string {
	switch {
	case d.filtered():
		return "send a new prompt in other words, or use another model"
	case d.failure.Code == llm.CodeContextOverflow, d.failure.Retryable:
		return ""
	}
	advice := d.beyondMending()
	if advice != "" {
		return advice
	}
	if d.failure.Status == http.StatusNotFound {
		return "check the model's name and the base URL"
	}
	keys := d.extraKeys()
	if len(keys) > 0 {
		return "check what extra_body adds (" + strings.Join(keys, ", ") + "), send a new prompt, or use another model"
	}
	return "check the model's settings, send a new prompt, or use another model"
}
