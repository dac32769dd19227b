package llmtest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const maxTools = 128

func (x *exchange) onChat() bool { return x.dialect == chat{} }

// effortKey is where a request of either of OpenAI's APIs has its effort.
func (x *exchange) effortKey() string {
	if x.onChat() {
		return "reasoning_effort"
	}
	return "reasoning.effort"
}

func (x *exchange) effort() string { return x.body.Get(x.effortKey()).Str }

// openAIEfforts returns the efforts that the model takes, which are none if it does not reason. It returns false for
// a name that is not one of OpenAI's.
func openAIEfforts(x *exchange) (efforts []string, known bool) {
	var list string
	switch {
	case x.is("o1", "o3", "o4"):
		list = "low medium high"
	case !x.is("gpt-") || x.version == 0:
		return nil, false
	case x.version < 5, x.is("gpt-5-chat", "gpt-5-search"):
		list = ""
	case x.named("-chat"):
		list = "medium"
	case x.is("gpt-5-pro"):
		list = "high"
	case x.named("-pro"):
		list = "medium high xhigh"
	case x.is("gpt-5.1-codex-max"):
		list = "low medium high xhigh"
	case x.is("gpt-5-codex", "gpt-5.1-codex"):
		list = "low medium high"
	case x.version == 5:
		list = "minimal low medium high"
	case x.version == 5.1:
		list = "none low medium high"
	case x.version < 5.6:
		list = "none low medium high xhigh"
	case x.version >= 6 && x.named("astra", "rosalind"), x.version > 6 && x.named("-sol"):
		list = "low medium high xhigh max"
	default:
		list = "none low medium high xhigh max"
	}
	if x.onChat() {
		list = strings.TrimSuffix(list, " max")
	}
	return strings.Fields(list), true
}

// openAIReasons reports whether the model reasons in answer to this request.
func openAIReasons(x *exchange) bool {
	efforts, _ := openAIEfforts(x)
	switch {
	case len(efforts) == 0:
		return false
	case x.effort() != "":
		return x.effort() != "none"
	}
	return x.version >= 5.5 || efforts[0] != "none"
}

func openAIEndpoint(x *exchange) *refusal {
	if x.onChat() && x.is("gpt-", "o1", "o3", "o4") && x.named("-pro", "-codex", "-deep-research") {
		return refuse("This model is only supported in v1/responses and not in v1/chat/completions.").
			at("model", "").withStatus(http.StatusNotFound)
	}
	return nil
}

func openAITools(x *exchange) *refusal {
	if !x.onChat() || len(x.Tools) == 0 {
		return nil
	}
	if len(x.Tools) > maxTools {
		return refuse("Invalid 'tools': array too long. Expected an array with maximum length %d, but got an array with "+
			"length %d instead.", maxTools, len(x.Tools)).at("tools", "array_above_max_length")
	}
	needsResponses := x.version >= 5.6 || x.version >= 5.4 && x.effort() != ""
	if x.is("gpt-") && needsResponses && openAIReasons(x) {
		return refuse("Function tools with reasoning_effort are not supported for %s in /v1/chat/completions. To use function "+
			"tools, use /v1/responses or set reasoning_effort to 'none'.", x.Model).at("reasoning_effort", "")
	}
	return nil
}

func unsupportedParameter(key string) *refusal {
	return refuse("Unsupported parameter: '%s' is not supported with this model.", key).at(key, "unsupported_parameter")
}

func openAIEffort(x *exchange) *refusal {
	efforts, known := openAIEfforts(x)
	effort := x.effort()
	switch {
	case !known || effort == "" || slices.Contains(efforts, effort):
		return nil
	case len(efforts) == 0 && x.onChat():
		return refuse("Unrecognized request argument supplied: reasoning_effort")
	case len(efforts) == 0:
		return unsupportedParameter("reasoning.effort")
	}
	supported := "'" + strings.Join(efforts, "', '") + "'"
	if x.onChat() {
		return refuse("Unsupported value: 'reasoning_effort' does not support '%s' with this model. Supported values are: %s.",
			effort, supported).at("reasoning_effort", "unsupported_value")
	}
	return refuse("Unsupported value: '%s' is not supported with the '%s' model. Supported values are: %s.",
		effort, x.Model, supported).at("reasoning.effort", "unsupported_value")
}

func openAISettings(x *exchange) *refusal {
	unknown := x.sent("top_k")
	if !x.onChat() {
		unknown = x.sent("top_k", "stop", "seed", "presence_penalty", "frequency_penalty", "max_tokens", "reasoning_effort", "response_format")
	}
	if unknown != "" {
		return refuse("Unknown parameter: '%s'.", unknown).at(unknown, "unknown_parameter")
	}

	efforts, known := openAIEfforts(x)
	if len(efforts) == 0 {
		if known && strings.Contains(x.body.Get("include").Raw, "reasoning.encrypted_content") {
			return refuse("Encrypted content is not supported with this model.").at("include", "")
		}
		return nil
	}
	if x.sent("max_tokens") != "" {
		refused := unsupportedParameter("max_tokens")
		refused.message += " Use 'max_completion_tokens' instead."
		return refused
	}
	if x.sent("stop") != "" && !x.is("o1", "o3-mini") {
		return unsupportedParameter("stop")
	}
	if !openAIReasons(x) {
		return nil
	}
	temperature := x.body.Get("temperature")
	if temperature.Type == gjson.Number && temperature.Num != 1 {
		if !x.onChat() {
			return unsupportedParameter("temperature")
		}
		return refuse("Unsupported value: 'temperature' does not support %s with this model. Only the default (1) value is "+
			"supported.", temperature.Raw).at("temperature", "unsupported_value")
	}
	if key := x.sent("top_p", "presence_penalty", "frequency_penalty"); key != "" {
		return unsupportedParameter(key)
	}
	return nil
}

func openAISummary(x *exchange) *refusal {
	if x.Header.Get("OpenAI-Organization") == "unverified" && x.sent("reasoning.summary") != "" {
		return refuse("Your organization must be verified to generate reasoning summaries.").at("reasoning.summary", "unsupported_value")
	}
	return nil
}

func openAIFormat(x *exchange) *refusal {
	param := "text.format"
	format := x.body.Get(param)
	kind := format.Get("type").Str
	if x.onChat() {
		param = "response_format"
		format = x.body.Get("response_format.json_schema")
		kind = x.body.Get("response_format.type").Str
	}
	name := format.Get("name").Str
	switch {
	case kind != "json_schema":
		return nil
	case x.model == "gpt-4", x.is("gpt-3", "gpt-4-", "gpt-4o-2024-05-13"), x.named("audio"):
		return refuse("Invalid parameter: '%s' of type 'json_schema' is not supported with this model.", param).at(param, "")
	case name == "":
		return refuse("Missing required parameter: '%s.name'.", param).at(param+".name", "missing_required_parameter")
	}
	fault := schemaFault(format.Get("schema"), format.Get("strict").Bool())
	if fault != "" {
		return refuse("Invalid schema for response_format '%s': %s.", name, fault).at(param, "invalid_json_schema")
	}
	return nil
}

// schemaFault says why OpenAI does not take a schema as an output format, or returns "".
func schemaFault(root gjson.Result, strict bool) string {
	if root.Get("type").Str != "object" {
		return `schema must be a JSON Schema of 'type: "object"'`
	}
	if !strict {
		return ""
	}
	for _, schema := range subschemas(root, "") {
		context := "In context=(" + strings.TrimPrefix(schema.path, ".") + "), "
		if keyword := schema.keyword("oneOf", "allOf", "not", "if", "uniqueItems", "patternProperties"); keyword != "" {
			return context + "'" + keyword + "' is not permitted"
		}
		if schema.open() {
			return context + "'additionalProperties' is required to be supplied and to be false"
		}
		required := schema.Get("required").Array()
		for name := range schema.Get("properties").ForEach {
			if !slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == name.Str }) {
				return context + "'required' is required to be supplied and to be an array including every key in properties. " +
					"Missing '" + name.Str + "'"
			}
		}
	}
	return ""
}

func openAIFiles(x *exchange) *refusal {
	textOnly := x.model == "gpt-4" || x.is("gpt-3", "gpt-4-0", "gpt-4-1", "gpt-4-32k", "o1-mini", "o3-mini") || x.named("audio")
	for _, f := range x.files() {
		switch {
		case f.form == "document_url":
			return refuse("Invalid value: 'document_url'. Supported values are: 'text', 'image_url', 'input_audio', 'refusal', "+
				"'audio', and 'file'.").at("messages", "invalid_value")
		case textOnly:
			return refuse("Invalid content type. %s is only supported by certain models.", f.form).at("messages", "")
		case f.sentAsImage() && !f.IsImage():
			return refuse("Invalid MIME type. Only image types are supported.").at("", "invalid_image_format")
		case x.damaged(f):
			return refuse("You uploaded an unsupported image. Please make sure your image is valid.").at("", "image_parse_error")
		case !f.sentAsImage() && f.MediaType != "application/pdf":
			return refuse("The file type you uploaded is not supported. Please try again with a pdf").at("input", "unsupported_file")
		}
	}
	return nil
}

func azureFiles(x *exchange) *refusal {
	for _, f := range x.files() {
		if f.form == "file" {
			return refuse("Invalid Value: 'file'. This model does not support file content types.").at("messages", "invalid_value")
		}
	}
	return nil
}

// reasoningItems refuses a reasoning item with an id unless what the model said next follows it. A message then
// needs its own id. An answer whose stream was cut has nothing to follow its reasoning.
func reasoningItems(x *exchange) *refusal {
	items := append(x.body.Get("input").Array(), gjson.Result{})
	for i, item := range items {
		id := item.Get("id").Str
		if item.Get("type").Str != "reasoning" || id == "" {
			continue
		}
		next := items[i+1]
		kind := next.Get("type").Str
		if kind == "function_call" || kind == "reasoning" || next.Get("role").Str == "assistant" && next.Get("id").Str != "" {
			continue
		}
		return refuse("Item '%s' of type 'reasoning' was provided without its required following item.", id).at("input", "")
	}
	return nil
}
