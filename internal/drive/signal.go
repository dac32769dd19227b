package drive

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxSignalName = 200 // bytes

// CheckSignalName returns an error if no signal can have this name.
func CheckSignalName(name string) error {
	isPlain := utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
	if name == "" || len(name) > maxSignalName || !isPlain || name != strings.TrimSpace(name) {
		return fmt.Errorf("a signal's name is text of 1 to %d bytes, with no control character and no space around it", maxSignalName)
	}
	return nil
}
