// Package office gets the text of Word, PowerPoint and Excel files, which are ZIP
// archives of XML parts. It reads a part as a stream, one paragraph or row at a time.
package office

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
)

const (
	maxExpanded = 256 << 20 // bytes of XML in a file
	maxText     = 64 << 20
)

var (
	errExpands = fmt.Errorf("it expands to more than the limit of %d MiB", maxExpanded>>20)
	errLong    = fmt.Errorf("its text is larger than the limit of %d MiB", maxText>>20)
)

// A File is what an Office file says. Only the field for its format is set.
type File struct {
	Sections []Section // of a Word file
	Slides   []Slide
	Sheets   []Sheet
}

// Read reads a file of any of the three formats, which it tells by their content.
func Read(ctx context.Context, data []byte) (File, error) {
	a, err := openArchive(ctx, data)
	if err != nil {
		return File{}, err
	}
	var file File
	main := a.relations("").first("officeDocument")
	switch a.rootName(main) {
	case "document":
		file.Sections = readWord(a, main)
	case "presentation":
		file.Slides = readSlides(a, main)
	case "workbook":
		file.Sheets = readSheets(a, main)
	default:
		a.fail(errors.New("it is not a Word, PowerPoint or Excel file in XML; save it as .docx, .pptx or .xlsx"))
	}
	if a.err != nil {
		return File{}, a.err
	}
	return file, nil
}

// An archive is a file that is being read. Like a [bufio.Scanner], it keeps its first
// error, and gives nothing more after that.
type archive struct {
	ctx      context.Context
	parts    map[string]*zip.File // by their path in lower case
	expanded uint64               // bytes so far; a part that is read twice counts twice
	written  int                  // bytes of text so far
	err      error
}

func openArchive(ctx context.Context, data []byte) (*archive, error) {
	listing, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errors.New("it is damaged or cut short")
	}
	a := &archive{ctx: ctx, parts: map[string]*zip.File{}}
	var total uint64
	for _, part := range listing.File {
		name := strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(part.Name, `\`, "/"), "/"))
		a.parts[name] = part
		// The sizes can be trusted, since archive/zip reads no further than they say.
		if path.Ext(name) == ".xml" {
			total += min(part.UncompressedSize64, maxExpanded+1)
		}
	}
	if total > maxExpanded {
		return nil, errExpands
	}
	return a, nil
}

func (a *archive) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

// count adds a text to the total, and returns it if that is within the limit. A small
// file can have a vast text, by referring to one string many times.
func (a *archive) count(text string) string {
	a.written += len(text)
	if a.written > maxText {
		a.fail(errLong)
		return ""
	}
	return text
}

// A relation leads from one part to another.
type relation struct{ kind, target string }

// relations are those of one part.
type relations struct {
	byID map[string]relation
	all  []relation
}

// relations returns those of a part, or of the whole file if part is "".
func (a *archive) relations(part string) relations {
	found := relations{byID: map[string]relation{}}
	folder, name := path.Split(part)
	listing := folder + "_rels/" + name + ".rels"
	if a.parts[listing] == nil {
		return found
	}
	a.each(listing, func(n *node) {
		target := n.attr("Target")
		if !strings.HasPrefix(target, "/") {
			target = folder + target
		}
		target = strings.ToLower(strings.TrimPrefix(path.Clean(target), "/"))
		if unescaped, err := url.PathUnescape(target); err == nil && a.parts[target] == nil {
			target = unescaped
		}
		if n.attr("TargetMode") != "External" {
			r := relation{kind: path.Base(n.attr("Type")), target: target}
			found.byID[n.attr("Id")] = r
			found.all = append(found.all, r)
		}
	}, "Relationship")
	return found
}

// first returns the first related part of a kind, or "".
func (r relations) first(kind string) string {
	for _, related := range r.all {
		if related.kind == kind {
			return related.target
		}
	}
	return ""
}
