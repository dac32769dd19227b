package workspace

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// fileName makes a name from outside fit for one file on any system.
func fileName(name string) string {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) || strings.ContainsRune(`<>:"|?*`, r) {
			return '_'
		}
		return r
	}, name[strings.LastIndexAny(name, `/\`)+1:])
	extension := text.Head(path.Ext(name), 10)
	if len(name) > 200 {
		name = strings.ToValidUTF8(name[:160], "") + extension
	}
	name = strings.TrimRight(strings.TrimLeft(name, ".- "), ". ")
	if !filepath.IsLocal(name) {
		return "file" + name
	}
	return name
}

// ImportsFiles tells, before a run, that the layer's instance is a [runner.Importer].
func (l *Layer) ImportsFiles() bool { return true }

// Import saves an attachment and returns its path. It replaces no other file. In
// a given root, which is somebody's own folder, it goes under attachments/.
func (w *Workspace) Import(attachment llm.Attachment) (string, error) {
	first := fileName(attachment.Name)
	if w.folder == "root" {
		first = "attachments/" + first
	}
	sum := sha256.Sum256(attachment.Data)
	extension := path.Ext(first)
	second := fmt.Sprintf("%s-%x%s", strings.TrimSuffix(first, extension), sum[:4], extension)
	for _, name := range []string{first, second} {
		file, err := w.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			return name, w.WriteFile(name, attachment.Data)
		} else if err != nil {
			continue
		}
		held, err := io.ReadAll(io.LimitReader(file, int64(len(attachment.Data))+1))
		file.Close()
		if err == nil && bytes.Equal(held, attachment.Data) {
			return name, nil
		}
	}
	return "", fmt.Errorf("neither %s nor %s is free in the workspace", first, second)
}

// Export keeps a copy of content for the user, until the session is pruned.
func (w *Workspace) Export(name string, content io.Reader) (runner.File, error) {
	exports := filepath.Join(w.session, "exports")
	if err := os.MkdirAll(exports, 0o700); err != nil {
		return runner.File{}, err
	}
	temp, err := os.CreateTemp(exports, "")
	if err != nil {
		return runner.File{}, err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()

	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(temp, sum), content)
	if err != nil {
		return runner.File{}, err
	}
	file := runner.File{Name: fileName(name), Size: size, SHA256: hex.EncodeToString(sum.Sum(nil))}
	file.MediaType = mediaType(file.Name, temp)
	file.Path = filepath.Join(exports, file.SHA256[:16], file.Name)

	if err := temp.Sync(); err != nil {
		return runner.File{}, err
	}
	if err := temp.Close(); err != nil {
		return runner.File{}, err
	}
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o700); err != nil {
		return runner.File{}, err
	}
	return file, os.Rename(temp.Name(), file.Path)
}

// mediaType goes by a file's extension, or else by its first bytes. The result has no parameters.
func mediaType(name string, content io.ReaderAt) string {
	head := make([]byte, 512)
	n, _ := content.ReadAt(head, 0) // a short file has a short head
	full := cmp.Or(mime.TypeByExtension(path.Ext(name)), http.DetectContentType(head[:n]))
	bare, _, _ := strings.Cut(full, ";")
	return bare
}
