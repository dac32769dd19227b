package target

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// MaxValue is how many characters of one value a target shows.
const MaxValue = 100

// DependsOnCall reports whether [Values.Fill] has a value to put into a template.
func (v Values) DependsOnCall(template spec.Template) bool {
	return v.Call != nil && slices.ContainsFunc(template.Refs(), isOfCall)
}

func isOfCall(ref spec.Ref) bool { return ref.Scope == "args" || ref.Scope == "call" }

// Fill returns a template [WithoutCredentials], with the call's values masked and then
// as show writes them.
//
// The values go in last. Otherwise one could have a part of itself removed as a URL's
// credentials, and so pass for another host.
func (v Values) Fill(template spec.Template, show func(string) string) string {
	nonce := rand.Text()
	var replacements []string
	marked := template.Expand(func(ref spec.Ref) any {
		if !isOfCall(ref) {
			return v.Lookup(ref)
		}
		marker := fmt.Sprintf("<%s%d>", nonce, len(replacements))
		value := v.Secrets.Redact(schema.Text(v.Call(ref)))
		replacements = append(replacements, marker, show(value))
		return marker
	})
	return strings.NewReplacer(replacements...).Replace(WithoutCredentials(marked, v.Secrets))
}

// Between returns a target with some text before and after its line.
func Between(before string, to runner.Target, after string) runner.Target {
	to.Shown = before + to.Shown + after
	if to.ShownForCall != "" {
		to.ShownForCall = before + to.ShownForCall + after
	}
	return to
}
