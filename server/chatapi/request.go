package chatapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/session"
)

// A request is a call of POST /v1/chat/completions. Parameters that it has no field for,
// such as temperature, are ignored: the spec decides those.
type request struct {
	Model          string         `json:"model"`
	Messages       []message      `json:"messages"`
	Metadata       map[string]any `json:"metadata"`
	ResponseFormat responseFormat `json:"response_format"`
	Stream         bool           `json:"stream"`
	StreamOptions  struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	// These ask for a reply that a spec cannot give.
	N            *int     `json:"n"`
	Tools        []any    `json:"tools"`
	ToolChoice   any      `json:"tool_choice"`
	Functions    []any    `json:"functions"`
	FunctionCall any      `json:"function_call"`
	Logprobs     bool     `json:"logprobs"`
	Modalities   []string `json:"modalities"`
	WebSearch    any      `json:"web_search_options"`

	// These are from the headers.
	session string
	key     string
	isRetry bool // an official SDK is sending it again
}

func readRequest(r *http.Request) (*request, error) {
	data, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, err
	}
	if err != nil {
		return nil, badParam("", "the body did not arrive whole: %v", err)
	}
	req, err := parseRequest(data)
	if err != nil {
		return nil, err
	}

	req.session = r.Header.Get(sessionHeader)
	req.key = r.Header.Get("Idempotency-Key")
	retries := r.Header.Get("X-Stainless-Retry-Count")
	req.isRetry = retries != "" && retries != "0"
	if err := session.CheckName(req.session); req.session != "" && err != nil {
		return nil, badParam("", "the header %s: %v", sessionHeader, err)
	}
	return req, req.check()
}

func parseRequest(data []byte) (*request, error) {
	body, err := text.Decode(data)
	if err != nil {
		return nil, badParam("", "the body is not text: %v", err)
	}
	data = []byte(body)
	if err := yamltree.CheckValues(data, yamltree.AllLevels); err != nil {
		return nil, badParam("", "the body cannot be read: %v", err)
	}
	if !json.Valid(data) {
		return nil, badParam("", "the body is not JSON: %v", json.Unmarshal(data, new(any)))
	}

	req := new(request)
	err = schema.Unmarshal(data, req)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return nil, badParam(mismatch.Field, "it cannot be a JSON %s", text.Line(mismatch.Value, 80))
	}
	if err != nil {
		return nil, badParam("", "the body must be a JSON object")
	}
	return req, nil
}

// check refuses the parameters that cannot be honoured, and whose absence would change the reply's meaning.
func (req *request) check() error {
	const ownTools = "a spec calls its own tools, and takes none from a client"
	switch {
	case req.Model == "":
		return badParam("model", "it must name a spec; GET /v1/models lists them")
	case len(req.Tools) > 0:
		return badParam("tools", ownTools)
	case len(req.Functions) > 0:
		return badParam("functions", ownTools)
	case forcesCall(req.ToolChoice):
		return badParam("tool_choice", ownTools)
	case forcesCall(req.FunctionCall):
		return badParam("function_call", ownTools)
	case req.WebSearch != nil:
		return badParam("web_search_options", ownTools)
	case req.N != nil && *req.N != 1:
		return badParam("n", "a run gives one answer, so it must be 1")
	case req.Logprobs:
		return badParam("logprobs", "a run has none")
	case slices.ContainsFunc(req.Modalities, func(modality string) bool { return modality != "text" }):
		return badParam("modalities", "a spec answers only in text")
	}
	return nil
}

func forcesCall(choice any) bool { return choice != nil && choice != "auto" && choice != "none" }
