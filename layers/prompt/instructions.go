package prompt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/bounded"
	"github.com/compose/compose/internal/text"
)

const maxInstructions = 1 << 20

// readInstructions returns the part of the system prompt for the file that a field
// names. It is "" if there is no such file.
func readInstructions(b *compositor.Build, name *string) string {
	path := b.Path(*name)
	actual, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return ""
	}
	var content string
	if err == nil {
		content, err = readWithin(filepath.Dir(path), actual)
	}
	if err != nil {
		b.Errorf(name, "cannot take instructions from %s: %v", path, err)
		return ""
	}
	b.Protect(actual)
	b.Cover(content)
	content = strings.TrimSpace(content)
	if content == "" {
		return ""
	}
	return fmt.Sprintf("\n\nInstructions from %s:\n\n%s", filepath.Base(path), content)
}

// readWithin reads a text file by its real path, which must be in the folder. The file comes
// with a repository, or from a script, and a link must not show the model some private one.
func readWithin(folder, actual string) (string, error) {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return "", err
	}
	name, err := filepath.Rel(folder, actual)
	if err != nil || !filepath.IsLocal(name) {
		return "", fmt.Errorf("it is a link that leads out of its folder; if you mean %s, name that", actual)
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return "", err
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	data, err := bounded.ReadAll(file, "it", maxInstructions)
	if err != nil {
		return "", err
	}
	content, err := text.Decode(data)
	if err != nil {
		return "", fmt.Errorf("it %w", err)
	}
	return content, nil
}
