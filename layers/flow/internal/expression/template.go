package expression

import (
	"strings"

	"github.com/compose/compose/internal/schema"
)

// Texts returns the plain text before, between and after the expressions of a value. So
// it has one more item than there are expressions. What is not a string is all text.
func (v *Value) Texts() []string {
	if _, isString := v.source.(string); !isString {
		return []string{schema.Text(v.source)}
	}
	texts := []string{""}
	for _, p := range v.pieces {
		if p.isExpression {
			texts = append(texts, "")
		} else {
			texts[len(texts)-1] += p.text
		}
	}
	return texts
}

// MayGive reports whether a value could come to a text, if its expressions could give anything.
func (v *Value) MayGive(text string) bool {
	texts := v.Texts()
	if len(texts) == 1 {
		return text == texts[0]
	}
	rest, matches := strings.CutPrefix(text, texts[0])
	for _, between := range texts[1 : len(texts)-1] {
		if !matches {
			return false
		}
		_, rest, matches = strings.Cut(rest, between)
	}
	return matches && strings.HasSuffix(rest, texts[len(texts)-1])
}
