package document

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/ledongthuc/pdf"

	"github.com/compose/compose/internal/text"
)

// The limits end a PDF whose pages or forms contain themselves.
const (
	maxPDFParts = 100_000 // pages, groups of pages and uses of forms
	maxPDFDepth = 32
)

// A pdfFile chunks each page by itself, so that a chunk has one page to cite.
type pdfFile struct {
	fonts        map[string]*font // by their dictionary
	parts, pages int
	chunks       []Chunk
	damage       error // of the first page that has any
}

func readPDF(data []byte) ([]Chunk, error) {
	f := &pdfFile{fonts: map[string]*font{}}
	err := catchPanic("it is a damaged PDF", func() error {
		file, err := pdf.NewReader(bytes.NewReader(data), int64(len(data)))
		if errors.Is(err, pdf.ErrInvalidPassword) {
			return errors.New("it needs a password")
		}
		if err == nil {
			f.readPages(file.Trailer().Key("Root").Key("Pages"), pdf.Value{}, 0)
		}
		return err
	})
	err = cmp.Or(err, f.damage)
	if err == nil && f.chunks == nil {
		err = errors.New("it holds no text; a scan needs OCR first")
	}
	return f.chunks, err
}

// catchPanic makes an error of a panic, which is how the library reports most damage.
func catchPanic(what string, read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: %s", what, text.Line(fmt.Sprint(cause), 100))
		}
	}()
	return read()
}

// countPart counts a page, a group of pages or a use of a form. Past the limits
// it panics, as the library does, for catchPanic to report.
func (f *pdfFile) countPart(depth int) {
	f.parts++
	if f.parts > maxPDFParts || depth > maxPDFDepth {
		panic(fmt.Sprintf("it has more than %d parts or %d levels", maxPDFParts, maxPDFDepth))
	}
}

func (f *pdfFile) readPages(node, inherited pdf.Value, depth int) {
	f.countPart(depth)
	resources := resourcesOf(node, inherited)
	if kids := node.Key("Kids"); !kids.IsNull() {
		for i := range kids.Len() {
			f.readPages(kids.Index(i), resources, depth+1)
		}
		return
	}
	f.pages++
	page := &pdfPage{file: f, graphics: graphics{transform: identity}}
	f.damage = cmp.Or(f.damage, catchPanic(fmt.Sprintf("page %d is damaged", f.pages), func() error {
		page.draw(node.Key("Contents"), resources, 0)
		return nil
	}))
	f.chunks = append(f.chunks, split(text.Clean(page.out.String()), Chunk{Page: f.pages}, nil)...)
}

func resourcesOf(node, inherited pdf.Value) pdf.Value {
	if own := node.Key("Resources"); !own.IsNull() {
		return own
	}
	return inherited
}

// A font knows what each code of a string means, and how far it moves the pen.
type font struct {
	encoding  pdf.TextEncoding
	codeBytes int
	widths    map[int]float64 // in thousandths of the font's size
	fallback  float64
	letters   map[string]string // by code, as they are met
}

func (f *pdfFile) font(dict pdf.Value) *font {
	key := dict.String()
	if known := f.fonts[key]; known != nil {
		return known
	}
	loaded := &font{
		encoding: (&pdf.Font{V: dict}).Encoder(), codeBytes: 1,
		widths: map[int]float64{}, fallback: 500, letters: map[string]string{},
	}
	loaded.setWidths(dict.Key("FirstChar"), dict.Key("Widths"))
	if dict.Key("Subtype").Name() == "Type0" {
		inner := dict.Key("DescendantFonts").Index(0)
		loaded.codeBytes = 2
		loaded.fallback = cmp.Or(inner.Key("DW").Float64(), 1000)
		// The entries are "first [widths]" and "first last width".
		w := inner.Key("W")
		for i := 0; i+1 < w.Len(); i += 2 {
			first := w.Index(i)
			second := w.Index(i + 1)
			loaded.setWidths(first, second)
			if second.Kind() != pdf.Array {
				for code := max(first.Int64(), 0); code <= min(second.Int64(), 0xffff); code++ {
					loaded.widths[int(code)] = w.Index(i + 2).Float64()
				}
				i++
			}
		}
	}
	if scale := dict.Key("FontMatrix").Index(0).Float64(); scale != 0 { // a Type 3 font has units of its own
		for code := range loaded.widths {
			loaded.widths[code] *= 1000 * scale
		}
	}
	f.fonts[key] = loaded
	return loaded
}

func (f *font) setWidths(first, widths pdf.Value) {
	for i := range widths.Len() {
		f.widths[int(first.Int64())+i] = widths.Index(i).Float64()
	}
}

func (f *font) glyph(code string) (letters string, width float64) {
	letters, known := f.letters[code]
	if !known {
		letters = f.encoding.Decode(code)
		f.letters[code] = letters
	}
	number := 0
	for _, b := range []byte(code) {
		number = number<<8 | int(b)
	}
	width, known = f.widths[number]
	if !known {
		width = f.fallback
	}
	return letters, width / 1000
}
