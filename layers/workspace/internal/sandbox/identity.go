package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// gitTimeout bounds git, which a pipe in the place of a config file would hold up.
const gitTimeout = 5 * time.Second

// gitConfigPath is git's config of the lowest rank, so a repository's own identity comes first.
const gitConfigPath = "/etc/gitconfig"

// gitIdentity returns a git config with the user's name and email, and nothing else of theirs.
func gitIdentity(v *View) string {
	configured := userSettings(v)
	name := cmp.Or(os.Getenv("GIT_AUTHOR_NAME"), configured["user.name"])
	email := cmp.Or(os.Getenv("GIT_AUTHOR_EMAIL"), configured["user.email"], os.Getenv("EMAIL"))
	return "[user]\n" + gitSetting("name", name) + gitSetting("email", email)
}

// userSettings asks git for the identity that the user has for the view's folder, which may
// depend on that folder. What the repository says is left out, since a script may have made it.
func userSettings(v *View) map[string]string {
	git, found := v.lookPath("git")
	if !found {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, git, "config", "--null", "--show-scope", "--get-regexp", `^user\.(name|email)$`)
	cmd.Dir = v.dir
	output, _ := cmd.Output() // without an identity, a commit says what is missing

	settings := map[string]string{}
	fields := strings.Split(string(output), "\x00")
	for ; len(fields) >= 2; fields = fields[2:] {
		key, value, _ := strings.Cut(fields[1], "\n")
		if fields[0] == "system" || fields[0] == "global" {
			settings[key] = value
		}
	}
	return settings
}

// gitSetting returns a line of a git config, or "" for a value that is empty or too long for a name.
func gitSetting(key, value string) string {
	if value == "" || len(value) > 500 {
		return ""
	}
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
	return fmt.Sprintf("\t%s = \"%s\"\n", key, quoted)
}
