package document

import (
	"archive/zip"
	"bytes"
	"fmt"
	"html"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/testkit/paper"
)

func mustText(t *testing.T, name string, data []byte) string {
	t.Helper()
	content, err := Text(t.Context(), name, data)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWordReadsAsItsAuthorSeesIt(t *testing.T) {
	p := paper.Paragraph
	item := func(list, level int, text string) string {
		return fmt.Sprintf(`<p><pPr><numPr><ilvl val="%d"/><numId val="%d"/></numPr></pPr><r><t>%s</t></r></p>`, level, list, text)
	}
	related := []paper.Part{
		{Kind: "footnotes", Name: "notes", XML: `<footnotes><footnote id="7">` + p("Net of tax.") + `</footnote></footnotes>`},
		{Kind: "comments", Name: "comments", XML: `<comments><comment id="7">` + p("Sure?") + `</comment></comments>`},
		{Kind: "numbering", Name: "lists", XML: `<numbering><abstractNum abstractNumId="0">
			<lvl ilvl="0"><start val="3"/><numFmt val="decimal"/><lvlText val="%1."/></lvl>
			<lvl ilvl="1"><numFmt val="lowerRoman"/><lvlText val="%1(%2)"/></lvl></abstractNum>
			<num numId="1"><abstractNumId val="0"/></num>
			<num numId="2"><abstractNumId val="0"/><lvlOverride ilvl="0"><startOverride val="1"/></lvlOverride></num></numbering>`},
	}
	raised := func(text string) string { return `<r><rPr><vertAlign val="superscript"/></rPr><t>` + text + `</t></r>` }
	box := "<txbxContent>" + p("Boxed") + "</txbxContent>"
	tests := map[string]struct{ body, want string }{
		"tracked changes": {`<p><r><t>Pay </t></r><del><r><delText>ten</delText></r></del><ins><r><t>twelve</t></r></ins>` +
			`<moveFrom><r><t> now</t></r></moveFrom></p>`, "Pay twelve"},
		"fields and hidden text": {`<p><r><instrText>REF x</instrText></r><r><rPr><vanish/></rPr><t>no</t></r><r><t>a</t><tab/><t>b</t></r></p>`, "a\tb"},
		"notes":                  {`<p><r><t>Ten</t><footnoteReference id="7"/><commentReference id="7"/></r></p>`, "Ten[^1]\n\n[^1]: Net of tax.\n\n[Comment: Sure?]"},
		"a text box, once": {`<p><r><t>Body</t><AlternateContent><Choice>` + box + `</Choice><Fallback>` + box + `</Fallback></AlternateContent></r></p>`,
			"Body\n\nBoxed"},
		"a table": {`<tbl><tr><tc><tcPr><gridSpan val="2"/></tcPr>` + p("Fish") + `</tc><tc>` + p("Fee") + `</tc></tr>` +
			`<tr><trPr><del/></trPr><tc>` + p("Gone") + `</tc></tr><tr><tc>` + p("Cod") + p("fresh") + `</tc><tc/><tc>` + p("3") + `</tc></tr></tbl>`,
			"Fish |  | Fee\nCod fresh |  | 3"},
		"symbols and powers": {`<p><r><t>5 </t><sym font="Symbol" char="F06D"/><t>g in 10</t></r>` + raised("-") + raised("3") +
			`<r><t> l on the 1</t></r>` + raised("st") + `<r><sym font="Wingdings" char="F0FE"/><sym font="Own" char="F041"/></r></p>`,
			"5 μg in 10⁻³ l on the 1st☑\uFFFD"},
		"an equation": {`<p><oMath><f><num><r><t>1</t></r></num><den><sSup><e><d><e><r><t>x+1</t></r></e></d></e><sup><r><t>2</t></r></sup></sSup></den></f>` +
			`<rad><deg/><e><r><t>y</t></r></e></rad></oMath></p>`, "(1)/((x+1)^(2))√(y)"},
		"check boxes": {`<p><r><fldChar><ffData><checkBox><default val="0"/><checked/></checkBox></ffData></fldChar><t>Yes </t></r>` +
			`<r><fldChar><ffData><checkBox><default val="0"/></checkBox></ffData></fldChar><t>No</t></r></p>`, "☒Yes ☐No"},
		"numbered clauses": {item(1, 0, "A") + item(1, 1, "B") + item(1, 1, "C") + item(1, 0, "D") + item(1, 1, "E") + item(2, 0, "F"),
			"3. A\n\n3(i) B\n\n3(ii) C\n\n4. D\n\n4(i) E\n\n1. F"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { equal(t, mustText(t, "", paper.Word(test.body, related...)), test.want) })
	}
}

func TestWordIsCitedByItsHeadings(t *testing.T) {
	styled := func(style, text string) string {
		return `<p><pPr><pStyle val="` + style + `"/></pPr><r><t>` + text + `</t></r></p>`
	}
	file := paper.Word(styled("berschrift1", "Leave")+styled("Own", "Sick days")+paper.Paragraph("Ten."),
		paper.Part{Kind: "footer", Name: "footer", XML: "<ftr>" + paper.Paragraph("Draft") + "</ftr>"},
		paper.Part{Kind: "styles", Name: "styles", XML: `<styles><style styleId="berschrift1"><name val="heading 1"/></style>
			<style styleId="Own"><basedOn val="Base"/></style>
			<style styleId="Base"><basedOn val="Own"/><pPr><outlineLvl val="1"/></pPr></style></styles>`})
	equal(t, mustRead(t, "a.docx", string(file)), []Chunk{
		{Heading: "Leave > Sick days", Place: "Leave > Sick days", Text: "## Sick days\n\nTen."},
		{Heading: "Headers and footers", Place: "Headers and footers", Text: "# Headers and footers\n\nDraft"},
	})
}

func TestSlidesComeInTheirOrderWithNotesAndCharts(t *testing.T) {
	shape := func(kind, text string) string {
		return `<sp><nvSpPr><nvPr><ph type="` + kind + `"/></nvPr></nvSpPr><txBody>` + paper.Paragraph(text) + `</txBody></sp>`
	}
	notes := paper.Part{Kind: "notesSlide", Name: "notes", XML: "<notes>" + shape("body", "Smile.") + shape("sldNum", "1") + "</notes>"}
	chart := paper.Part{Kind: "chart", Name: "sales", XML: `<chartSpace><ser><tx><v>Cod</v></tx>
		<cat><pt idx="0"><v>May</v></pt><pt idx="1"><v>June</v></pt></cat><val><pt idx="1"><v>4.0999999999999996</v></pt></val></ser></chartSpace>`}
	file := paper.Office(paper.Part{
		Name: "ppt/presentation",
		XML:  `<presentation><sldIdLst><sldId id="9" r:id="slide2"/><sldId id="8" r:id="slide1"/></sldIdLst><section><sldId id="9"/></section></presentation>`,
		Related: []paper.Part{
			{Kind: "slide", Name: "slide1", XML: `<sld><spTree><graphicFrame><chart r:id="sales"/></graphicFrame></spTree></sld>`, Related: []paper.Part{chart}},
			{Kind: "slide", Name: "slide2", XML: "<sld><spTree><grpSp>" + shape("", "Hello") + "</grpSp>" + shape("title", "Plan") + "</spTree></sld>",
				Related: []paper.Part{notes}},
		},
	})
	equal(t, mustRead(t, "a.pptx", string(file)), []Chunk{
		{Place: "slide 1", Heading: "Plan", Text: "Plan\n\nHello\n\nSpeaker notes: Smile."},
		{Place: "slide 2", Text: "Cod: June 4.1"},
	})
}

func TestASparseSheetHasOnlyItsCells(t *testing.T) {
	file := paper.Sheet(`<row r="2"><c r="A2" t="s"><v>0</v></c><c t="s"><v>1</v></c><c t="inlineStr"><is><t>Sold</t></is></c></row>
		<row><c t="str"><f>A9</f><v>Cod</v></c><c r="C3" t="b"><v>1</v></c></row>
		<row r="4"><c t="e"><v>#DIV/0!</v></c><c><f>1+1</f><v>2</v></c><c><f>SUM(B1:B3)</f></c></row>
		<row r="1048576"><c r="A1048576"><v>1</v></c><c r="XFD1048576"><v>7</v></c></row>`,
		paper.Part{Kind: "sharedStrings", Name: "strings", XML: `<sst><si><r><t>It</t></r><r><t>em</t></r><rPh><t>no</t></rPh></si><si><t>Fee_x000D_</t></si></sst>`})
	equal(t, mustText(t, "a.xlsx", file),
		"[Sheet Stock]\n\nA2: Item | Fee | Sold\nA3: Cod | | TRUE\nA4: #DIV/0! | 2 | =SUM(B1:B3)\nA1048576: 1 | XFD1048576: 7")
	equal(t, mustRead(t, "a.xlsx", string(file))[1], Chunk{Heading: "Stock", Place: "sheet Stock, A3:C3", Text: "Item: Cod\nSold: TRUE"})
}

// formatted returns a workbook with one number in a format.
func formatted(code, value string, from1904 bool) []byte {
	return paper.Office(paper.Part{
		Name: "xl/workbook",
		XML:  fmt.Sprintf(`<workbook><workbookPr date1904="%t"/><sheet name="S" r:id="one"/></workbook>`, from1904),
		Related: []paper.Part{
			{Kind: "worksheet", Name: "one", XML: `<worksheet><row><c s="1"><v>` + value + `</v></c></row></worksheet>`},
			{Kind: "styles", Name: "styles", XML: `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="` + html.EscapeString(code) +
				`"/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></styleSheet>`},
		},
	})
}

func TestNumbersKeepTheMeaningOfTheirFormat(t *testing.T) {
	for _, test := range [][3]string{
		{"General", "0.30000000000000004", "0.3"},
		{"General", "4006381333931", "4006381333931"},
		{"dd/mm/yy", "45352", "2024-03-01"},
		{`[$-409]mmmm\ d\,\ yyyy;@`, "45352.75", "2024-03-01"},
		{"m/d/yy h:mm AM/PM", "45352.75", "2024-03-01 18:00"},
		{"h:mm:ss", "0.500011574", "12:00:01"},
		{"mm:ss.00", "0.000965856", "00:01:23.45"},
		{"dd.mm.yyyy hh:mm", "45352.75", "2024-03-01 18:00"},
		{"[h]:mm", "1.5", "36:00:00"},
		{"0.0%", "0.155", "15.5%"},
		{"+0.0%;-0.0%", "-0.155", "-15.5%"},
		{"+0.0%;-0.0%", "0.155", "+15.5%"},
		{`0 "credit";0 "debit"`, "-5", "-5"},
		{`_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)`, "-12", "-$12.00"},
		{`#,##0.00\ [$€-407];[Red]\-#,##0.00\ [$€-407]`, "-3.5", "-3.50 €"},
		{"00000", "1234", "01234"},
		{"#,##0.00", "1234.565", "1234.57"},
		{`#,##0.00\ [$€-407]`, "-3.5", "-3.50 €"},
		{`"$"#,##0.00_);[Red]\("$"#,##0.00\)`, "-3.5", "-$3.50"},
		{`_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)`, "1200", "$1200.00"},
		{`0.0 "days"`, "2", "2.0 days"},
		{`#,##0.0,,"M"`, "2500000", "2500000"},
		{`0,"k"`, "2500", "2500"},
		{"000-0000", "551234", "0551234"},
		{"0.00E+00", "12345", "12345"},
		{"# ?/?", "1.5", "1.5"},
		{"@", "12", "12"},
	} {
		if got := mustText(t, "", formatted(test[0], test[1], false)); got != "[Sheet S]\n\nA1: "+test[2] {
			t.Errorf("%s as %s is %q, want %q", test[1], test[0], got, test[2])
		}
	}
	equal(t, mustText(t, "", formatted("d-mmm", "43890", true)), "[Sheet S]\n\nA1: 2024-03-01")
}

func TestAnOfficeFileThatCannotBeReadSaysWhy(t *testing.T) {
	var vast bytes.Buffer
	archive := zip.NewWriter(&vast)
	if _, err := archive.CreateRaw(&zip.FileHeader{Name: "word/document.xml", UncompressedSize64: 1 << 40}); err != nil {
		t.Fatal(err)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	repeated := paper.Sheet(strings.Repeat(`<row><c t="s"><v>0</v></c></row>`, 3000),
		paper.Part{Kind: "sharedStrings", Name: "strings", XML: "<sst><si><t>" + strings.Repeat("a", 30_000) + "</t></si></sst>"})
	const container = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
	whole := paper.Word(paper.Paragraph("a"))
	for want, file := range map[string][]byte{
		"expands to more than the limit of 256 MiB":   vast.Bytes(),
		"text is larger than the limit of 64 MiB":     repeated,
		"tag or a run of text of more than the limit": paper.Word(`<p a="` + strings.Repeat("a", 9<<20) + `"/>`),
		"more than 200 levels":                        paper.Word(strings.Repeat("<p>", 300)),
		"damaged (word/document.xml: XML syntax":      paper.Word("<p>"),
		"damaged or cut short":                        whole[:len(whole)/2],
		`the string "4", which is missing`:            paper.Sheet(`<row><c t="s"><v>4</v></c></row>`),
		"holds no text":                               paper.Word("<p/>"),
		"old Office format":                           []byte(container),
		"needs a password":                            []byte(container + strings.Join(strings.Split("EncryptedPackage ", ""), "\x00")),
	} {
		if read, err := Read(t.Context(), "a.docx", file, nil); err == nil || !strings.Contains(err.Error(), want) || read.Chunks != nil {
			t.Errorf("%d chunks and the error %v, want %q", len(read.Chunks), err, want)
		}
	}
}

func TestANotebookIsItsCellsAndTheirTextOutputs(t *testing.T) {
	const notebook = `{"nbformat": 4, "cells": [
		{"cell_type": "markdown", "source": ["# Otters\n", "![map](data:image/png;base64,iVBORw0K)"]},
		{"cell_type": "code", "source": []},
		{"cell_type": "code", "source": "plot()", "outputs": [
			{"output_type": "stream", "text": ["\u001b[31m3 rows\n"]},
			{"output_type": "display_data", "data": {"image/png": "iVBORw0K"}},
			{"output_type": "display_data", "data": {"text/plain": "<HTML object>", "text/html": "<b>Crabs</b>"}},
			{"output_type": "error", "ename": "KeyError", "evalue": "'x'", "traceback": ["long"]}]}]}`
	equal(t, mustRead(t, "a.ipynb", "\ufeff"+notebook), []Chunk{
		{Place: "cell 1", Heading: "Otters", Text: "# Otters\n![map](data:image/png)"},
		{Place: "cell 3", Heading: "Otters", Text: "plot()\n\nOutput:\n3 rows\n\nOutput:\nCrabs\n\nOutput:\nKeyError: 'x'"},
	})
	if _, err := Read(t.Context(), "a.ipynb", []byte(notebook[:200]), nil); err == nil {
		t.Error("half of a notebook was read without an error")
	}
}

func TestALongOutputIsNotCutInsideASecret(t *testing.T) {
	const secret = "otter-pass-1234"
	for _, separator := range []string{" ", `\n`} {
		output := strings.Repeat(secret+separator, 1000) + "end"
		shown := mustText(t, "a.ipynb", []byte(`{"cells": [{"outputs": [{"text": "`+output+`"}]}]}`))
		rest := strings.Join(strings.Fields(strings.ReplaceAll(shown, secret, "")), " ")
		_, after, _ := strings.Cut(rest, "characters]")
		if !strings.Contains(rest, "Output: [cut: kept 99") || after != " end" {
			t.Errorf("besides whole secrets it has %q", rest)
		}
	}
}
