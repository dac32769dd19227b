package workspace

import "slices"

// ReadablePaths returns the user's files and folders that tools can read in the workspace: those of
// Config.Readable, and Config.Root if it is set. They are absolute.
func (l *Layer) ReadablePaths() []string {
	paths := slices.Clone(l.config.Readable)
	if l.config.Root != "" {
		paths = append(paths, l.config.Root)
	}
	return paths
}
