package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/aymanbagabas/go-udiff"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

// Each line of a text begins with one of these, so that none can pass for a line of the form.
const (
	keptMark    = "  │ "
	removedMark = "- │ "
	addedMark   = "+ │ "
)

var addition = lipgloss.NewStyle().Foreground(lipgloss.Green)

// laidOut returns arguments whole, and with nothing hidden. An edit is a diff, and a script
// or any other text of several lines is those lines. Other arguments are JSON.
func laidOut(args json.RawMessage) string {
	all := members(args)
	var blocks []string
	before, hasBefore := all["old_text"].(string)
	after, hasAfter := all["new_text"].(string)
	if hasBefore && hasAfter {
		blocks = append(blocks, "old_text (-) and new_text (+):\n"+diff(before, after))
		delete(all, "old_text")
		delete(all, "new_text")
	}
	var others []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		value, isText := all[name].(string)
		if isText && (name == "script" || strings.Contains(value, "\n")) {
			blocks = append(blocks, argumentName(name)+":\n"+marked(keptMark, value+"\n", false))
		} else {
			others = append(others, fmt.Sprintf("%s: %s\n", argumentName(name), jsonOf(all[name])))
		}
	}
	if len(blocks) == 0 {
		return asJSON(args)
	}
	return strings.TrimSuffix(strings.Join(append(others, blocks...), ""), "\n")
}

// asJSON returns arguments as JSON, on several lines if they are long.
func asJSON(args json.RawMessage) string {
	shown := Arguments(args)
	if len(shown) < 70 {
		return shown
	}
	return indented(shown)
}

func jsonOf(value any) string {
	encoded, _ := schema.Encode(value) // it was decoded from JSON
	return text.Exact(string(encoded))
}

// argumentName quotes a name that could pass for a line of the form, such as "Target".
func argumentName(name string) string {
	if text.IsVariable(name) && name == strings.ToLower(name) {
		return name
	}
	return jsonOf(name)
}

// diff returns every line of two texts, with those marked that only one of them has.
func diff(before, after string) string {
	onlySpacing := slices.Equal(strings.Fields(before), strings.Fields(after))
	// With this a last line is like any other, and a text that ends a line has an empty one after it.
	before += "\n"
	after += "\n"
	var out strings.Builder
	shown := 0
	for _, edit := range udiff.Lines(before, after) {
		out.WriteString(marked(keptMark, before[shown:edit.Start], false))
		out.WriteString(marked(removedMark, before[edit.Start:edit.End], onlySpacing))
		out.WriteString(marked(addedMark, edit.New, onlySpacing))
		shown = edit.End
	}
	out.WriteString(marked(keptMark, before[shown:], false))
	return out.String()
}

// marked puts a mark before each line. Hidden characters, and spaces at a line's end, become
// escapes. The tabs that indent a line stay, unless escapesTabs is set.
func marked(mark, lines string, escapesTabs bool) string {
	var out strings.Builder
	for line := range strings.Lines(lines) {
		line = strings.TrimSuffix(line, "\n")
		visible := strings.TrimRight(line, " ")
		trailing := strings.Repeat(`\u0020`, len(line)-len(visible))
		code := strings.TrimLeft(visible, "\t ")
		if escapesTabs || code == "" {
			code = visible
		}
		indent := visible[:len(visible)-len(code)]
		out.WriteString(mark + indent + text.Exact(code) + trailing + "\n")
	}
	return out.String()
}

// showCall writes what [laidOut] or [details] has returned, with a diff in colour.
func showCall(w io.Writer, shown string) {
	for line := range strings.SplitSeq(shown, "\n") {
		switch {
		case strings.HasPrefix(line, removedMark):
			Line(w, Failure, "%s", line)
		case strings.HasPrefix(line, addedMark):
			Line(w, addition, "%s", line)
		default:
			Line(w, Plain, "%s", line)
		}
	}
}
