package skills

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
)

const (
	maxSize        = 1 << 20
	maxName        = 64
	maxDescription = 1024
)

// A skill is what one SKILL.md says.
type skill struct {
	name, description, body string
	dir                     string // with no links in it
	flaw                    string // what the format forbids, and does no harm here
}

var properName = lazy.Regexp(`^[\p{Ll}\p{Lo}\pN]+(-[\p{Ll}\p{Lo}\pN]+)*$`)

func read(file string) (*skill, error) {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() { // opening a pipe would block
		return nil, fmt.Errorf("%s is not a regular file", file)
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB; move some of it to files that it refers to", file, maxSize>>20)
	}
	content, err := text.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", file, err)
	}
	s, err := parse(file, content)
	if err != nil {
		return nil, err
	}
	s.dir, err = filepath.EvalSymlinks(filepath.Dir(file))
	return s, err
}

func parse(file, content string) (*skill, error) {
	match := frontMatterPattern().FindStringSubmatch(content)
	if match == nil {
		return nil, fmt.Errorf("%s must begin with its name and description, in YAML between two lines of ---", file)
	}
	front := newFrontMatter(match[1])
	name := front.value("name")
	folder := filepath.Base(filepath.Dir(file))
	s := &skill{name: cmp.Or(name, folder), description: front.prose("description"), body: strings.TrimSpace(content[len(match[0]):])}
	switch {
	case s.description == "":
		return nil, fmt.Errorf(`%s has no "description", by which the model knows when to use it`, file)
	case utf8.RuneCountInString(s.name) > maxName:
		return nil, fmt.Errorf("%s: the name is longer than %d characters", file, maxName)
	case name != folder:
		s.flaw = fmt.Sprintf(`the "name" should be that of the folder, %s`, folder)
	case !properName().MatchString(s.name):
		s.flaw = "the name should have only lowercase letters and digits, with single hyphens between them"
	case utf8.RuneCountInString(s.description) > maxDescription:
		s.flaw = fmt.Sprintf("the description is longer than %d characters, and is in every request", maxDescription)
	}
	return s, nil
}
