package llm

import "time"

// Code is the kind of an error, for programs to act on.
type Code string

// The ways in which a model call fails.
const (
	CodeAuth            Code = "auth"
	CodeRateLimit       Code = "rate_limit"
	CodeQuota           Code = "quota"
	CodeContextOverflow Code = "context_overflow"
	CodeOutputTruncated Code = "output_truncated"
	CodeContentFilter   Code = "content_filter"
	CodeModelError      Code = "model_error"
)

// An Error is a failed model call.
type Error struct {
	Code    Code
	Reason  string // the provider's own code
	Message string
	Detail  string // what a gateway passed on from the provider behind it

	Status     int           // the HTTP status, if there was a reply
	Retryable  bool          // the same request may succeed later
	RetryAfter time.Duration // how long the provider asked to wait
	OutputRoom int           // if the cap on output was too high, the highest that fits
	Remedies   *Remedies     // if the request was refused, how another might pass
	Err        error         // the cause, if it was not the provider's reply

	// NotAboutMessages says that the request was refused for something other than its
	// conversation, such as the model's name or the account. The next prompt
	// then follows the last one, and does not take its place.
	NotAboutMessages bool
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }
