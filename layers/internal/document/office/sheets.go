package office

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// maxColumns is Excel's limit, the column XFD.
const maxColumns = 16384

// A Sheet has only the rows and cells that hold something, so a sparse one is small.
type Sheet struct {
	Name string
	Rows []Row
}

// A Row has at least one cell.
type Row struct {
	Number int // from 1
	Cells  []Cell
}

// A Cell has a value in its number format. A formula's is the one that was last saved.
type Cell struct {
	Column int // from 0
	Text   string
}

// Address returns the name of a row's cell, such as "B7".
func (r Row) Address(cell Cell) string {
	letters := ""
	for n := cell.Column + 1; n > 0; n = (n - 1) / 26 {
		letters = string(rune('A'+(n-1)%26)) + letters
	}
	return letters + strconv.Itoa(r.Number)
}

// A workbook has what its sheets share.
type workbook struct {
	archive  *archive
	strings  []string
	formats  []numberFormat // by style
	from1904 bool           // its dates count from that year
}

func readSheets(a *archive, main string) []Sheet {
	related := a.relations(main)
	w := &workbook{archive: a, formats: readFormats(a, related.first("styles"))}
	a.each(related.first("sharedStrings"), func(n *node) { w.strings = append(w.strings, richText(n)) }, "si")
	var sheets []Sheet
	a.each(main, func(n *node) {
		if n.name == "workbookPr" {
			w.from1904 = w.from1904 || n.attr("date1904") == "1" || n.attr("date1904") == "true"
		} else if part := related.byID[n.relationID("id")]; part.kind == "worksheet" {
			sheets = append(sheets, Sheet{Name: n.attr("name"), Rows: w.readRows(part.target)})
		}
	}, "workbookPr", "sheet")
	return sheets
}

func (w *workbook) readRows(part string) []Row {
	var rows []Row
	number := 0
	w.archive.each(part, func(n *node) {
		number = n.intAttr("r", number+1)
		row := Row{Number: number}
		column := -1
		for _, cell := range n.find("c") {
			if w.archive.err != nil {
				return
			}
			column = columnOf(cell.attr("r"), column+1)
			if value := strings.TrimSpace(w.archive.count(w.value(cell))); value != "" {
				row.Cells = append(row.Cells, Cell{Column: column, Text: value})
			}
		}
		if row.Cells != nil {
			slices.SortStableFunc(row.Cells, func(a, b Cell) int { return cmp.Compare(a.Column, b.Column) })
			rows = append(rows, row)
		}
	}, "row")
	return rows
}

// columnOf returns the column of an address, or the fallback if it has none.
func columnOf(address string, fallback int) int {
	column := 0
	for _, letter := range strings.ToUpper(address) {
		if letter >= 'A' && letter <= 'Z' && column <= maxColumns {
			column = column*26 + int(letter-'A') + 1
		}
	}
	if column == 0 || column > maxColumns {
		return fallback
	}
	return column - 1
}

func (w *workbook) value(cell *node) string {
	saved := cell.at("v").content()
	kind := cell.attr("t")
	switch {
	case kind == "inlineStr":
		return richText(cell.at("is"))
	case kind == "str":
		return unescape(saved)
	case saved == "" && cell.at("f") != nil: // a program wrote it, and no spreadsheet has worked it out
		return "=" + cmp.Or(cell.at("f").content(), "(a formula with no saved value)")
	case saved == "", kind == "e":
		return saved
	case kind == "s":
		return w.sharedString(saved)
	case kind == "b" && (saved == "0" || saved == "false"):
		return "FALSE"
	case kind == "b":
		return "TRUE"
	case kind == "d":
		return strings.TrimSuffix(strings.Replace(saved, "T", " ", 1), " "+time.Time{}.Format(time.TimeOnly))
	}
	var format numberFormat
	if style := cell.intAttr("s", 0); style >= 0 && style < len(w.formats) {
		format = w.formats[style]
	}
	return format.show(saved, w.from1904)
}

func (w *workbook) sharedString(index string) string {
	i, err := strconv.Atoi(strings.TrimSpace(index))
	if err != nil || i < 0 || i >= len(w.strings) {
		w.archive.fail(fmt.Errorf("it is damaged (a cell refers to the string %.20q, which is missing)", index))
		return ""
	}
	return w.strings[i]
}

// richText joins the runs of a string, and leaves out their pronunciation.
func richText(n *node) string {
	var joined strings.Builder
	joined.WriteString(n.at("t").content())
	for _, run := range n.find("r") {
		joined.WriteString(cmp.Or(raisedNumber(run), run.at("t").content()))
	}
	return unescape(joined.String())
}

// unescape reads the form _x000D_, in which Excel writes what XML cannot hold.
func unescape(s string) string {
	const size = len("_x000D_")
	if !strings.Contains(s, "_x") {
		return s
	}
	escaped := utf16.Encode([]rune(s))
	var plain []uint16
	for len(escaped) > 0 {
		unit := escaped[0]
		taken := 1
		if unit == '_' && len(escaped) >= size && escaped[1] == 'x' && escaped[size-1] == '_' {
			if code, err := strconv.ParseUint(string(utf16.Decode(escaped[2:size-1])), 16, 16); err == nil {
				unit = uint16(code)
				taken = size
			}
		}
		if unit >= ' ' || unit == '\n' || unit == '\t' {
			plain = append(plain, unit)
		}
		escaped = escaped[taken:]
	}
	return string(utf16.Decode(plain))
}
