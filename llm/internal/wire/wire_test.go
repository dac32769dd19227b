package wire

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"net/http"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/transport"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/picture"
)

func TestFailuresAreToldApart(t *testing.T) {
	const overflow = llm.CodeContextOverflow
	for _, tt := range []struct {
		status int
		body   string
		code   llm.Code
		retry  bool
		room   int
	}{
		{401, `{"detail":"no"}`, llm.CodeAuth, false, 0},
		{400, `[{"error":{"code":400,"message":"API key not valid."}}]`, llm.CodeAuth, false, 0},
		{429, ``, llm.CodeRateLimit, true, 0},
		{429, `Too many tokens, please wait.`, llm.CodeRateLimit, true, 0},
		{400, `too many tokens per minute`, llm.CodeRateLimit, true, 0},
		{413, `{"error":{"code":"rate_limit_exceeded","message":"Request too large for model x on tokens per minute"}}`, llm.CodeRateLimit, false, 0},
		{429, `{"error":{"type":"insufficient_quota","message":"x"}}`, llm.CodeQuota, false, 0},
		{429, `You exceeded your current quota. Please retry in 3s.`, llm.CodeRateLimit, true, 0},
		{400, `Your credit balance is too low`, llm.CodeQuota, false, 0},
		{402, `pay`, llm.CodeQuota, false, 0},
		{400, `{"error":{"code":"content_filter"}}`, llm.CodeContentFilter, false, 0},
		{400, `bad`, llm.CodeModelError, false, 0},
		{529, `<html>`, llm.CodeModelError, true, 0},
		{200, `{"error":{"code":429,"message":"x"}}`, llm.CodeRateLimit, true, 0},
		{200, `{"error":{"code":400,"message":"x"}}`, llm.CodeModelError, false, 0},
		{200, `{"type":"error","error":{"type":"overloaded_error"}}`, llm.CodeModelError, true, 0},
		{400, `{"error":{"message":"x","metadata":{"raw":"prompt is too long"}}}`, overflow, false, 0},
		{400, `Your input exceeds the context window`, overflow, false, 0},
		{400, `The input token count (9) exceeds the maximum`, overflow, false, 0},
		{400, `the request exceeds the available context size`, overflow, false, 0},
		{500, `input (1202 tokens) is too large to process. increase the physical batch size`, overflow, false, 0},
		{500, `Context size has been exceeded.`, overflow, false, 0},
		{400, `This model's maximum prompt length is 8`, overflow, false, 0},
		{200, `{"message":"Input is too long"}`, overflow, false, 0},
		{400, `Please reduce the length of the messages`, overflow, false, 0},
		{400, `Prompt contains 9 tokens, too large for model`, overflow, false, 0},
		{413, `<html>`, overflow, false, 0},
		{400, `maximum context length is 8000 tokens. However, you requested 9000 tokens (4000 in the messages, 1000 in the functions, 4000 in the completion)`, overflow, false, 3000},
		{400, `maximum context length is 8000 tokens. However, you requested 9500 tokens (9000 in the messages, 500 in the completion)`, overflow, false, 0},
		{400, `maximum context length is 8000 tokens and your request has 5000 input tokens`, overflow, false, 3000},
		{400, `input length and max_tokens exceed context limit: 5000 + 4000 > 8000`, overflow, false, 3000},
		{400, `max_tokens: 16384 > 8192, which is the maximum allowed number of output tokens`, llm.CodeModelError, false, 8192},
	} {
		if e := Failure(tt.status, tt.body); e.Code != tt.code || e.Retryable != tt.retry || e.OutputRoom != tt.room || e.Message == "" {
			t.Errorf("%d %s: got %#v", tt.status, tt.body, e)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for i, tt := range []struct{ got, want time.Duration }{
		{transport.RetryAfter(http.Header{"Retry-After": {"2"}}), 2 * time.Second},
		{transport.RetryAfter(http.Header{"Retry-After": {"2"}, "Retry-After-Ms": {"1500"}}), 1500 * time.Millisecond},
		{transport.RetryAfter(http.Header{"Retry-After": {inAnHour}}).Round(time.Minute), time.Hour},
		{transport.RetryAfter(http.Header{"Retry-After": {"soon"}}), 0},
		{Failure(429, `{"error":{"details":[{},{"retryDelay":"7s"}]}}`).RetryAfter, 7 * time.Second},
	} {
		if tt.got != tt.want {
			t.Errorf("%d: got %v, want %v", i, tt.got, tt.want)
		}
	}
}

func TestSchemasAreCompleted(t *testing.T) {
	for in, want := range map[string]string{
		``:     `{"type":"object","properties":{}}`,
		`true`: `{"type":"object","properties":{}}`,
		`{"properties":{"z":{"type":"array"},"a":{"type":["object","null"],"default":{"type":"array"}}},"minimum":1.10}`: `{"type":"object","properties":{` +
			`"z":{"type":"array","items":{}},"a":{"type":["object","null"],"default":{"type":"array"},"properties":{}}},"minimum":1.10}`,
		`{"oneOf":[{"properties":{"a":{}}},{"properties":{"a":{},"b":true}}]}`: `{"type":"object","properties":{"a":{},"b":true}}`,
		`{"$defs":{"d":{"anyOf":[{"type":"array"}]}}}`:                         `{"type":"object","properties":{},"$defs":{"d":{"anyOf":[{"type":"array","items":{}}]}}}`,
	} {
		if got := string(toolSchema([]byte(in), nil, nil)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", in, got, want)
		}
	}
}

func FuzzString(f *testing.F) {
	f.Add("a\"\\\n\r\x00\x7f é \xff")
	f.Fuzz(func(t *testing.T, s string) {
		s = string([]rune(s))
		var back string
		if err := json.Unmarshal(String(nil, s), &back); err != nil || back != s {
			t.Errorf("%q came back as %q, %v", s, back, err)
		}
	})
}

func TestGeminisQuotasAreToldApartByTheirID(t *testing.T) {
	for period, want := range map[string]llm.Code{"Day": llm.CodeQuota, "Minute": llm.CodeRateLimit} {
		for _, message := range []string{"You exceeded your current quota.", "Please retry in 1s."} {
			body := `[{"error":{"message":"` + message + `","details":[{"violations":[{"quotaId":"RequestsPer` + period + `"}]}]}}]`
			if got := Failure(429, body).Code; got != want {
				t.Errorf("%s: got %s, want %s", body, got, want)
			}
		}
	}
}

func TestSchemasAreAdapted(t *testing.T) {
	for _, tt := range []struct{ word, property, want string }{
		{"", `{"type":"array","items":[{"type":"number"}],"additionalItems":false}`, `{"type":"array","prefixItems":[{"type":"number"}],"items":false}`},
		{"", `{"minimum":0,"exclusiveMinimum":true}`, `{"minimum":0}`},
		{SimpleSchemas, `{"type":["string","null"]}`, `{"nullable":true,"type":"string"}`},
		{SimpleSchemas, `{"type":["string","number"]}`, `{"anyOf":[{"type":"string"},{"type":"number"}]}`},
		{PlainSchemas, `{"description":"A.","anyOf":[{"type":"null"},{"type":"integer","maximum":5}]}`, `{"type":"integer","description":"A. (maximum: 5)"}`},
		{PlainSchemas, `{"$ref":"#"}`, `{"type":"object","properties":{"p":{"type":"object","properties":{}}}}`},
	} {
		got := string(toolSchema([]byte(`{"properties":{"p":`+tt.property+`}}`), Set{tt.word: true}, nil))
		if want := `{"type":"object","properties":{"p":` + tt.want + `}}`; got != want {
			t.Errorf("%s:\n got %s\nwant %s", tt.property, got, want)
		}
	}
}

func FuzzSchemasStayJSON(f *testing.F) {
	f.Add(`{"properties":{"a b":{"$ref":"#/$defs/d"},"c":{"type":["array","null"],"items":[{"const":1}]}},"required":["a b"],"$defs":{"d":{"enum":["x"]}}}`)
	f.Add(`{"properties":{"a":{"anyOf":[{"$ref":"#"},{"type":"string","format":"date"}]}}}`)
	f.Add(`{"properties":{"a":{"type":"no\"type"}}}`) // an unknown type that needs an escape
	f.Fuzz(func(t *testing.T, schema string) {
		if !json.Valid([]byte(schema)) {
			return
		}
		names := newRenaming([]byte(schema))
		written := [][]byte{names.apply([]byte(schema))}
		for _, word := range []string{"", SimpleSchemas, PlainSchemas} {
			written = append(written, toolSchema([]byte(schema), Set{word: true}, names))
		}
		for _, rules := range []Rules{OpenAIStrict, AnthropicStrict} {
			if strict, ok := strictSchema(gjson.Parse(schema), rules); ok {
				written = append(written, []byte(strict))
			}
		}
		for _, b := range written {
			if !json.Valid(b) {
				t.Errorf("%s became %s", schema, b)
			}
		}
	})
}

func TestAPictureIsScaledOnceInAProcess(t *testing.T) {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, 100, 10))); err != nil {
		t.Fatal(err)
	}
	limits := picture.Limits{Side: 50, Bytes: 1000}
	_, first, err := fitPicture(file.Bytes(), limits)
	if err != nil {
		t.Fatal(err)
	}
	_, second, _ := fitPicture(bytes.Clone(file.Bytes()), limits)
	if longestSide(first) != 50 || &first[0] != &second[0] {
		t.Errorf("got a side of %d, at %p and %p", longestSide(first), first, second)
	}
}
