// Package doctype recognizes the files whose text takes a reader to get at. It is
// apart from that reader, so that a program can tell them without linking it.
package doctype

import (
	"archive/zip"
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"
)

// A Kind is a family of formats.
type Kind int

// The kinds of file.
const (
	Other     Kind = iota
	PDF            // with a text layer or not
	Office         // Word, PowerPoint or Excel, since 2007
	OldOffice      // those before 2007, and any that has a password
	Notebook       // Jupyter's
)

// Reasons for which a reader gives no text, which its callers tell apart.
var (
	// ErrNoText is for a PDF that has only pictures.
	ErrNoText = errors.New("it holds no text; a scan needs OCR first")
	// ErrUnfinished is for a reading that was given up, and might succeed another time.
	ErrUnfinished = errors.New("reading it was given up")
)

// Of tells a file's kind by its content, and by its name where that is not enough.
// If the file has its usual extension, its first kilobyte will do.
func Of(name string, data []byte) Kind {
	head := data[:min(len(data), 1024)]
	extension := Extension(name)
	switch {
	case bytes.HasPrefix(head, []byte("%PDF-")), extension == "pdf" && bytes.Contains(head, []byte("%PDF-")):
		return PDF
	case bytes.HasPrefix(head, []byte("PK\x03\x04")) && (NamesOffice(name) || holdsOfficeParts(data)):
		return Office
	case bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")):
		return OldOffice
	case extension == "ipynb" && bytes.HasPrefix(bytes.TrimLeft(head, "\ufeff \t\r\n"), []byte("{")):
		return Notebook
	}
	return Other
}

// Extension returns what follows the last dot of a name, in lower case.
func Extension(name string) string {
	return strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
}

var officeExtensions = []string{"docx", "docm", "dotx", "pptx", "pptm", "ppsx", "potx", "xlsx", "xlsm", "xltx"}

// NamesOffice reports whether a name is that of a file of the kind [Office].
func NamesOffice(name string) bool { return slices.Contains(officeExtensions, Extension(name)) }

func holdsOfficeParts(data []byte) bool {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return false
	}
	return slices.ContainsFunc(archive.File, func(file *zip.File) bool {
		return file.Name == "word/document.xml" || file.Name == "ppt/presentation.xml" || file.Name == "xl/workbook.xml"
	})
}
