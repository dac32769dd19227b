// Package userdir locates what compose keeps for a user.
package userdir

import (
	"fmt"
	"os"
	"path/filepath"
)

// State returns the folder for what outlasts a process. It may not exist yet.
func State() (string, error) {
	dir := os.Getenv("XDG_STATE_HOME")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no folder to keep state in; set XDG_STATE_HOME: %w", err)
		}
		dir = filepath.Join(home, ".local", "state")
	}
	return filepath.Abs(filepath.Join(dir, "compose"))
}
