// Package argv makes command lines from a spec's templates, in such a way that
// no inserted value can choose the program, run as code or pass for an option.
package argv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/spec"
)

// A Line is a program and its arguments, which may have references.
type Line struct {
	Program string
	// Written is the whole line as a person should see it.
	Written []string
	// Files holds the paths of the files that arguments name, by their index.
	Files map[int]string

	args     []spec.Template
	portable []spec.Template // the whole line, for its target
	detail   func() string   // of its target
}

// New checks a field of a config, and protects the files that it names.
func New(b *compositor.Build, command *[]spec.Template) *Line {
	words := *command
	l := &Line{Written: make([]string, len(words)), Files: map[int]string{}, portable: portable(b, words)}
	l.detail = target.Fields(b, command)
	if len(words) == 0 {
		b.Errorf(command, "a command needs a program")
		return l
	}
	for i, word := range words {
		l.Written[i] = word.Expand(func(ref spec.Ref) any { return ref.String() })
		path := b.Path(l.Written[i])
		switch {
		case len(word.Refs()) == 0:
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				b.Protect(path)
				if i > 0 {
					l.Files[i-1] = path
				}
			}
		case i == 0:
			b.Errorf(&words[i], "only ${env.…} may choose the program")
		case isScript(l.Written[:i]):
			b.Errorf(&words[i], `a value inserted in a script would run as code; pass it as a further argument and read it as "$1", or through env`)
		}
	}
	l.Program = l.Written[0]
	l.args = words[1:]
	if strings.ContainsAny(l.Program, `/\`) {
		l.Program = b.Path(l.Program)
	}
	if _, err := exec.LookPath(l.Program); err != nil { // it may be there where the spec runs
		b.Warnf(&words[0], "the program %s cannot be run here: %v", l.Written[0], errors.Unwrap(err))
	}
	return l
}

var (
	interpreter = lazy.Regexp(`(?i)^((ba|z|da|k|fi|a|c|tc)?sh|python[0-9.]*|node|perl|ruby|php|cmd|powershell|pwsh)(\.exe)?$`)
	scriptFlag  = lazy.Regexp(`(?i)^(-[a-z]*c[a-z]*|-[pr]|-[a-z]{0,3}e|--eval|--command|/[ck])$`)
)

// isScript reports whether the word after the given ones is an interpreter's
// script: the first that is no option after a flag such as -c.
func isScript(before []string) bool {
	for i, word := range slices.Backward(before) {
		if scriptFlag().MatchString(word) {
			named := slices.IndexFunc(before[:i], func(w string) bool { return interpreter().MatchString(filepath.Base(w)) })
			return named >= 0 && !slices.ContainsFunc(before[named+1:i], func(w string) bool { return strings.ContainsAny(w, "./ ") })
		}
		if !strings.HasPrefix(word, "-") {
			break
		}
	}
	return false
}

// Args returns the arguments with the values of their references.
func (l *Line) Args(lookup func(spec.Ref) any) ([]string, error) {
	args := make([]string, len(l.args))
	for i, template := range l.args {
		args[i] = template.Expand(lookup)
		if strings.HasPrefix(args[i], "-") && len(template.Refs()) > 0 && template[0] != '-' && !slices.Contains(l.args[:i], "--") {
			return nil, fmt.Errorf("the value %q would be read as an option", args[i])
		}
	}
	return args, nil
}
