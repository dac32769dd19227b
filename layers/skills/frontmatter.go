package skills

import (
	"strings"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/yamltree"
)

var (
	frontMatterPattern = lazy.Regexp(`(?s)\A\s*---[ \t]*(\n.*?)?\n---[ \t]*(?:\n|\z)`)
	entryStart         = lazy.Regexp(`^(?:[\w-]+[ \t]*:(?:\s|$)|#)`)
	blockIndicator     = lazy.Regexp(`^[|>][-+]?\s`)
)

// A frontMatter is the text between the two lines of --- that start a SKILL.md. It is
// meant to be YAML, but many agents are lenient, so that much of it is not.
type frontMatter struct {
	text  string
	whole *yamltree.Node // nil if the text is not YAML
}

func newFrontMatter(text string) frontMatter {
	whole, _ := yamltree.Parse(fileName, []byte(text))
	return frontMatter{text, whole}
}

// value returns the text of a key on one line. A flaw in another key does not matter.
func (f frontMatter) value(key string) string {
	written := f.written(key)
	alone, _ := yamltree.Parse(fileName, []byte(key+":"+written))
	for _, root := range []*yamltree.Node{f.whole, alone} {
		if root == nil {
			continue
		}
		if given := root.Field(key).Value; given != nil && (given.Kind == yamltree.Scalar || given.Kind == yamltree.Null) {
			return oneLine(given.Text)
		}
	}
	written = blockIndicator().ReplaceAllString(strings.TrimSpace(written), "")
	for _, quote := range []string{`"`, `'`} {
		if strings.HasPrefix(written, quote) && strings.HasSuffix(written, quote) {
			return oneLine(strings.Trim(written, quote))
		}
	}
	return oneLine(written)
}

// prose is value for a key that holds sentences. Without quotes, a " #" in those is text too.
func (f frontMatter) prose(key string) string {
	written := oneLine(f.written(key))
	if written == "" || strings.ContainsAny(written[:1], `"'|>&*#`) {
		return f.value(key)
	}
	return written
}

// written returns what follows the colon of a key, up to the next key or comment.
func (f frontMatter) written(key string) string {
	var value strings.Builder
	found := false
	for line := range strings.Lines(f.text) {
		if found && entryStart().MatchString(line) {
			break
		}
		if !found {
			line, found = strings.CutPrefix(line, key+":")
		}
		if found {
			value.WriteString(line)
		}
	}
	return value.String()
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
