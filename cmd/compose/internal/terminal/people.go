package terminal

import (
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// User returns the name of the person at the terminal, for the record: $USER, or else the
// account's name. It is empty if neither can be a principal's name.
func User() string {
	if name := os.Getenv("USER"); ids.IsName(name) {
		return name
	}
	account, err := user.Current()
	if err != nil || !ids.IsName(account.Username) {
		return ""
	}
	return account.Username
}

// Approvers says who may approve a call, as in "finance or kim". It is empty if anyone may.
func Approvers(call runner.DeferredCall) string {
	var lists []string
	for _, names := range call.Approvers {
		if list := strings.Join(names, " or "); !slices.Contains(lists, list) {
			lists = append(lists, list)
		}
	}
	return text.Exact(strings.Join(lists, ", and also "))
}
