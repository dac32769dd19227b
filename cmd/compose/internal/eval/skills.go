package eval

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
)

// skillFolders lists the folders of a plan's skills, if a workspace lets tools read them.
func skillFolders(plan *compositor.Plan) (folders []string) {
	for _, l := range plan.Layers {
		if skills, ok := l.Value.(optional.SkillsLayer); ok {
			folders = append(folders, skills.ReadableFolders()...)
		}
	}
	return folders
}

// skillFiles lists the files in the [skillFolders] of a plan and its sub-agents. It leaves out
// hidden folders and Python's caches, which change by themselves.
func skillFiles(plan *compositor.Plan) ([]string, error) {
	var folders, files []string
	for _, p := range withSubAgents(plan) {
		folders = append(folders, skillFolders(p)...)
	}
	for _, folder := range folders {
		err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || path == ".":
				return err
			case entry.Type().IsRegular():
				files = append(files, filepath.Join(folder, path))
			case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__pycache__"):
				return fs.SkipDir
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("the skill in %s: %w", folder, err)
		}
	}
	return files, nil
}
