package catalog

import (
	"slices"
	"strings"
)

// families are the words by which a model's relatives are found. Only a word
// of this list counts, so that a private name such as "house-model" or
// "chat-2" does not pass for something that it merely resembles.
var families = []string{
	"claude", "codestral", "deepseek", "devstral", "gemini", "gemma", "glm", "gpt", "grok", "kimi", "llama",
	"magistral", "minimax", "ministral", "mistral", "nemotron", "nova", "pixtral", "qwen", "text",
}

// filler words do not tell one model from another.
var filler = []string{"latest", "preview", "instruct", "it", "v"}

// specialties are the words of models that are made for one task. Their limits
// say nothing of the rest of their family.
var specialties = []string{
	"audio", "computer", "cyber", "guard", "moderation", "realtime", "research", "robotics", "rosalind", "safeguard",
	"search", "voxtral",
}

// A modelName is a name taken apart. Of anthropic/claude-opus-4.6-20260205
// that is the family "claude", the version 4.6 and the word "opus".
type modelName struct {
	family string // "" if it has none
	kind   Kind
	major  int // 0 if it has no version
	minor  int
	words  []string
	latest bool // it is an alias that follows the vendor's releases
}

// leastDotless is the least number that is read as a version without its dot, as
// in gpt-41. Azure's deployments are often named so.
const leastDotless = 20

func parseName(name string) modelName {
	name = strings.ToLower(name[strings.LastIndex(name, "/")+1:])
	name = strings.Replace(name, "grok-4.20", "grok-4.2", 1) // it came before 4.3

	parsed := modelName{kind: Chat, latest: strings.HasSuffix(name, "-latest")}
	if strings.Contains(name, "embed") {
		parsed.kind = Embedding
	} else if strings.Contains(name, "rank") {
		parsed.kind = Rerank
	}

	var rest []string
	parsed.family, rest = cutFamily(tokens(name))

	// The version is the first short number and the one right after it.
	// Numbers after a version, a date or a size are revisions.
	versionSeen := false
	for i, token := range rest {
		isNumber := isDigit(token[len(token)-1])
		if !isNumber && !slices.Contains(filler, token) {
			parsed.words = append(parsed.words, token)
		}
		if isShortNumber(token) && !versionSeen {
			parsed.major = number(token)
			if parsed.major >= leastDotless {
				parsed.minor = parsed.major % 10
				parsed.major /= 10
			} else if i+1 < len(rest) && isShortNumber(rest[i+1]) {
				parsed.minor = number(rest[i+1])
			}
		}
		versionSeen = versionSeen || isDigit(token[0])
	}
	return parsed
}

// cutFamily returns the family that the tokens name, and the tokens after it.
func cutFamily(tokens []string) (family string, rest []string) {
	for i, token := range tokens {
		rest = tokens[i+1:]
		next := ""
		if len(rest) > 0 {
			next = rest[0]
		}
		switch {
		case token == "gpt" && next == "oss":
			return "gpt-oss", rest[1:]
		case token == "o" && i <= 1 && len(next) == 1 && isShortNumber(next):
			return "o", rest // o3, or ft:o4-mini
		case slices.Contains(families, token) && !slices.Contains(families, next):
			// In mistral.devstral-2 the first of the two is the vendor.
			return token, rest
		}
	}
	return "", nil
}

// tokens splits a name into runs of letters and runs of digits. A size such as
// "120b" or "16k" is one token.
func tokens(name string) []string {
	var found []string
	for start := 0; start < len(name); {
		end := skip(name, start, isLetter)
		if isDigit(name[start]) {
			end = skip(name, start, isDigit)
			unitEnd := skip(name, end, isLetter)
			unit := name[end:unitEnd]
			if unit == "b" || unit == "m" || unit == "k" {
				end = unitEnd
			}
		}
		if end == start {
			start++
			continue
		}
		found = append(found, name[start:end])
		start = end
	}
	return found
}

func skip(s string, i int, matches func(byte) bool) int {
	for i < len(s) && matches(s[i]) {
		i++
	}
	return i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' }

func isShortNumber(token string) bool {
	return len(token) <= 2 && skip(token, 0, isDigit) == len(token)
}

// sameModel reports whether two names differ only in prefixes, dates and filler.
func (n modelName) sameModel(other modelName) bool {
	return n.family == other.family && n.major == other.major && n.minor == other.minor &&
		slices.Equal(n.words, other.words)
}

// nearest returns the line of the nearest relative of a name, or "". Of equally
// near ones it prefers the provider's own, and then the maker's.
func nearest(provider string, asked modelName) string {
	return nearestAmong(provider, asked, func(string) bool { return true })
}

// nearestAmong is nearest in the lists of some providers.
func nearestAmong(provider string, asked modelName, counts func(provider string) bool) string {
	if asked.family == "" {
		return ""
	}
	var best string
	var bestDistance []int
	for line := range lines() {
		listed, name, kind := splitKey(line)
		if kind != asked.kind || !counts(listed) || !strings.Contains(strings.ToLower(name), asked.family) {
			continue
		}
		distance := asked.distance(parseName(name))
		if distance == nil {
			continue
		}

		hostRank := 2
		if listed == provider {
			hostRank = 0
		} else if slices.Contains(makers, listed) {
			hostRank = 1
		}
		distance = append(distance, hostRank)

		if best == "" || slices.Compare(distance, bestDistance) < 0 {
			best = line
			bestDistance = distance
		}
	}
	return best
}

// distance returns how far a listed name is from n, as numbers to compare in
// order, or nil if the two are not related.
//
// The generation matters most, since vendors change their rules with it. So
// gpt-7-mini takes after a GPT-6, and not after gpt-5.4-mini.
func (n modelName) distance(listed modelName) []int {
	if listed.family != n.family {
		return nil
	}
	shared := 0
	for _, word := range listed.words {
		if slices.Contains(n.words, word) {
			shared++
		} else if slices.Contains(specialties, word) {
			return nil
		}
	}
	extra := len(listed.words) - shared

	if n.major == 0 {
		// Without a version or a word in common, as in a deployment named
		// gpt-prod, it could be any model of the family.
		if shared == 0 && !n.sameModel(listed) && n.family != "gpt-oss" {
			return nil
		}
		if listed.major == 0 && listed.latest {
			return []int{-shared, extra, 0, 0, 0}
		}
		return []int{-shared, extra, 1, -listed.major, -listed.minor}
	}
	if listed.major == 0 {
		return nil
	}

	minorGap := gap(n.minor, listed.minor)
	if listed.major < n.major {
		minorGap = -listed.minor // the last of an earlier generation
	} else if listed.major > n.major {
		minorGap = listed.minor // the first of a later one
	}
	return []int{gap(n.major, listed.major), -shared, minorGap, extra}
}

// gap measures from a version to a listed one. Every earlier version is nearer
// than any later one.
func gap(asked, listed int) int {
	const afterAllEarlier = 100
	if listed > asked {
		return afterAllEarlier + listed - asked
	}
	return asked - listed
}
