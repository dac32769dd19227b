package shell

import (
	"github.com/compose/compose/internal/lazy"
)

// notFound matches what bash, sh and env say of a program that is not on PATH.
var notFound = lazy.Regexp(`(?m)(?:: ([\w.+-]+): (?:command )?not found|env: \W+([\w.+-]+)\W+ No such file or directory)$`)

// hint returns a line that says why a program in a script's output was not found, or "".
func (s *instance) hint(output string) string {
	for _, match := range notFound().FindAllStringSubmatch(output, 5) {
		if why := s.workspace.MissingProgramHint(match[1] + match[2]); why != "" {
			return "\nhint: " + why
		}
	}
	return ""
}
