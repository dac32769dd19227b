package tree

import (
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

const maxShown = 60 // characters

// Show returns the start of what is written under one of a step's keys, as one
// line for a person. It never has a variable's value.
func (s *Step) Show(key string) string { return show(s.Written[key]) }

// Show is [Step.Show] for a case's condition.
func (c Case) Show() string { return show(c.Written) }

// show leaves out the "${" and "}" of an expression that stands alone.
func show(value any) string {
	if value == nil {
		return "null"
	}
	written := strings.TrimSpace(schema.Text(value))
	inner, opens := strings.CutPrefix(written, "${")
	inner, closes := strings.CutSuffix(inner, "}")
	if opens && closes && !strings.Contains(inner, "${") {
		written = inner
	}
	return text.Line(written, maxShown)
}
