package wire

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
)

// Failure reads an error in any of the shapes that providers use. The status
// is 200 for one that came in place of an answer, or within one.
func Failure(status int, body string) *llm.Error {
	body = strings.ToValidUTF8(strings.TrimSpace(body), "\uFFFD")
	e := &llm.Error{Status: status, Message: cmp.Or(body, http.StatusText(status), "no message")}
	var codes []string
	var param, quotas string
	if valid(body) {
		root := gjson.Parse(body)
		if root.IsArray() {
			root = root.Get("0")
		}
		e.Message = cmp.Or(firstString(root, "error.message", "error", "message", "detail", "detail.message", "errors.0.message", "@this"), e.Message)
		e.Detail = firstString(root, "error.metadata.raw")
		for _, path := range []string{"error.code", "error.type", "error.status", "error.status_code", "error.metadata.error_type", "code", "type"} {
			code := root.Get(path).String()
			if n, err := strconv.Atoi(code); err != nil && code != "" && code != "error" {
				codes = append(codes, code)
			} else if status == http.StatusOK && n >= 400 && n < 600 {
				status = n
			}
		}
		param = firstString(root, "error.param", "param")
		// Gemini says in the body which quota is spent, and how long to wait.
		quotas = root.Get("error.details.#.violations.#.quotaId").Raw
		e.RetryAfter, _ = time.ParseDuration(root.Get("error.details.#.retryDelay|0").Str)
	}
	if len(codes) > 0 {
		e.Reason = codes[0]
	}
	words := strings.ToLower(e.Message + " " + e.Detail)
	e.Code, e.Retryable = classify(status, strings.ToLower(strings.Join(codes, " ")), words)
	if status == http.StatusTooManyRequests && strings.Contains(quotas, "PerDay") {
		e.Code = llm.CodeQuota
		e.Retryable = false
	} else if status == http.StatusTooManyRequests && containsAny(quotas, "PerMinute", "PerSecond") {
		e.Code = llm.CodeRateLimit
		e.Retryable = true
	}
	if e.Code == llm.CodeContextOverflow || e.Code == llm.CodeModelError {
		e.OutputRoom = outputRoom(words)
	}

	if isRefusal(e, status, len(codes) > 0) {
		e.Remedies = &llm.Remedies{RefusalKey: strings.Join([]string{param, e.Reason, e.Message, e.Detail}, "\n")}
		if e.Status == http.StatusOK { // it came within a stream, and is the request's fault all the same
			e.Status = max(status, http.StatusBadRequest)
		}
	}
	return e
}

// isRefusal reports whether a failure is about something in the request. The
// status is the one in the body, if the reply's own was 200.
func isRefusal(e *llm.Error, status int, hasCode bool) bool {
	if e.Code != llm.CodeModelError && e.Code != llm.CodeContentFilter && e.Code != llm.CodeContextOverflow {
		return false
	}
	switch status {
	case http.StatusOK:
		return hasCode && !e.Retryable
	case http.StatusBadRequest, http.StatusNotFound, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return !e.Retryable
	case http.StatusInternalServerError: // how llama.cpp and Ollama refuse a picture
		return matches(aboutImage, strings.ToLower(e.Message))
	}
	return e.Code == llm.CodeContentFilter
}

// Broken returns the error for a reply that makes no sense, or ends too soon.
func Broken(reason, message string) *llm.Error {
	return &llm.Error{Code: llm.CodeModelError, Status: http.StatusOK, Reason: reason, Message: message, Retryable: true}
}

func firstString(v gjson.Result, paths ...string) string {
	for _, path := range paths {
		s := v.Get(path).Str
		if s != "" {
			return s
		}
	}
	return ""
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// outputRoom works out, from a complaint about size, the highest cap on output
// that would have passed. It is 0 if the input alone is too long.
func outputRoom(words string) int {
	if !containsAny(words, "token") {
		return 0
	}
	find := func(patterns ...string) int {
		for _, p := range patterns {
			m := regexp.MustCompile(p).FindStringSubmatch(words)
			if m != nil {
				n, _ := strconv.Atoi(m[1])
				return n
			}
		}
		return 0
	}
	most := find(`> (\d+), which is the maximum allowed number of output`, `at most (\d+) completion tokens`,
		"tokens` must be less than or equal to `(\\d+)`", `range of max_tokens is \[1, (\d+)\]`)
	if most > 0 {
		return most
	}
	window := find(`context length (?:is|of) (\d+)`, `\d \+ \d+ > (\d+)`)
	input := find(`(\d+) \+ \d+ > \d`, `(\d+) input tokens`)
	output := find(`(\d+) (?:in|for) the (?:completion|output)`)
	if input == 0 && output > 0 {
		input = find(`requested (?:about |a total of )?(\d+) tokens`) - output
	}
	if input <= 0 {
		return 0
	}
	return max(0, window-input)
}

// lasting reports whether a failure to connect will be the same next time.
func lasting(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.IsNotFound
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch)
}
