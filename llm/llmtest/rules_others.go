package llmtest

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/compose/compose/llm"
)

// effortOutside reports whether the request has an effort that is not in the list.
func (x *exchange) effortOutside(list string) bool {
	return x.effort() != "" && !slices.Contains(strings.Fields(list), x.effort())
}

// messageWith returns the index of the first chat message that has the key, or -1.
func (x *exchange) messageWith(key string) int {
	for i, message := range x.body.Get("messages").Array() {
		if message.Get(key).Exists() {
			return i
		}
	}
	return -1
}

// geminiSettings refuses the sampling settings, efforts and output formats that a Gemini model
// does not take. Like each rule in this file, it imitates one host, and returns nil for a
// request that passes.
func geminiSettings(x *exchange) *refusal {
	if key := x.sent("top_k", "seed", "frequency_penalty"); key != "" {
		return refuse(`Invalid JSON payload received. Unknown name "%s": Cannot find field.`, key)
	}
	effort := x.effort()
	lowest := x.version >= 3.7 || x.version >= 3 && x.named("-pro")
	switch {
	case x.sent("presence_penalty") != "":
		return refuse("Penalty is not enabled for this model")
	case effort == "none" && x.is("gemini-") && x.named("-pro"):
		return refuse("Budget 0 is invalid. This model only works in thinking mode.")
	case effort == "minimal" && lowest,
		effort == "xhigh" && !x.is("gemini-4-hydrogen", "gemini-4-neon"),
		effort == "max",
		x.is("gemma-4") && x.effortOutside("none minimal high"):
		return refuse("Thinking level %s is not supported for this model.", strings.ToUpper(effort))
	case x.wantsSchema() && len(x.Tools) > 0 && x.is("gemini-2"):
		return refuse("Function calling with a response mime type: 'application/json' is unsupported")
	}
	return nil
}

// geminiSchemas refuses tools whose schemas use parts of JSON Schema that Gemini lacks.
func geminiSchemas(x *exchange) *refusal {
	const unknown = `Invalid JSON payload received. Unknown name "%s" at '%s': %s.`
	for _, schema := range x.toolSchemas("tools[0].function_declarations[%d].parameters") {
		if schema.Get("type").IsArray() {
			return refuse(unknown, "type", schema.path, "Proto field is not repeating, cannot start list")
		}
		if keyword := schema.keyword("additionalProperties", "$schema", "const"); keyword != "" {
			return refuse(unknown, keyword, schema.path, "Cannot find field")
		}
	}
	return nil
}

// geminiMessages wants every file as an image_url part. From version 3 on, it also wants the
// first call of each turn sent back with its thought signature.
func geminiMessages(x *exchange) *refusal {
	for _, f := range x.files() {
		if f.form != "image_url" {
			return refuse("Invalid content part type: %s", f.form)
		}
		if f.MediaType != "application/pdf" && x.damaged(f) {
			return refuse("Unable to process input image.")
		}
	}
	for i, call := range x.body.Get("messages.#.tool_calls.0").Array() {
		if x.version >= 3 && !call.Get("extra_content.google.thought_signature").Exists() {
			return refuse("Function call is missing a thought_signature in functionCall parts. Additional data, function call "+
				"`default_api:%s` , position %d.", call.Get("function.name").Str, i+1)
		}
	}
	return nil
}

// mistralExtra is Mistral's refusal of a key that it does not know.
func mistralExtra(key string) *refusal {
	return refuse("Extra inputs are not permitted").at(key, "extra_forbidden").withStatus(http.StatusUnprocessableEntity)
}

// mistralSettings refuses unknown keys, and an effort that the model does not have.
func mistralSettings(x *exchange) *refusal {
	if key := x.sent("top_k", "seed", "max_completion_tokens", "stream_options"); key != "" {
		return mistralExtra(key)
	}
	var efforts string
	switch {
	case x.is("mistral-large-latest", "mistral-large-4"):
		efforts = "low medium high"
	case x.is("zai-glm-5-2", "glm-5-2"):
		return nil
	case x.is("zai-glm", "glm-5"):
		efforts = "low high max"
	case x.is("deepseek-v4"):
		efforts = "none low high xhigh max"
	case x.is("mistral-small", "mistral-medium", "magistral", "devstral", "mistral-vibe", "mistral-code-agent"):
		efforts = "none high"
	case x.effort() != "" && x.is("ministral", "codestral", "mistral-code", "mistral-large", "pixtral", "voxtral", "open-"):
		return refuse("reasoning_effort is not enabled for this model")
	}
	if efforts == "" || !x.effortOutside(efforts) {
		return nil
	}
	var allowed []string
	for effort := range strings.FieldsSeq(efforts) {
		allowed = append(allowed, fmt.Sprintf("<ReasoningEffort.%s: '%[1]s'>", effort))
	}
	return refuse("reasoning_effort='%s' is not supported for this model. Must be one of (%s)", x.effort(), strings.Join(allowed, ", "))
}

var mistralCallID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

// mistralMessages refuses reasoning that is sent back, files that the model cannot take, and
// call ids of any form but Mistral's own.
func mistralMessages(x *exchange) *refusal {
	if x.messageWith("reasoning_content") >= 0 {
		return mistralExtra("reasoning_content")
	}
	textOnly := x.is("codestral", "mistral-code-latest", "mistral-code-fim", "voxtral", "open-", "mistral-tiny", "glm-5") ||
		slices.Contains([]string{"zai-glm-5", "zai-glm-5-2", "zai-glm-5-3", "zai-glm-latest"}, x.model)
	for _, f := range x.files() {
		switch {
		case f.form == "file":
			return refuse("Input tag 'file' found using 'type' does not match any of the expected tags: 'text', 'image_url', "+
				"'document_url'").at("messages", "union_tag_invalid").withStatus(http.StatusUnprocessableEntity)
		case f.sentAsImage() && textOnly:
			return refuse("Image input is not enabled for this model")
		case x.damaged(f):
			return refuse("Image could not be loaded as a valid image.").at("", "3310")
		}
	}
	for _, m := range x.Messages {
		if m.Role == llm.RoleTool && !mistralCallID.MatchString(m.CallID) {
			return refuse("Tool call id was %s but must be a-z, A-Z, 0-9, with a length of 9.", m.CallID).at("", "3280")
		}
	}
	return nil
}

// deepSeek refuses an output schema, and any file but an image for a model that sees. While the
// model thinks, it also refuses a forced tool, and calls that come back without their reasoning.
func deepSeek(x *exchange) *refusal {
	const code = "invalid_request_error"
	for _, f := range x.files() {
		sees := f.IsImage() && (x.is("deepseek-flash", "deepseek-v4-flash") || x.named("vision"))
		if !sees {
			return refuse("Failed to deserialize the JSON body into the target type: messages[%d]: unknown variant `%s`, "+
				"expected `text`", f.message, f.form).at("", code)
		}
	}
	if x.wantsSchema() {
		return refuse("This response_format type is unavailable now").at("", code)
	}
	thinking := x.body.Get("thinking.type").Str
	byDefault := x.is("deepseek-v4", "deepseek-flash", "deepseek-reasoner")
	if thinking == "disabled" || thinking == "" && !byDefault {
		return nil
	}
	if x.forced() {
		return refuse("Thinking mode does not support this tool_choice").at("", code)
	}
	for _, message := range x.body.Get("messages").Array() {
		if message.Get("tool_calls").Exists() && !message.Get("reasoning_content").Exists() {
			return refuse("The `reasoning_content` in the thinking mode must be passed back to the API.").at("", code)
		}
	}
	return nil
}

// xAI refuses the settings and files that Grok models do not take. Other models pass.
func xAI(x *exchange) *refusal {
	const unsupported = "Model %s does not support parameter %s."
	if !x.is("grok-") {
		return nil
	}
	var efforts string
	switch {
	case x.is("grok-4.3", "grok-latest", "grok-3"):
		efforts = "none low medium high"
	case x.is("grok-4.5", "grok-4.6", "grok-build-latest"):
		efforts = "low medium high"
	case x.is("grok-4.7") || x.named("multi-agent"):
		efforts = "low medium high xhigh"
	}
	switch {
	case x.sent("presence_penalty") != "":
		return refuse(unsupported, x.Model, "presencePenalty")
	case x.sent("frequency_penalty") != "":
		return refuse(unsupported, x.Model, "frequencyPenalty")
	case x.sent("stop") != "" && (!x.is("grok-4.20") || !x.named("non-reasoning")):
		return refuse(unsupported, x.Model, "stop")
	case x.effort() != "" && efforts == "":
		return refuse(unsupported, x.Model, "reasoningEffort")
	case x.effortOutside(efforts):
		return refuse("This model does not support `reasoning_effort` value `%s`.", x.effort())
	}
	for _, f := range x.files() {
		if x.onChat() && !f.sentAsImage() {
			return refuse("File content is not supported on /v1/chat/completions. Please use /v1/responses instead.")
		}
		if f.MediaType == "image/gif" || x.damaged(f) {
			return refuse("Downloaded response does not contain a valid JPG, PNG, WebP, or ICO image.")
		}
	}
	return nil
}

// groq refuses top_k, reasoning that is sent back, too many tools, and a schema together with
// tools.
func groq(x *exchange) *refusal {
	if key := x.sent("top_k"); key != "" {
		return refuse("property '%s' is unsupported", key)
	}
	if i := x.messageWith("reasoning_content"); i >= 0 {
		return refuse("'messages.%d' : for 'role:assistant' the following must be satisfied[('messages.%[1]d' : property "+
			"'reasoning_content' is unsupported)]", i)
	}
	switch {
	case len(x.Tools) > maxTools:
		return refuse("'tools' : maximum number of items is %d", maxTools)
	case x.wantsSchema() && len(x.Tools) > 0:
		return refuse("json mode cannot be combined with tool/function calling").at("response_format", "")
	}
	return nil
}

// cerebras refuses much the same as groq, in other words.
func cerebras(x *exchange) *refusal {
	const code = "wrong_api_format"
	if key := x.sent("top_k"); key != "" {
		return refuse("%s: property '%[1]s' is unsupported", key).at("validation_error", code)
	}
	if i := x.messageWith("reasoning_content"); i >= 0 {
		return refuse("messages.%d.assistant.reasoning_content: property 'messages.%[1]d.assistant.reasoning_content' is unsupported",
			i).at("validation_error", code)
	}
	if x.wantsSchema() && len(x.Tools) > 0 {
		return refuse(`"tools" is incompatible with "response_format"`).at("tools", code)
	}
	return nil
}

// openWeights is what the hosts of open models have in common. They take no PDF.
func openWeights(x *exchange) *refusal {
	if x.is("gpt-oss") && x.effortOutside("low medium high") {
		return refuse("`reasoning_effort` must be one of `low`, `medium`, or `high`").at("reasoning_effort", "")
	}
	for _, f := range x.files() {
		switch {
		case x.is("gpt-oss"):
			place := fmt.Sprintf("messages[%d].content", f.message)
			return refuse("%s must be a string", place).at(place, "")
		case !f.sentAsImage() || !f.IsImage():
			return refuse("Unknown part type: %s", f.form)
		case x.damaged(f):
			return refuse("invalid image data")
		}
	}
	return nil
}
