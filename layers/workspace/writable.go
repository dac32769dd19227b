package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/userdir"
	"github.com/compose/compose/layers/workspace/internal/sandbox"
)

// checkFolder reports a path that tools cannot work in.
func checkFolder(b *compositor.Build, path *string) {
	info, err := os.Stat(*path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		b.Warnf(path, "there is no folder %s; the first run will make it", *path)
	case err != nil:
		b.Errorf(path, "%v", err)
	case !info.IsDir():
		b.Errorf(path, "%s is not a folder", *path)
	}
}

// checkWritable refuses a folder through which a script would plainly get out of the sandbox.
func checkWritable(folder string) error {
	if state, err := userdir.State(); err == nil && sandbox.Within(state, folder) {
		return fmt.Errorf("%s is where compose keeps its sessions", folder)
	}
	isAbove := func(top string) bool { return sandbox.Within(top, folder) }
	if sandbox.HoldsSystem(folder) || slices.ContainsFunc([]string{"/etc", "/proc", "/sys", "/dev"}, isAbove) {
		return fmt.Errorf("%s belongs to the system", folder)
	}
	for _, find := range []func() (string, error){os.UserHomeDir, os.UserConfigDir} {
		if own, err := find(); err == nil && sandbox.Within(folder, own) {
			return fmt.Errorf("a script could change the files in %s that your shell and git run; name the folders that are needed", own)
		}
	}
	return nil
}

// checkLinks reports each folder of a config whose path a tool could have redirected.
func checkLinks(b *compositor.Build, config *Config) {
	changeable := sandbox.Paths{Writable: config.Writable}
	if config.Root != "" {
		if err := changeable.CheckLinks(config.Root); err != nil {
			b.Errorf(&config.Root, "%v", err)
		}
	}

	changeable.Dir = config.Root
	for i, folder := range config.Writable {
		if err := changeable.CheckLinks(folder); err != nil {
			b.Errorf(&config.Writable[i], "%v", err)
		}
	}
}

// addWritable makes the folders, and lets tools change them, but for the parts that
// would later run outside the sandbox.
func addWritable(paths *sandbox.Paths, folders []string) error {
	paths.Writable = append(paths.Writable, folders...)
	for _, folder := range folders {
		// The link may be newer than the plan, or lie in a folder of a sub-agent's caller.
		if err := paths.CheckLinks(folder); err != nil {
			return err
		}
		if err := os.MkdirAll(folder, 0o777); err != nil {
			return err
		}
		paths.Protected = append(paths.Protected, gitControls(folder)...)
		if isGitFolder := len(existing(folder, "HEAD", "objects", "refs")) == 3; isGitFolder {
			paths.Protected = append(paths.Protected, existing(folder, "config", "hooks")...)
		}
		for _, programs := range filepath.SplitList(os.Getenv("PATH")) {
			if filepath.IsAbs(programs) && sandbox.Within(folder, programs) {
				// Only what exists can be protected. If we cannot make it, neither can a script.
				_ = os.MkdirAll(programs, 0o777)
				paths.Protected = append(paths.Protected, existing(programs, ".")...)
			}
		}
	}
	return nil
}
