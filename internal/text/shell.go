package text

import (
	"fmt"
	"strings"

	"github.com/compose/compose/internal/lazy"
)

var plainWord = lazy.Regexp(`^[\pL\pN_./:=@%+,-]+$`)

// ShellWord quotes a word, if need be, so that a POSIX shell reads it back as that word.
// It spells a hidden character as a call of printf, which can be seen and copied.
func ShellWord(word string) string {
	if plainWord().MatchString(word) && !strings.ContainsFunc(word, IsHidden) {
		return word
	}
	var out strings.Builder
	for _, r := range word {
		switch {
		case r == '\'':
			out.WriteString(`'\''`)
		case IsHidden(r) && r != '\n': // the shell drops a line feed that printf writes
			out.WriteString(`'"$(printf '`)
			for _, b := range []byte(string(r)) {
				fmt.Fprintf(&out, `\%03o`, b)
			}
			out.WriteString(`')"'`)
		default:
			out.WriteRune(r)
		}
	}
	return "'" + out.String() + "'"
}
