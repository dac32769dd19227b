package document

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/compose/compose/internal/testkit/paper"
)

// The text is repeated, since the fuzzer seldom makes one that is longer than a chunk.
func FuzzChunksLoseNothingAndStandWhereTheySay(f *testing.F) {
	f.Add("One. Two\n\n東京。", uint8(200))
	f.Add("  ééééééééééé", uint8(255))
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	f.Fuzz(func(t *testing.T, piece string, copies uint8) {
		content := strings.Repeat(string([]rune(piece)), int(copies))
		lines := strings.Split(content, "\n")
		var all strings.Builder
		for _, chunk := range split(content, Chunk{}, countFrom(1)) {
			all.WriteString(chunk.Text)
			place := strings.Join(lines[chunk.Lines[0]-1:chunk.Lines[1]], "\n")
			if len(chunk.Text) > maxChunkBytes || !utf8.ValidString(chunk.Text) || !strings.Contains(place, chunk.Text) {
				t.Fatalf("bad chunk at lines %v: %q", chunk.Lines, chunk.Text)
			}
		}
		if squeeze(all.String()) != squeeze(content) {
			t.Error("text was lost")
		}
	})
}

// officeFile returns a Word, Excel or PowerPoint file that starts with the word "First".
// One XML stands for all the parts that the body may refer to.
func officeFile(kind uint8, body, shared string) []byte {
	related := func(kinds ...string) (parts []paper.Part) {
		for _, kind := range kinds {
			parts = append(parts, paper.Part{Kind: kind, Name: kind, XML: "<all>" + shared + "</all>"})
		}
		return parts
	}
	switch kind % 3 {
	case 0:
		return paper.Word(paper.Paragraph("First")+body, related("styles", "numbering", "footnotes")...)
	case 1:
		return paper.Sheet(`<row><c t="str"><v>First</v></c></row>`+body, related("styles", "sharedStrings")...)
	}
	slide := "<sld><spTree><sp><txBody>" + paper.Paragraph("First") + "</txBody></sp>" + body + "</spTree></sld>"
	return paper.Office(paper.Part{
		Name: "ppt/presentation", XML: `<presentation><sldIdLst><sldId r:id="one"/></sldIdLst></presentation>`,
		Related: []paper.Part{{Kind: "slide", Name: "one", XML: slide, Related: related("chart", "notesSlide")}},
	})
}

func FuzzAnOfficeFileKeepsItsTextOrIsRefused(f *testing.F) {
	f.Add(uint8(0), `<p><pPr><pStyle val="H"/><numPr><ilvl val="1"/><numId val="1"/></numPr></pPr><r><t>a</t><footnoteReference id="7"/></r></p>`,
		`<style styleId="H"><name val="heading 9"/><basedOn val="H"/></style><footnote id="7">`+paper.Paragraph("b")+`</footnote>
		<abstractNum abstractNumId="0"><lvl ilvl="1"><start val="3"/><numFmt val="lowerRoman"/><lvlText val="%1(%2)"/></lvl></abstractNum>
		<num numId="1"><abstractNumId val="0"/></num>`)
	f.Add(uint8(0), `<tbl><tr><tc><tcPr><gridSpan val="2"/></tcPr><p><sym font="Symbol" char="F06D"/><oMath><f><num><t>1</t></num></f></oMath></p></tc></tr></tbl>`, "")
	f.Add(uint8(1), `<row r="3"><c r="B3" t="s"><v>0</v></c><c s="0"><v>45000.5</v></c><c s="1"><v>-1</v></c></row>`,
		`<si><t>a_x000A_</t></si><numFmts><numFmt numFmtId="164" formatCode="[h]:mm:ss.0"/></numFmts><cellXfs><xf numFmtId="164"/><xf numFmtId="10"/></cellXfs>`)
	f.Add(uint8(2), `<grpSp><graphicFrame><chart r:id="chart"/></graphicFrame></grpSp>`,
		`<ser><tx><v>Cod</v></tx><cat><pt idx="1"><v>June</v></pt></cat><val><pt idx="1"><v>4.1</v></pt></val></ser>`)
	f.Fuzz(func(t *testing.T, kind uint8, body, shared string) {
		file := officeFile(kind, body, shared)
		whole, err := Text(t.Context(), "", file)
		if err != nil {
			return
		}
		if !strings.Contains(whole, "First") || !utf8.ValidString(whole) || strings.Contains(whole, "\x00") || len(whole) > 100*len(file) {
			t.Errorf("the file reads as %.2000q", whole)
		}
		read, err := Read(t.Context(), "", file, nil)
		if err != nil || len(read.Chunks) == 0 {
			t.Errorf("a file that has a text has no chunks: %v", err)
		}
	})
}
