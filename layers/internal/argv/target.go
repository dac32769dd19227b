package argv

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// portable returns a command's words with each absolute path below the spec's
// folder made relative to that folder.
func portable(b *compositor.Build, words []spec.Template) []spec.Template {
	words = slices.Clone(words)
	for i, word := range words {
		if !filepath.IsAbs(string(word)) {
			continue
		}
		if path := b.PortablePath(string(word)); !filepath.IsAbs(path) {
			words[i] = spec.Template("./" + path)
		}
	}
	return words
}

// Target returns the line as it runs in a session. Known secrets, and the
// credentials and the query of a URL, are not shown.
func (l *Line) Target(values target.Values) runner.Target {
	var shown, filled []string
	var refs []spec.Ref
	for _, template := range l.portable {
		word := template.Expand(values.Lookup)
		word = quote(target.WithoutCredentials(word, values.Secrets))
		shown = append(shown, word)
		if values.DependsOnCall(template) {
			word = text.Exact(text.ShellWord(values.Fill(template, shorten)))
		}
		filled = append(filled, word)
		refs = append(refs, template.Refs()...)
	}
	program := string(l.portable[0])
	details := []string{target.Exact(program), l.detail(), values.Details(refs)}
	return runner.Target{Shown: strings.Join(shown, " "), ShownForCall: filledLine(shown, filled), Details: details}
}

// filledLine returns "" if the call's values change no word.
func filledLine(shown, filled []string) string {
	if slices.Equal(shown, filled) {
		return ""
	}
	return strings.Join(filled, " ")
}

// shorten cuts a long value after a space or a slash, since the start of a host's name
// could pass for another host.
func shorten(value string) string {
	head := text.Head(value, target.MaxValue)
	if head == value {
		return value
	}
	return head[:strings.LastIndexAny(head, " /")+1] + "…"
}

var plainWord = lazy.Regexp(`^[\w@%+=:,./${}-]+$`)

// quote shows where a word ends, and keeps a script on one line.
func quote(word string) string {
	if plainWord().MatchString(word) {
		return word
	}
	if !strings.ContainsAny(word, "'\r\n") {
		return "'" + word + "'"
	}
	return strconv.Quote(word)
}
