package text

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"strings"
)

// PatternCause says why RE2 has refused a pattern, given the error of package regexp.
// That one misnames what people bring from other dialects: it takes a lookbehind for
// an invalid named capture.
func PatternCause(err error) string {
	invalid, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return err.Error()
	}
	part := invalid.Expr
	isEscape := invalid.Code == syntax.ErrInvalidEscape
	switch {
	case strings.HasPrefix(part, "(?<=") || strings.HasPrefix(part, "(?<!"):
		return fmt.Sprintf("RE2 has no lookbehind such as %s…)", part[:4])
	case part == "(?=" || part == "(?!":
		return fmt.Sprintf("RE2 has no lookahead such as %s…)", part)
	case isEscape && part == `\u`:
		return `RE2 writes \u4e00 as \x{4e00}`
	case isEscape && strings.ContainsAny(part, "123456789k") && len(part) == 2:
		return "RE2 has no backreference such as " + part
	}
	return fmt.Sprintf("%s: `%s`", invalid.Code, Line(part, 80))
}

// IsRE2 reports whether Go's own engine takes a pattern.
func IsRE2(source string) bool {
	_, err := syntax.Parse(source, syntax.Perl)
	return err == nil
}
