package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Copy copies the folders, files and links below one folder into another. The
// copy takes no more space than the original: the holes of a sparse file stay
// holes, and the names of one file stay hard links to one file.
func Copy(to, from string) error {
	copies := map[fileID]string{} // of the files that have several names
	return NewView(Paths{Dir: from}).Walk(".", func(name string, info fs.FileInfo, open func() (*os.File, error)) error {
		path := filepath.Join(to, name)
		if info.IsDir() {
			return os.MkdirAll(path, info.Mode().Perm()|0o700)
		}
		if target, err := os.Readlink(filepath.Join(from, name)); err == nil {
			return os.Symlink(target, path)
		}
		if !info.Mode().IsRegular() {
			return nil
		}
		if id, linked := hardLinked(info); linked {
			if first, copied := copies[id]; copied {
				return os.Link(first, path)
			}
			copies[id] = path
		}
		source, err := open()
		if err != nil {
			return err
		}
		defer source.Close()
		return copyFile(path, source, info)
	})
}

// A fileID tells a file from all others, whatever its names are.
type fileID struct{ device, inode uint64 }

func copyFile(path string, source *os.File, info fs.FileInfo) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	defer file.Close()
	if err := copyData(file, source, info.Size()); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Chtimes(path, info.ModTime(), info.ModTime())
}

// copyData copies the first size bytes of a file, and skips its holes.
func copyData(to, from *os.File, size int64) error {
	for offset := int64(0); offset < size; {
		start, end := nextData(from, offset, size)
		if _, err := from.Seek(start, io.SeekStart); err != nil {
			return err
		}
		if _, err := to.Seek(start, io.SeekStart); err != nil {
			return err
		}
		_, err := io.CopyN(to, from, end-start)
		if errors.Is(err, io.EOF) { // a run of the other session has shortened it
			return nil
		} else if err != nil {
			return err
		}
		offset = end
	}
	return to.Truncate(size) // it may end with a hole
}
