package document

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
)

// maxOutputChars of one output are kept. A training log may have millions.
const maxOutputChars = 10_000

// noise matches the colours of a terminal, and files that are pasted in as base64.
var noise = lazy.Regexp(`\x1b\[[0-9;?]*[A-Za-z]|;base64,[A-Za-z0-9+/=]+`)

// readNotebook makes a part of each cell of a Jupyter notebook, with its outputs.
func readNotebook(data []byte) (parted, error) {
	content, err := text.DecodeAny(data)
	if err != nil {
		return parted{}, fmt.Errorf("it %w", err)
	}
	if !json.Valid([]byte(content)) {
		return parted{}, errors.New("it is a damaged notebook: its JSON is not valid")
	}
	cells := gjson.Get(content, "cells")
	if !cells.IsArray() {
		cells = gjson.Get(content, "worksheets.0.cells") // before version 4
	}
	if !cells.IsArray() {
		return parted{}, errors.New("it is not a notebook: it has no list of cells")
	}

	var file parted
	heading := ""
	for i, cell := range cells.Array() {
		kind := text.Line(cell.Get("cell_type").Str, 20)
		source := cmp.Or(cellText(cell.Get("source")), cellText(cell.Get("input")))
		if first, _, _ := strings.Cut(source, "\n"); kind == "markdown" && strings.HasPrefix(first, "#") {
			heading = text.Line(strings.TrimLeft(first, "# "), maxHeadingChars)
		}
		paragraphs := []string{source}
		for _, output := range cell.Get("outputs").Array() {
			if shown := outputText(output); shown != "" {
				paragraphs = append(paragraphs, "Output:\n"+cutOutput(shown))
			}
		}
		if whole := strings.Trim(strings.Join(paragraphs, "\n\n"), "\n"); whole != "" {
			where := Chunk{Place: fmt.Sprintf("cell %d", i+1), Heading: heading}
			file.parts = append(file.parts, part{label: fmt.Sprintf("[Cell %d, %s]", i+1, kind), content: whole, where: where})
		}
	}
	return file, nil
}

// cutOutput keeps the start and the end of a long output. Masking and guardrails come later,
// and would not know half of a secret. So it cuts between lines, or in a long line between words.
func cutOutput(output string) string {
	const longLine = 1000
	if utf8.RuneCountInString(output) <= maxOutputChars {
		return output
	}
	inWord := func(r rune) bool { return r > ' ' && r < utf8.RuneSelf && r != '"' }
	head := text.Head(output, maxOutputChars*2/3)
	if end := strings.LastIndexByte(head, '\n'); end >= 0 && len(head)-end < longLine {
		head = head[:end]
	} else {
		head = strings.TrimRightFunc(head, inWord)
	}
	tail := text.Tail(output, maxOutputChars/3)
	if start := strings.IndexByte(tail, '\n'); start >= 0 && start < longLine {
		tail = tail[start+1:]
	} else {
		tail = strings.TrimLeftFunc(tail, inWord)
	}
	return fmt.Sprintf("%s\n[cut: kept %d of %d characters]\n%s", head, utf8.RuneCountInString(head+tail), utf8.RuneCountInString(output), tail)
}

// outputText returns the form of an output that is best to read. A picture has none.
func outputText(output gjson.Result) string {
	if name := output.Get("ename"); name.Exists() {
		return cellText(name) + ": " + cellText(output.Get("evalue"))
	}
	plain := cmp.Or(cellText(output.Get("data.text/markdown")), cellText(output.Get("data.text/plain")), cellText(output.Get("text")))
	isStandIn := plain == "" || strings.HasPrefix(plain, "<") && strings.HasSuffix(plain, ">") // such as <IPython.core.display.HTML object>
	if page := cellText(output.Get("data.text/html")); isStandIn && page != "" {
		var paragraphs []string
		for _, chunk := range readHTML(page) {
			paragraphs = append(paragraphs, chunk.Text)
		}
		return strings.Join(paragraphs, "\n\n")
	}
	return plain
}

// cellText reads a string, which a notebook may give as a list of lines.
func cellText(value gjson.Result) string {
	var joined strings.Builder
	for _, line := range value.Array() {
		joined.WriteString(line.Str)
	}
	clean := text.Clean(joined.String())
	if strings.Contains(clean, "\x1b") || strings.Contains(clean, ";base64,") {
		clean = noise().ReplaceAllString(clean, "")
	}
	return strings.TrimRight(strings.ReplaceAll(clean, "\r\n", "\n"), " \n")
}
