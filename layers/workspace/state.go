package workspace

import (
	"fmt"
	"os"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
)

type state struct {
	Folder string `json:"folder"` // "root", or one of the storage
	Used   bool   `json:"used"`   // it has files, so its loss would matter
	// Area is that of the tenant whose storage has the folder. It never chooses a run's storage.
	Area string `json:"area,omitempty"`
}

var validArea = lazy.Regexp(`^([0-9a-f]{24})?$`)

var validFolder = lazy.Regexp(`^(root|shared/[0-9a-f]{24}|private/[0-9a-f]{24}-[0-9a-f]{24})$`)

func (l *Layer) kind() string {
	switch {
	case l.config.Root != "":
		return "root"
	case l.config.Key != "":
		return "shared"
	}
	return "private"
}

// CheckState reports drift if the files that a session worked on are gone.
func (l *Layer) CheckState(saved compositor.State) error {
	var was state
	if err := saved.Decode(&was); err != nil {
		return err
	}
	if !validFolder().MatchString(was.Folder) {
		return fmt.Errorf("%q is not the name of a workspace", text.Line(was.Folder, 80))
	}
	if !validArea().MatchString(was.Area) {
		return fmt.Errorf("%q is not the name of a tenant's workspaces", text.Line(was.Area, 80))
	}
	dir := l.config.Root
	kind, _, _ := strings.Cut(was.Folder, "/")
	switch {
	case !was.Used:
		return nil
	case kind != l.kind():
		return fmt.Errorf("%w: the session's files are in a %s folder, and the spec now has a %s one", compositor.ErrDrift, kind, l.kind())
	case dir == "":
		s, err := openStorage(was.Area)
		if err != nil {
			return err
		}
		dir = s.files(was.Folder)
	}
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("%w: the session's files are gone from %s", compositor.ErrDrift, dir)
	}
	return nil
}

// State names the folder, if the session has one to come back to.
func (w *Workspace) State() any {
	if w.folder == "" {
		return nil
	}
	return state{Folder: w.folder, Used: !isEmpty(w.paths.Dir), Area: w.area}
}
