package wire

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/compose/compose/llm"
)

// This file tells which kind of failure a provider reports.

// matches reports whether words match a pattern. Failures are rare, so no
// pattern is compiled before there is one.
func matches(pattern, words string) bool { return regexp.MustCompile(pattern).MatchString(words) }

// overflowWords mean an overflow whatever else is said.
var overflowWords = []string{
	"context length", "context window", "context size", "context limit", "maximum prompt length",
	"prompt is too long", "prompt too long", "input is too long", "input token count",
	"reduce the length of the messages", "too large for model", "too large to process", "maximum model length",
	"messages is too long", "exceeded model token limit", "range of input length", "`max_new_tokens` must be",
	"too many tokens",
}

// classify goes by the provider's codes, then the status, and by wording only
// where those say too little.
func classify(status int, codes, words string) (code llm.Code, retryable bool) {
	switch {
	case containsAny(codes, "insufficient_quota", "billing", "insufficient_balance", "arrearage", "usage_limit", "exceeded_current_quota"),
		status == http.StatusPaymentRequired:
		return llm.CodeQuota, false
	case containsAny(codes, "context_length", "context_size", "context_window", "too_many_prompt_tokens", "string_above_max_length"):
		return llm.CodeContextOverflow, false
	case containsAny(codes, "content_filter", "content_policy", "data_inspection_failed"):
		return llm.CodeContentFilter, false
	case containsAny(codes, "rate_limit", "ratelimit", "too_many_requests"):
		// A 413 is over the allowance of a whole minute, so waiting is no use.
		return llm.CodeRateLimit, status != http.StatusRequestEntityTooLarge
	case containsAny(words, "credit balance", "insufficient balance", "insufficient credits", "available credits", "spending limit"),
		status < 500 && status != http.StatusTooManyRequests && isSpent(words):
		return llm.CodeQuota, false
	case status == http.StatusTooManyRequests:
		if containsAny(words, "exceeded your current quota") && !containsAny(words, "retry in") {
			return llm.CodeQuota, false
		}
		return llm.CodeRateLimit, true
	case (status == http.StatusForbidden || status == http.StatusUnavailableForLegalReasons) && isFiltered(words):
		return llm.CodeContentFilter, false
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		containsAny(codes, "authentication", "api_key", "permission_"),
		containsAny(words, "api key not valid", "incorrect api key", "invalid api key", "pass a valid api key"):
		return llm.CodeAuth, false
	case containsAny(words, "per minute", "per min ", "rate limit"):
		return llm.CodeRateLimit, status != http.StatusRequestEntityTooLarge
	case status == http.StatusRequestEntityTooLarge, isOverflow(status, codes, words):
		return llm.CodeContextOverflow, false
	case containsAny(codes, "tool_use_failed"): // the model wrote a call that the host could not parse
		return llm.CodeModelError, true
	case status == http.StatusOK:
		return llm.CodeModelError, !containsAny(codes, "invalid", "not_found", "unsupported", "bad_request", "badrequest")
	}
	return llm.CodeModelError, status == http.StatusRequestTimeout || status == http.StatusConflict ||
		status >= 500 && status != http.StatusNotImplemented
}

// isOverflow reports whether a failure says that the input is too long. Hosts
// word that in many ways, but each names the input, a measure and an excess.
func isOverflow(status int, codes, words string) bool {
	const (
		input   = `\b(prompts?|inputs?|context|conversation|messages?|history|sequence)\b`
		request = `\b(request|payload|total|token count|number of tokens)\b`
		tokens  = `\btokens?\b`
		measure = tokens + `|\b(length|long|longer|large|size|characters)\b`
		excess  = `exceed|overflow|too (long|large|big)|(more|longer|greater|larger) than|\b(over|above|beyond) (the|its|max)|(not|n.t) fit`

		outputCap = `max_\w*tokens|(output|completion).tokens`
		// A limit on one of these is for a remedy to mend, and not for compaction.
		otherPart = aboutImage + `|pdf|document|\bfiles?\b|\btools?\b|function|schema|\bstop|\bname\b|(\b|_)ids?\b|\barray\b|\btook\b|\btime`
		// These have the words for the input, and say nothing about it.
		noise = `(invalid|bad|malformed) (input|request)|input should|"(input|message)":|error message`
	)
	if containsAny(words, overflowWords...) {
		return true
	}
	said := strings.ReplaceAll(codes, "_", " ") + " " + words
	said = regexp.MustCompile(noise).ReplaceAllString(said, "")
	if !matches(excess, said) {
		return false
	}
	if matches(input, said) && matches(tokens, said) && !matches(outputCap, said) {
		return true
	}
	if status != http.StatusBadRequest && status != http.StatusUnprocessableEntity && status != http.StatusOK {
		return false
	}
	if matches(otherPart, said) || !matches(measure, said) {
		return false
	}
	return matches(input, said) || matches(request, said) && !matches(outputCap, said)
}

// isSpent reports whether words say that the account may spend no more.
func isSpent(words string) bool {
	const (
		allowance = `(usage|spend\w*|billing|cost|credit|monthly|daily|hard) (limit|cap)|\b(quota|budget|credits|balance|funds)\b`
		spent     = `reached|exceed|exhausted|\bhit\b|used up|out of|insufficient|depleted|too low|not enough`
		otherwise = `per.min|per.second|thinking|reasoning|max_\w*tokens|token budget|context|prompt`
	)
	return matches(allowance, words) && matches(spent, words) && !matches(otherwise, words)
}

// isFiltered reports whether words say that a filter stopped the request, and
// not the whole account.
func isFiltered(words string) bool {
	const byFilter = `content.?(filter|policy|management|exists risk)|usage (polic|guideline)|\bmoderation\b|\bflagged\b|inappropriate`
	return matches(byFilter, words) && !matches(closedAccount, words)
}

const closedAccount = `(account|organi[sz]ation|project|subscription|workspace|\bkey)\b.{0,20}\b(is|was|been) ` +
	`(disabled|suspended|deactivated|flagged|not active)`
