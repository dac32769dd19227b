package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/dlclark/regexp2"
	ecmasyntax "github.com/dlclark/regexp2/syntax"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
)

// maxPatternTime is how long all the ECMA-262 patterns of a schema may take together,
// for one value and everything in it. Unlike RE2, they can take exponential time.
const maxPatternTime = 500 * time.Millisecond

// isPattern checks a value that has the format "regex".
func isPattern(v any) bool {
	source, isText := v.(string)
	if !isText || text.IsRE2(source) {
		return true
	}
	_, err := compileECMA(source, nil)
	return err == nil
}

// A budget is the time that the patterns of a schema have taken for one value.
type budget struct {
	spent time.Duration
	// late is the first pattern that gave no answer in time, if any.
	late *ecmaPattern
}

// An ecmaPattern is a pattern that RE2 refuses, read as ECMA-262 with its flag u.
// It is for one goroutine.
type ecmaPattern struct {
	source  string
	exact   *regexp2.Regexp
	anyCase *regexp2.Regexp
	budget  *budget
}

func compileECMA(source string, b *budget) (*ecmaPattern, error) {
	translated, err := translate(source)
	if err != nil {
		return nil, invalidPattern(source, err)
	}
	const options = regexp2.ECMAScript | regexp2.Unicode
	p := &ecmaPattern{source: source, budget: b}
	p.exact, err = regexp2.Compile(translated, options)
	if err == nil {
		p.anyCase, err = regexp2.Compile(translated, options|regexp2.IgnoreCase)
	}
	if err != nil {
		return nil, invalidPattern(source, err)
	}
	return p, nil
}

func invalidPattern(source string, err error) error {
	cause := err.Error()
	if invalid, ok := errors.AsType[*ecmasyntax.Error](err); ok { // its text quotes the translation
		cause = fmt.Sprintf(invalid.Code.String(), invalid.Args...)
	}
	return fmt.Errorf("'%s' cannot be read as RE2 or as ECMA-262: %s", text.Line(source, 80), cause)
}

// match is Undecided once the budget is used up.
func (p *ecmaPattern) match(value string) Outcome { return p.run(p.exact, value) }

// matchKey is also Undecided if the answer depends on the case of the key.
func (p *ecmaPattern) matchKey(key string) Outcome {
	return either(p.match(key), either(p.run(p.anyCase, key), p.run(p.anyCase, foldKey(key))))
}

func (p *ecmaPattern) run(compiled *regexp2.Regexp, value string) Outcome {
	b := p.budget
	if b.late == nil && b.spent >= maxPatternTime {
		b.late = p
	}
	if b.late != nil {
		return Undecided
	}
	compiled.MatchTimeout = maxPatternTime - b.spent
	start := time.Now()
	matches, err := compiled.MatchString(value)
	b.spent += time.Since(start)
	if err != nil {
		b.late = p
		return Undecided
	}
	return outcomeOf(matches)
}

const surrogatePair = `\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`

// groupName matches the start of a group that has a name, or a reference to one.
const groupName = `(?:\(\?|\\k)<[\pL_$][\pL\pN_$]*>`

// patternToken finds the next piece of a pattern that has a meaning of its own.
var patternToken = lazy.Regexp(`(?s)` + surrogatePair + `|` + groupName + `|\\[pP]\{[^{}]{0,80}\}|\\.|\[:\^?[a-z]+:\]|\(\?[im]*s[im]*[:)]|.`)

// Outside a class, regexp2 gives these the meaning that they have in .NET.
var outsideClass = map[string]string{
	`.`:  `[^\n\r\u2028\u2029]`,
	`\b`: `(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))`,
	`\B`: `(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))`,
}

// knownEscapes are the letters that may follow a backslash. ECMA-262 lacks the
// anchors A, z and Z, but they have only one meaning.
const knownEscapes = "bBcdDfknpPrsStuvwWx" + "AzZ"

// translate rewrites the parts of a pattern that regexp2 reads otherwise than
// ECMA-262 does, and refuses those that it would pass over in silence.
func translate(source string) (string, error) {
	tokens := patternToken().FindAllString(source, -1)
	inClass := false
	// regexp2 would number the groups that have names after all the others. So they lose their names.
	groups := 0
	numbers := map[string][]int{} // of the groups, by <name>
	for i, token := range tokens {
		isEscape := len(token) > 1 && token[0] == '\\'
		switch {
		case token == "[" && inClass: // in .NET it may start a subtraction
			token = `\[`
		case token == "[", token == "]":
			inClass = token == "["
		case strings.HasPrefix(token, "[:"):
			return "", fmt.Errorf("%s is only in RE2, which refuses another part of this pattern", token)
		case strings.HasPrefix(token, "(?<") && !inClass:
			groups++
			numbers[token[2:]] = append(numbers[token[2:]], groups)
			token = "("
		case token == "(" && !inClass && i+1 < len(tokens) && tokens[i+1] != "?":
			groups++
		case strings.HasPrefix(token, "(?") && !inClass:
			return "", errors.New(`the flag s is only in RE2, which refuses another part of this pattern; write [\s\S] for the dot`)
		case !inClass && outsideClass[token] != "":
			token = outsideClass[token]
		case isEscape && token[1] == 'u' && len(token) > 2:
			token = joinSurrogates(token)
		case isEscape && (token[1] == 'p' || token[1] == 'P') && len(token) > 2:
			token = token[:3] + propertyName(token[3:len(token)-1]) + "}"
		case isEscape && len(token) == 2 && unicode.IsLetter(rune(token[1])) && !strings.Contains(knownEscapes, token[1:]):
			return "", fmt.Errorf("%s is not an escape", token)
		}
		tokens[i] = token
	}
	for i, token := range tokens {
		if strings.HasPrefix(token, `\k<`) {
			named := numbers[token[2:]]
			if len(named) != 1 {
				return "", fmt.Errorf("%s must name one group", token)
			}
			tokens[i] = fmt.Sprintf(`(?:\%d)`, named[0])
		}
	}
	return strings.Join(tokens, ""), nil
}

// joinSurrogates makes one escape of a pair such as \uD83D\uDE00.
func joinSurrogates(pair string) string {
	high, _ := strconv.ParseUint(pair[2:6], 16, 16) // patternToken has checked the digits
	low, _ := strconv.ParseUint(pair[8:], 16, 16)
	return fmt.Sprintf(`\u{%x}`, utf16.DecodeRune(rune(high), rune(low)))
}

// propertyName gives Go's name for a Unicode property such as Script=Han or Letter.
func propertyName(name string) string {
	for _, prefix := range []string{"Script=", "sc=", "General_Category=", "gc="} {
		name = strings.TrimPrefix(name, prefix)
	}
	if short, ok := unicode.CategoryAliases[name]; ok {
		return short
	}
	return name
}
