package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
)

var (
	// What precedes a URL's credentials or query.
	beforeURLSecret = regexp.MustCompile(`\?|^[^/]*//[^/@]*$`)
	urlSecrets      = regexp.MustCompile(`//([^/@:]*):?([^/@]*)@|[?&][^=&#]*=([^&#]*)`)
)

// A secretValue is a text to mask, with the variable that it came from.
type secretValue struct {
	variable string
	value    string
	always   bool // a layer asked for it as a secret, so not_secret does not apply
}

// noteSecret records a variable's value if it lands where secrets go.
func (d *decoder) noteSecret(rule, before, after string, found secretValue) {
	switch {
	case rule == "true",
		rule == "url" && beforeURLSecret.MatchString(before) && (strings.Contains(before, "?") || strings.Contains(after, "@")):
		d.secrets = append(d.secrets, found)
	case rule == "url": // the variable may hold a whole URL
		for _, match := range urlSecrets.FindAllStringSubmatch(found.value, -1) {
			for _, part := range match[1:] {
				d.secrets = append(d.secrets, secretValue{variable: found.variable, value: part})
			}
		}
	}
}

// masked returns the secrets that not_secret does not exempt, each once.
func (c *Checker) masked() []secretValue {
	var masked []secretValue
	seen := map[secretValue]bool{}
	for _, found := range c.secrets {
		exempt := !found.always && slices.Contains(c.Spec.NotSecret, found.variable)
		if !exempt && !seen[found] {
			seen[found] = true
			masked = append(masked, found)
		}
	}
	return masked
}

// Secrets returns the values that must appear in no output.
func (c *Checker) Secrets() []string {
	var values []string
	for _, found := range c.masked() {
		values = append(values, found.value)
	}
	return secret.Set{}.With(values...)
}

// SecretsByVariable returns [Checker.Secrets] by the names of the variables
// that they came from.
func (c *Checker) SecretsByVariable() map[string][]string {
	byVariable := map[string][]string{}
	for _, found := range c.masked() {
		byVariable[found.variable] = secret.Set(byVariable[found.variable]).With(found.value)
	}
	return byVariable
}

func (c *Checker) checkNotSecret() {
	for _, name := range c.Spec.NotSecret {
		if !text.IsVariable(name) { // it may be a value, so it is not shown
			c.Errorf(c.atNotSecret(name), "expected the name of a variable, such as STAGE, and not its value")
		}
	}
}

// warningsOfNotSecret reports the names under not_secret that are masked all the same.
func (c *Checker) warningsOfNotSecret() Problems {
	var warnings Problems
	for _, found := range c.secrets {
		if found.always && slices.Contains(c.Spec.NotSecret, found.variable) {
			message := found.variable + " stays masked, because a layer uses it as a key or lists it under secrets"
			warnings = append(warnings, Problem{Place: c.atNotSecret(found.variable), Message: message, Warning: true})
		}
	}
	return warnings
}

func (c *Checker) atNotSecret(name string) Place {
	if at, written := c.origin.places["not_secret."+name]; written {
		return at.public()
	}
	return c.At("not_secret")
}
