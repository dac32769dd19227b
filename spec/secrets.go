package spec

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
)

var (
	// What precedes a part of a URL's credentials, and what follows it.
	beforeCredentials = lazy.Regexp(`^[^/]*//[^/@]*$`)
	afterCredentials  = lazy.Regexp(`^[^/?]*@`)
	// A URL's user and password. As in net/url, they end at the last @ before the path.
	credentials = lazy.Regexp(`^[^/]*//([^/?:]*):?([^/?]*)@`)
	queryValue  = lazy.Regexp(`[?&][^=&#]*=([^&#]*)`)
)

// A secretValue is a text to mask, with the variable that it came from.
type secretValue struct {
	variable string // empty if it came from none
	value    string
	always   bool // a layer asked for it as a secret, so not_secret does not apply
}

// noteSecret records a variable's value if it lands where secrets go. It stands
// between the texts before and after.
func (d *decoder) noteSecret(rule, before, after string, found secretValue) {
	switch rule {
	case "true":
		d.secrets = append(d.secrets, found)
	case "url":
		for _, part := range secretsInURL(before, after, found.value) {
			// A server that echoes a part may have decoded it.
			d.secrets = append(d.secrets,
				secretValue{variable: found.variable, value: part},
				secretValue{variable: found.variable, value: unescape(part)})
		}
	}
}

// placeInURL says in which part of a URL a variable between two texts stands.
func placeInURL(before, after string) (inQuery, inCredentials bool) {
	inQuery = strings.Contains(before, "?")
	inCredentials = beforeCredentials().MatchString(before) && afterCredentials().MatchString(after)
	return inQuery, inCredentials
}

// secretsInURL returns the parts of a value that are a URL's credentials or in its query.
func secretsInURL(before, after, value string) []string {
	inQuery, inCredentials := placeInURL(before, after)
	var parts []string
	if inQuery || inCredentials {
		parts = append(parts, value)
	}
	if inCredentials { // it may hold both the user and the password
		_, password, _ := strings.Cut(value, ":")
		parts = append(parts, password)
	}
	if match := credentials().FindStringSubmatch(value); match != nil { // it holds a whole URL
		parts = append(parts, match[1:]...)
	}
	for _, match := range queryValue().FindAllStringSubmatch(value, -1) {
		parts = append(parts, match[1])
	}
	return parts
}

// noteBasicHeader records the Authorization header that net/http makes of a
// URL's credentials. It counts as a secret of each variable that went into them;
// inURL are the secrets that the URL's variables gave.
func (d *decoder) noteBasicHeader(address string, inURL []secretValue) {
	match := credentials().FindStringSubmatch(address)
	if match == nil {
		return
	}
	header := base64.StdEncoding.EncodeToString([]byte(unescape(match[1]) + ":" + unescape(match[2])))
	var variables []string
	for _, found := range inURL {
		if found.value != "" && strings.Contains(match[0], found.value) {
			variables = append(variables, found.variable)
		}
	}
	if len(variables) == 0 {
		variables = []string{""} // the credentials are written out
	}
	for _, variable := range variables {
		d.secrets = append(d.secrets, secretValue{variable: variable, value: header})
	}
}

// unescape decodes a part of a URL, or returns it as it is if it is malformed.
func unescape(part string) string {
	decoded, err := url.PathUnescape(part)
	if err != nil {
		return part
	}
	return decoded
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
		if found.variable != "" {
			byVariable[found.variable] = secret.Set(byVariable[found.variable]).With(found.value)
		}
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

// warningsOfUnread reports the names under not_secret that neither the spec nor
// a sub-agent reads.
func (c *Checker) warningsOfUnread() Problems {
	// A mistake may have kept a layer from reading its variables.
	hasMistakes := slices.ContainsFunc(c.problems, func(p Problem) bool { return !p.Warning })
	if len(c.Spec.NotSecret) == 0 || hasMistakes {
		return nil
	}
	read := slices.Compact(slices.Sorted(slices.Values(c.variablesRead)))
	read = slices.DeleteFunc(read, func(name string) bool { return name == "" })

	var warnings Problems
	for _, name := range c.Spec.NotSecret {
		if _, found := slices.BinarySearch(read, name); found {
			continue
		}
		at := c.atNotSecret(name)
		// A file that several specs include may list the variables of them all.
		if at.File != c.Spec.File() && text.Closest(name, read) == "" {
			continue
		}
		message := "the spec reads no variable " + name + text.Hint(name, read)
		warnings = append(warnings, Problem{Place: at, Message: message, Warning: true})
	}
	return warnings
}

func (c *Checker) atNotSecret(name string) Place {
	if at, written := c.origin.places["not_secret."+name]; written {
		return at.public()
	}
	return c.At("not_secret")
}
