// Package paper writes small PDF and Office files for tests.
package paper

import (
	"archive/zip"
	"bytes"
	"fmt"
	"path"
	"strings"
)

// PDF returns a file with a page for each line of ASCII text. An empty one has no text.
func PDF(pages ...string) []byte {
	contents := make([]string, len(pages))
	for i, page := range pages {
		if page != "" {
			contents[i] = "BT /F 12 Tf 50 700 Td (" + page + ") Tj ET"
		}
	}
	return DrawnPDF("/Subtype/Type1/BaseFont/Helvetica", "", contents...)
}

// DrawnPDF returns a file with a page for each content stream. The font has the name F,
// and may refer to the extra object as "3 0 R".
func DrawnPDF(font, extra string, contents ...string) []byte {
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", extra}
	kids := ""
	for _, content := range contents {
		page := len(objects) + 1
		kids += fmt.Sprintf("%d 0 R ", page)
		objects = append(objects,
			fmt.Sprintf("<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<</F<</Type/Font%s>>>>>>/Contents %d 0 R>>", font, page+1),
			Stream(content))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", len(contents), kids)

	file := []byte("%PDF-1.7\n")
	table := "0000000000 65535 f \n"
	for i, object := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", len(file))
		file = fmt.Appendf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	size := len(objects) + 1
	return fmt.Appendf(file, "xref\n0 %d\n%strailer <</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", size, table, size, len(file))
}

// Stream returns a stream object of a PDF.
func Stream(content string) string {
	return fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(content), content)
}

const relationships = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

// A Part is one XML file of an Office file. The part that refers to it does so by its name.
type Part struct {
	Kind, Name, XML string
	Related         []Part
}

// Office returns a file with a main part, whose name includes the folder of all parts.
func Office(main Part) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	write := func(name, content string) {
		w, _ := archive.Create(name) // a buffer takes anything
		_, _ = w.Write([]byte(content))
	}
	var add func(folder, owner string, parts []Part)
	add = func(folder, owner string, parts []Part) {
		var listing strings.Builder
		for _, part := range parts {
			fmt.Fprintf(&listing, `<Relationship Id=%q Type="%s/%s" Target="%s.xml"/>`, part.Name, relationships, part.Kind, part.Name)
			write(folder+part.Name+".xml", strings.Replace(part.XML, ">", ` xmlns:r="`+relationships+`">`, 1))
			inner, name := path.Split(folder + part.Name + ".xml")
			add(inner, name, part.Related)
		}
		write(folder+"_rels/"+owner+".rels", "<Relationships>"+listing.String()+"</Relationships>")
	}
	main.Kind = "officeDocument"
	add("", "", []Part{main})
	_ = archive.Close()
	return file.Bytes()
}

// Word returns a Word file with the given XML as its body.
func Word(body string, related ...Part) []byte {
	return Office(Part{Name: "word/document", XML: "<document><body>" + body + "</body></document>", Related: related})
}

// Paragraph returns the XML of a paragraph, for Word or PowerPoint.
func Paragraph(text string) string { return "<p><r><t>" + text + "</t></r></p>" }

// Sheet returns an Excel file with the given XML as the rows of its one sheet, "Stock".
func Sheet(rows string, related ...Part) []byte {
	sheet := Part{Kind: "worksheet", Name: "one", XML: "<worksheet><sheetData>" + rows + "</sheetData></worksheet>"}
	return Office(Part{
		Name: "xl/workbook", XML: `<workbook><sheets><sheet name="Stock" r:id="one"/></sheets></workbook>`, Related: append(related, sheet),
	})
}
