package guardrail

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// patterns object to a text that any of them matches.
type patterns struct {
	list    []*regexp.Regexp
	redacts bool
}

func newPatterns(b *compositor.Build, config *Config) *patterns {
	if len(config.Pattern) == 0 {
		b.Errorf(&config.Pattern, "the list is empty, so every text would pass")
	}
	p := &patterns{redacts: config.Action == actionRedact}
	for i, source := range config.Pattern {
		pattern, err := regexp.Compile(source)
		switch {
		case err != nil:
			b.Errorf(&config.Pattern[i], "not a regular expression in RE2 syntax: %s", text.PatternCause(err))
		case pattern.MatchString(""):
			b.Errorf(&config.Pattern[i], "the pattern matches the empty text; make it need at least one character")
		default:
			p.list = append(p.list, pattern)
		}
	}
	return p
}

func (p *patterns) check(_ context.Context, text runner.Text) (Verdict, error) {
	for _, pattern := range p.list {
		if !pattern.MatchString(text.Value) {
			continue
		}
		if p.redacts {
			return Verdict{Redacted: p.redact(text.Value)}, nil
		}
		return Verdict{}, nil
	}
	return Verdict{Pass: true}, nil
}

// redact replaces every match. It finds them all first, since replacing one
// pattern's match could break up another's and leave a part of it standing.
func (p *patterns) redact(text string) string {
	var matches [][]int
	for _, pattern := range p.list {
		matches = append(matches, pattern.FindAllStringIndex(text, -1)...)
	}
	slices.SortFunc(matches, func(a, b []int) int { return a[0] - b[0] })

	var out strings.Builder
	done := 0 // the text before this index is copied or replaced
	for _, match := range matches {
		start, end := match[0], match[1]
		if start >= done { // otherwise it overlaps the last match, and shares its placeholder
			out.WriteString(text[done:start])
			out.WriteString(placeholder)
		}
		done = max(done, end)
	}
	out.WriteString(text[done:])
	return out.String()
}
