package skills

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAFlawInAnotherKeyLeavesASkillAsItIs(f *testing.F) {
	f.Add(`Use when: a "PDF" is given # or two`, "[a, b", "# Steps\n---\n1. Read.")
	f.Add("Two\nlines", ">\n  folded\n  name: other", "")
	f.Add("é\\", "&a {b: *a}\n# note", "---")
	f.Fuzz(func(t *testing.T, description, other, body string) {
		const file = "pdf/SKILL.md"
		if s, err := parse(file, body); err == nil && (s.description == "" || strings.Contains(s.name+s.description, "\n")) {
			t.Errorf("%q has the name %q and the description %q", body, s.name, s.description)
		}

		if oneLine(description) == "" || !utf8.ValidString(description) || strings.Contains(other, "\n---") {
			return
		}
		s, err := parse(file, "---\nname: pdf\ndescription: "+strconv.Quote(description)+"\nother: "+other+"\n---\n"+body)
		if err != nil || s.name != "pdf" || s.description != oneLine(description) || s.body != strings.TrimSpace(body) {
			t.Errorf("got %+v, %v", s, err)
		}
	})
}
