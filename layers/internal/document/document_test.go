package document

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/compose/compose/internal/testkit/paper"
)

func mustRead(t *testing.T, name, content string) []Chunk {
	t.Helper()
	read, err := Read(t.Context(), name, []byte(content), nil)
	if err != nil {
		t.Fatal(err)
	}
	return read.Chunks
}

func TestChunksKnowTheirHeadingsAndLines(t *testing.T) {
	tests := []struct {
		name, content string
		want          []Chunk
	}{
		{"guide.md", "# Guide\n\n## Install\n\n```sh\n# not a heading\n```\n\nUse\n---\nRun it.\n\n# Other\n", []Chunk{
			{Heading: "Guide > Install", Lines: [2]int{3, 7}, Text: "## Install\n\n```sh\n# not a heading\n```"},
			{Heading: "Guide > Use", Lines: [2]int{9, 11}, Text: "Use\n---\nRun it."},
			{Heading: "Other", Lines: [2]int{13, 13}, Text: "# Other"},
		}},
		{"front.MD", "---\ntitle: \"Leave\"\n---\n## Sick days\nTen.\n", []Chunk{
			{Heading: "Leave", Lines: [2]int{1, 3}, Text: "---\ntitle: \"Leave\"\n---"},
			{Heading: "Leave > Sick days", Lines: [2]int{4, 5}, Text: "## Sick days\nTen."},
		}},
		{"main.py", "\n\n    # indented\nx = 1\n\n", []Chunk{{Lines: [2]int{3, 4}, Text: "    # indented\nx = 1"}}},
		{"empty.txt", " \n", nil},
		{"page.html", `<title>Shop</title><style>p {}</style>
<nav><nav>Home</nav> About</nav>
<h1>Re<b>turns</b></h1>
<script>let a = "<p>no</p>"
</script><p>Fish &amp; chips,
  <i>hot</i> only.<br/>Thanks</p><!-- hidden -->
<h2>Fees</h2><table><tr><th>Item<th>Fee<tr><td>Cod</td> <td>3</td></table>
<pre>a
  b</pre>`, []Chunk{
			{Heading: "Shop > Returns", Lines: [2]int{3, 6}, Text: "Returns\n\nFish & chips,\nhot only.\nThanks"},
			{Heading: "Shop > Returns > Fees", Lines: [2]int{7, 9}, Text: "Fees\n\nItem | Fee\nCod | 3\n\na\n  b"},
		}},
		{"prices.csv", "Price list;;\n;;\nitem;price;note\nCod;3,50;\"fresh\ndaily\"\n\nEel;4,00;\n", []Chunk{
			{Lines: [2]int{1, 1}, Text: "Price list"},
			{Lines: [2]int{4, 5}, Text: "item: Cod\nprice: 3,50\nnote: fresh\ndaily"},
			{Lines: [2]int{7, 7}, Text: "item: Eel\nprice: 4,00"},
		}},
		{"spans.csv", "What,Cost,\nitem,net,tax\nCod,3,1\n", []Chunk{
			{Lines: [2]int{1, 1}, Text: "What\nCost"},
			{Lines: [2]int{3, 3}, Text: "item: Cod\nnet: 3\ntax: 1"},
		}},
		{"excel.csv", "sep=;\na;b\n1;2\n", []Chunk{{Lines: [2]int{3, 3}, Text: "a: 1\nb: 2"}}},
		{"tabs.tsv", "a\tb\n\t5\" nail\n", []Chunk{{Lines: [2]int{2, 2}, Text: "b: 5\" nail"}}},
		{"docs.jsonl", `{"id": 12345678901234567890, "text": "One"}` + "\n\n" + `{"id": "b", "title": "T", "text": "Two\nlines"}`, []Chunk{
			{Record: "12345678901234567890", Lines: [2]int{1, 1}, Text: "One"},
			{Record: "b", Heading: "T", Lines: [2]int{3, 3}, Text: "Two\nlines"},
		}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, mustRead(t, test.name, test.content)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFilesReadAlikeHoweverTheyAreSaved(t *testing.T) {
	for name, clean := range map[string]string{
		"a.md": "# Café\n\n“Crème” costs €3.\n", "a.txt": "Café\n\n€3\n", "a.html": "<h1>Café</h1>\n<p>€3</p>\n",
		"a.csv": "café,price\ncrème,€3\n", "a.jsonl": `{"id": "é", "text": "€3"}` + "\n",
	} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		windows, _ := charmap.Windows1252.NewEncoder().String(clean)
		for form, content := range map[string]string{
			"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16, "Windows-1252": windows,
		} {
			if diff := cmp.Diff(mustRead(t, name, clean), mustRead(t, name, content)); diff != "" {
				t.Errorf("%s as %s: %s", name, form, diff)
			}
		}
	}
}

func TestWhatCannotBeReadIsNamedAndTheRestKept(t *testing.T) {
	tests := []struct {
		name, content, want string
		chunks              int
	}{
		{"a.jsonl", "{\"text\": \"ok\"}\n{\"text\": \"cut\n{\"body\": 1}\n", `line 2 is not a JSON object with a "text" string (2 such in all)`, 1},
		{"a.txt", "\x7fELF\x00\x01\x02", "not text", 0},
		{"a.docx", "PK", "it is not a .docx file", 0},
		{"a.odt", "PK", ".odt format is not supported", 0},
		{"a.pdf", "hello", "not a PDF", 0},
	}
	for _, test := range tests {
		read, err := Read(t.Context(), test.name, []byte(test.content), nil)
		chunks := read.Chunks
		if err == nil || !strings.Contains(err.Error(), test.want) || len(chunks) != test.chunks {
			t.Errorf("%s: %d chunks, error %v; want %d, %q", test.name, len(chunks), err, test.chunks, test.want)
		}
	}
}

func TestLongTextIsCutBetweenParagraphs(t *testing.T) {
	paragraph := strings.Repeat("A line of the paragraph.\n", 24) + "The end."
	for _, chunk := range mustRead(t, "a.txt", strings.Repeat(paragraph+"\n\n", 9)) {
		if chunk.Lines[0]%26 != 1 || !strings.HasSuffix(chunk.Text, "The end.") {
			t.Errorf("lines %v are not whole paragraphs", chunk.Lines)
		}
	}
}

func TestChunksAreBoundedLoseNothingAndStandWhereTheySay(t *testing.T) {
	pieces := []string{"word", " ", "\n", "\n\n", ". ", "東京", "。", "\n```\n", strings.Repeat("é", 900), strings.Repeat("\n", 40)}
	random := rand.New(rand.NewPCG(1, 2))
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	for round := range 200 {
		var content strings.Builder
		for i := range random.IntN(400) {
			content.WriteString(pieces[random.IntN(len(pieces))])
			if random.IntN(60) == 0 {
				fmt.Fprintf(&content, "\n## Part %d\n", i)
			}
		}
		lines := strings.Split(content.String(), "\n")
		var all strings.Builder
		for _, chunk := range mustRead(t, []string{"a.md", "a.txt"}[round%2], content.String()) {
			all.WriteString(chunk.Text)
			place := strings.Join(lines[chunk.Lines[0]-1:chunk.Lines[1]], "\n")
			if len(chunk.Text) > maxChunkBytes || !utf8.ValidString(chunk.Text) || !strings.Contains(place, chunk.Text) ||
				strings.Count(place, "\n") != strings.Count(chunk.Text, "\n") {
				t.Fatalf("round %d: bad chunk at lines %v: %q", round, chunk.Lines, chunk.Text)
			}
		}
		if squeeze(all.String()) != squeeze(content.String()) {
			t.Fatalf("round %d: text was lost", round)
		}
	}
}

// Both PDFs hold the same text: one was printed by Chromium, one set by groff,
// which writes no spaces between some words.
func TestPDFChunksKnowTheirPage(t *testing.T) {
	for _, name := range []string{"testdata/chromium.pdf", "testdata/groff.pdf"} {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		want := []Chunk{
			{Page: 1, Text: "Returns\nThe café refunds any order within thirty days."},
			{Page: 2, Text: "Shipping takes a week."},
		}
		if diff := cmp.Diff(want, mustRead(t, name, string(data))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if _, err := Read(t.Context(), name, data[:len(data)/2], nil); err == nil {
			t.Errorf("half of %s read without an error", name)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"---\na: b\n---\n# A\nb\n===\n", "<h1>a&#10;<pre>\n&#10;b</h2><td>", "a;b\n\"c\n", `{"text": "\u0000"}`, `{"cells": [{"source": "a"}]}`,
		`<p><pPr><outlineLvl val="0"/></pPr><t>a</t></p><tbl><tr><tc><p><t>b</t></p></tc></tr></tbl>`, `<row><c><v>1</v></c></row>`, `#,##0.0 "kg"`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for name, file := range map[string][]byte{
			"a.md": data, "a.html": data, "a.csv": data, "a.jsonl": data, "a.ipynb": data,
			"a.docx": paper.Word(string(data)), "a.xlsx": paper.Sheet(string(data)), "b.xlsx": formatted(string(data), "-1234.5", false),
		} {
			read, _ := Read(t.Context(), name, file, nil)
			for _, c := range read.Chunks {
				if c.Text == "" || len(c.Text) > maxChunkBytes || !utf8.ValidString(c.Text) || c.Lines[0] > c.Lines[1] {
					t.Errorf("%s: bad chunk %+v", name, c)
				}
			}
		}
	})
}
