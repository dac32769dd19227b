package wire

import (
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/refused"
)

// The words that name adaptations. Sessions store them, so they never change.
// The word that leaves a key out of the request is [Without] that key.
const (
	UseResponses = "responses"
	UseChat      = "chat"
	NoStream     = "no-stream"
	OtherCapKey  = "other-cap-key"
	SystemAsUser = "system-as-user"
	NoCaching    = "no-caching"
	ShortIDs     = "short-ids"
	Alternate    = "alternate"
	EmptyContent = "empty-content"

	NoNamedChoice  = "no-named-choice"
	NoForcedChoice = "no-forced-choice"
	NoChoice       = "no-choice"

	NoReasoning      = "no-reasoning" // no level is asked for
	NoSummary        = "no-summary"
	AdaptiveThinking = "adaptive-thinking"
	BudgetThinking   = "budget-thinking"
	BetweenTools     = "between-tools"
	BoundThinking    = "bound-thinking" // thinking is valid only after the same earlier messages
	NoBinding        = "no-binding"     // and the host cannot be asked to drop what is stale
	NoReplay         = "no-replay"      // no reasoning is sent back
	AllReasoning     = "all-reasoning"  // every answer has reasoning_content, even another model's
	SignedCalls      = "signed-calls"   // every call has a thought signature, even another model's

	SafeNames     = "safe-names"
	SimpleSchemas = "simple-schemas"
	PlainSchemas  = "plain-schemas"
	NoNative      = "no-native"

	NoImages = "no-images"
	NoPDFs   = "no-pdfs"
)

// The starts of the words that end in a value.
const (
	noLevel = "no-level:" // a level of reasoning

	mostOutput = "cap:"    // tokens
	mostImages = "images:" // in one request
	mostSide   = "side:"   // pixels of an image
	mostBytes  = "bytes:"  // of an image

	asNote     = refused.Prefix // the digest of a message or a file
	asText     = "text:"        // the digest of a PDF
	noThoughts = "unthought:"   // the digest of an answer whose reasoning is not sent back
)

// Without returns the word that leaves out a setting or a key of the request.
func Without(key string) string { return "no-" + key }

// WithoutLevel returns the word that rules out a level of reasoning.
func WithoutLevel(level string) string { return noLevel + level }

// ImageBytes returns the word that limits an image to n bytes in base64.
func ImageBytes(n int) string { return limit(mostBytes, n/4*3) }

func limit(prefix string, n int) string { return prefix + strconv.Itoa(n) }

// A Set holds the words of the adaptations that are in force.
type Set map[string]bool

// Add puts words in force.
func (s Set) Add(words ...string) {
	for _, word := range words {
		s[word] = true
	}
}

// least returns the smallest number among the words with a prefix, or 0.
func (s Set) least(prefix string) int {
	found := 0
	for word := range s {
		value, ok := strings.CutPrefix(word, prefix)
		if !ok {
			continue
		}
		n, err := strconv.Atoi(value)
		if err == nil && n > 0 && (found == 0 || n < found) {
			found = n
		}
	}
	return found
}

func (s Set) hasPrefix(prefix string) bool {
	for word := range s {
		if strings.HasPrefix(word, prefix) {
			return true
		}
	}
	return false
}

var levels = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Level returns the level of reasoning to send for the one that was asked for:
// the next higher one that is not ruled out, else the next lower one. It is ""
// if none is to be sent. Reasoning that was asked for is never switched off.
func (s Set) Level(asked string) string {
	if s[NoReasoning] {
		return ""
	}
	at := slices.Index(levels, asked)
	if at < 0 {
		return asked
	}
	for _, level := range levels[at:] {
		if !s[noLevel+level] {
			return level
		}
	}
	for i := at - 1; i > 0; i-- {
		if !s[noLevel+levels[i]] {
			return levels[i]
		}
	}
	return ""
}

// told starts the keys that only record that a warning was given. What the
// catalogue and the presets say is worked out anew for each run, so that it
// follows the spec.
const told = "told "

// key returns the key under which a session stores words for this model.
func (c *Client) key(words ...string) string { return c.keyPrefix + strings.Join(words, " ") }

// learned returns the words of this model among a session's keys.
func (c *Client) learned(keys []string) Set {
	set := Set{}
	for _, key := range keys {
		words, ours := strings.CutPrefix(key, c.keyPrefix)
		if ours && !strings.HasPrefix(words, told) {
			set.Add(strings.Fields(words)...)
		}
	}
	return set
}
