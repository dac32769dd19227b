package llmtest

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const bindingBeta = "thinking-binding-controls-2026-08-01"

// claudeFrom reports whether the model is Claude of a version or later.
func (x *exchange) claudeFrom(version float64) bool { return x.is("claude-") && x.version >= version }

// claudeBefore reports whether the model is a Claude that is older than a version.
func (x *exchange) claudeBefore(version float64) bool {
	return x.is("claude-") && x.version > 0 && x.version < version
}

func (x *exchange) hasBeta(name string) bool {
	return strings.Contains(strings.Join(x.Header.Values("Anthropic-Beta"), ","), name)
}

func claudeThinking(x *exchange) *refusal {
	const useAdaptive = ` Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.`
	kind := x.body.Get("thinking.type").Str
	budget := int(x.body.Get("thinking.budget_tokens").Int())
	betweenTools := x.is("claude-sonnet") && x.version >= 5.5
	alwaysThinks := x.is("claude-fable", "claude-mythos") || x.is("claude-opus") && x.version >= 5.5
	binding := x.sent("thinking.block_binding") != ""
	switch {
	case x.sent("thinking") != "" && kind == "":
		return refuse("thinking.type: Field required")
	case kind == "disabled" && betweenTools:
		return refuse(`To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead of {"type": "disabled"}.`)
	case kind == "disabled" && alwaysThinks:
		return refuse(`"thinking.type.disabled" is not supported for this model.` + useAdaptive)
	case kind == "between_tools" && !betweenTools:
		return refuse(`"thinking.type.between_tools" is not supported for this model.`)
	case kind == "enabled" && x.claudeFrom(4.7) && !x.is("claude-mythos-preview"):
		return refuse(`"thinking.type.enabled" is not supported for this model.` + useAdaptive)
	case kind == "adaptive" && x.claudeBefore(4.6):
		return refuse("adaptive thinking is not supported on this model")
	case kind == "enabled" && budget < 1024:
		return refuse("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
	case kind == "enabled" && budget >= x.MaxTokens:
		return refuse("`max_tokens` must be greater than `thinking.budget_tokens`.")
	case binding && (kind != "adaptive" && kind != "enabled" || !x.hasBeta(bindingBeta)):
		return refuse("thinking.%s.block_binding: Extra inputs are not permitted", kind)
	}
	return nil
}

func claudeEffort(x *exchange) *refusal {
	limit := 128_000
	if x.claudeBefore(4.6) {
		limit = 64_000
	}
	if x.MaxTokens > limit {
		return refuse("max_tokens: %d > %d, which is the maximum allowed number of output tokens for %s", x.MaxTokens, limit, x.Model)
	}

	effort := x.body.Get("output_config.effort").Str
	efforts := []string{"low", "medium", "high"}
	if !x.claudeBefore(4.7) {
		efforts = append(efforts, "xhigh")
	}
	if !x.claudeBefore(4.6) {
		efforts = append(efforts, "max")
	}
	switch {
	case effort == "":
		return nil
	case x.claudeBefore(4.6) && !x.is("claude-opus-4-5"):
		return refuse("This model does not support the effort parameter.")
	case !slices.Contains(efforts, effort):
		return refuse("This model does not support effort level '%s'. Supported levels: %s.", effort, strings.Join(efforts, ", "))
	}
	return nil
}

func claudeSampling(x *exchange) *refusal {
	if key := x.sent("seed", "presence_penalty", "frequency_penalty", "stop", "response_format"); key != "" {
		return refuse("%s: Extra inputs are not permitted", key)
	}
	if key := x.sent("temperature", "top_p", "top_k"); key != "" && x.claudeFrom(4.7) {
		return refuse("`%s` is deprecated for this model.", key)
	}
	kind := x.body.Get("thinking.type").Str
	thinks := kind == "enabled" || kind == "adaptive"
	temperature := x.body.Get("temperature")
	topP := x.body.Get("top_p")
	switch {
	case thinks && temperature.Exists() && temperature.Num != 1:
		return refuse("`temperature` may only be set to 1 when thinking is enabled or in adaptive mode.")
	case thinks && topP.Exists() && topP.Num < 0.95:
		return refuse("`top_p` must be greater than or equal to 0.95 or unset when thinking is enabled or in adaptive mode.")
	case thinks && x.sent("top_k") != "":
		return refuse("`top_k` must be unset when thinking is enabled or in adaptive mode.")
	case temperature.Exists() && topP.Exists() && x.claudeFrom(4.5):
		return refuse("`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
	}
	return nil
}

func claudeToolChoice(x *exchange) *refusal {
	never := x.is("claude-fable", "claude-mythos") && x.version >= 5.1 || x.is("claude-opus", "claude-sonnet") && x.version >= 5.5
	switch {
	case !x.forced():
		return nil
	case never:
		return refuse(`tool_choice: type "tool" and "any" are not supported for this model.`)
	case x.body.Get("thinking.type").Str == "enabled":
		return refuse("Thinking may not be enabled when tool_choice forces tool use.")
	}
	return nil
}

var propertyName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func claudeSchemas(x *exchange) *refusal {
	for _, schema := range x.toolSchemas("tools.%d.custom.input_schema") {
		if schema.Get("items").IsArray() || schema.Get("exclusiveMinimum").IsBool() || schema.Get("exclusiveMaximum").IsBool() {
			return refuse("%s: JSON schema is invalid. It must match JSON Schema draft 2020-12.", schema.path)
		}
		for name := range schema.Get("properties").ForEach {
			if !propertyName.MatchString(name.Str) {
				return refuse("%s.properties: Property keys should match pattern '%s'", schema.path, propertyName)
			}
		}
	}
	return nil
}

func claudeFormat(x *exchange) *refusal {
	const maxUnions = 16
	if x.sent("output_config.format") == "" {
		return nil
	}
	if x.claudeBefore(4.5) && !x.is("claude-opus-4-1") {
		return refuse("'%s' does not support output format.", x.Model)
	}
	root := x.body.Get("output_config.format.schema")
	if !root.IsObject() {
		return refuse("output_config.format.schema: Field required")
	}
	unions := 0
	for _, schema := range subschemas(root, "") {
		if schema.open() {
			return refuse("output_config.format.schema: For 'object' type, 'additionalProperties' must be explicitly set to false")
		}
		if keyword := schema.keyword("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems"); keyword != "" {
			return refuse("output_config.format.schema: For '%s' type, property '%s' is not supported", schema.Get("type").Str, keyword)
		}
		if schema.Get("type").IsArray() || schema.Get("anyOf").Exists() {
			unions++
		}
	}
	if unions > maxUnions {
		return refuse("Schemas contains too many parameters with union types (%d parameters with type arrays or anyOf). Reduce the "+
			"number of nullable or union-typed parameters (limit: %d parameters with unions).", unions, maxUnions)
	}
	return nil
}

func claudeImages(x *exchange) *refusal {
	const maxEncoded = 5 << 20
	images := slices.DeleteFunc(x.files(), func(f file) bool { return !f.sentAsImage() })
	for _, f := range images {
		place := fmt.Sprintf("messages.%d.content.%d.image.source.base64", f.message, f.part)
		size := base64.StdEncoding.EncodedLen(len(f.Data))
		trueType, side := f.header()
		switch {
		case size > maxEncoded:
			return refuse("%s: image exceeds 5 MB maximum: %d bytes > %d bytes", place, size, maxEncoded)
		case trueType != "" && trueType != f.MediaType:
			return refuse("%s.data: Image does not match the provided media type %s", place, f.MediaType)
		case side > 8000:
			return refuse("%s.data: At least one of the image dimensions exceed max allowed size: 8000 pixels", place)
		case side > 2000 && len(images) > 20:
			return refuse("%s.data: At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels", place)
		case x.damaged(f):
			return refuse("Could not process image")
		}
	}
	return nil
}

// bindsThinking reports whether the model ties a thinking block to the conversation
// before it, and refuses the block if that conversation has changed.
func (x *exchange) bindsThinking() bool {
	binds := x.claudeFrom(5.5) || x.is("claude-fable") && x.version >= 5.1 || x.is("claude-mythos") && x.version >= 5.2
	return binds && x.host.name != ""
}

// signature signs the thinking of the answer to this request. If the model binds
// thinking, a dot and a digest of the conversation follow.
func (x *exchange) signature(thinking string) string {
	if !x.bindsThinking() {
		return sign(thinking)
	}
	digests := x.prefixDigests()
	return sign(thinking) + "." + digests[len(digests)-1]
}

func boundThinking(x *exchange) *refusal {
	if !x.bindsThinking() || x.body.Get("thinking.block_binding.prefix_mismatch_behavior").Str == "drop_block" {
		return nil
	}
	digests := x.prefixDigests()
	for i, message := range x.body.Get("messages").Array() {
		for j, block := range message.Get("content").Array() {
			_, digest, bound := strings.Cut(block.Get("signature").Str, ".")
			if bound && digest != digests[i] {
				return refuse("messages.%d.content.%d: Invalid `signature` in `thinking` block. The block is bound to a different "+
					"conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\". "+
					"That setting requires the `%s` value in the `anthropic-beta` header.", i, j, bindingBeta)
			}
		}
	}
	return nil
}

// prefixDigests returns a digest of all that comes before each message, and one more for the answer.
func (x *exchange) prefixDigests() []string {
	hash := sha256.New()
	add := func(part gjson.Result) string {
		_ = json.NewEncoder(hash).Encode(boundPart(part.Value()))
		return hex.EncodeToString(hash.Sum(nil))
	}
	add(x.body.Get("system"))
	digests := []string{add(x.body.Get("tools"))}
	for _, message := range x.body.Get("messages").Array() {
		digests = append(digests, add(message))
	}
	return digests
}

// boundPart strips a decoded JSON value of what may change between two requests: cache marks and thinking.
func boundPart(value any) any {
	switch value := value.(type) {
	case object:
		delete(value, "cache_control")
		for key, inner := range value {
			value[key] = boundPart(inner)
		}
	case []any:
		var kept []any
		for _, item := range value {
			block, _ := item.(object)
			if block["type"] != "thinking" {
				kept = append(kept, boundPart(item))
			}
		}
		return kept
	}
	return value
}
