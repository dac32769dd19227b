package document

import (
	"bytes"
	"strings"
	"sync"
	"testing"

	"github.com/compose/compose/internal/testkit/paper"
)

func TestUnusualPDFsAreReadSideBySide(t *testing.T) {
	const sentence = "Otters eat crabs"
	const drawn = "BT /F 12 Tf 50 700 Td (" + sentence + ") Tj ET"
	const helvetica = "/Subtype/Type1/BaseFont/Helvetica"
	const chinese = "/Subtype/Type0/BaseFont/STSong-Light/Encoding/GBK-EUC-H/DescendantFonts[<</Type/Font/Subtype/CIDFontType0" +
		"/BaseFont/STSong-Light/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]"
	noSpace := paper.Stream("begincmap 1 begincodespacerange <41> <7a> endcodespacerange 1 beginbfrange <41> <7a> <0041> endbfrange endcmap")
	tests := map[string]struct {
		file []byte
		want string
	}{
		"a line before the header":   {append([]byte("Job 12\n"), paper.PDF(sentence)...), sentence},
		"a space after the version":  {bytes.Replace(paper.PDF(sentence), []byte("1.7\n"), []byte("1.7 \n"), 1), sentence},
		"an inline image":            {paper.DrawnPDF(helvetica, "", "q BI /W 4 /H 1 /BPC 8 /CS /G ID ((((\nEI Q\n"+drawn), sentence},
		"no space in the code range": {paper.DrawnPDF("/Subtype/TrueType/BaseFont/Arial/ToUnicode 3 0 R", noSpace, drawn), sentence},
		"a Chinese encoding":         {paper.DrawnPDF(chinese, "", "BT /F 12 Tf 50 700 Td <cbaebaf8> Tj ET"), "水壶"},
		"a word over two lines":      {paper.DrawnPDF(helvetica, "", "BT /F 12 Tf 14 TL 50 700 Td (sea ot-) Tj (ters) ' ET"), "sea otters"},
	}
	var readers sync.WaitGroup
	for name, test := range tests {
		readers.Go(func() {
			got, err := Text(t.Context(), "a.pdf", test.file)
			if got != "[Page 1]\n\n"+test.want || err != nil {
				t.Errorf("%s: %q, %v", name, got, err)
			}
		})
	}
	readers.Wait()
}

func TestAPDFThatCannotBeReadSaysWhy(t *testing.T) {
	const unmapped = "/Subtype/Type0/BaseFont/X/Encoding/Identity-H/DescendantFonts[<</Type/Font/Subtype/CIDFontType2/BaseFont/X>>]"
	for want, file := range map[string][]byte{
		"it holds no text; a scan needs OCR":  paper.PDF(""),
		"it is a damaged PDF":                 []byte("%PDF-1.7\nnothing"),
		"page 2 is damaged":                   bytes.Replace(paper.PDF("a", "b"), []byte("6 0 R ]"), []byte("2 0 R ]"), 1),
		"there is no text on 2 of its 3 page": paper.PDF("Cover", "", ""),
		"the text of page 1 may be garbled":   paper.DrawnPDF(unmapped, "", "BT /F 12 Tf 50 700 Td <002400250026> Tj ET"),
	} {
		read, err := Read(t.Context(), "a.pdf", file, nil)
		got := read.Doubt
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
