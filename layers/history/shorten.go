package history

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/tokens"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

const (
	clearedMark = "[Cleared to save room"
	trimmedMark = "\n[Further passages were left out to save room.]"
	// A cleared result keeps so many bytes of ids, and four times as many of paths and URLs.
	stubBytes = 240
)

// trimRetrieved shortens the retrieved text by as much as the request is too long.
// If little or nothing would be left, it keeps a quarter of the available room
// instead, so that a long history never crowds the retrieved text out.
func (c *compaction) trimRetrieved() {
	retrieved := c.sizeOf(func(_ int, m *llm.Message) bool { return m.Kind == llm.KindRetrieved })
	share := max(c.limit-c.fixed(), 0) / 4
	room := retrieved - (c.total() - c.limit)
	if room < min(share/2, retrieved) {
		room = share
	}
	var edits []runner.Edit
	for i, m := range c.messages() {
		if m.Kind != llm.KindRetrieved {
			continue
		}
		if c.exact.size(m) > room {
			trimmed := c.firstPassages(m, room)
			if c.exact.size(trimmed) > room {
				edits = append(edits, replace(i))
				continue
			}
			m = trimmed
			edits = append(edits, replace(i, trimmed))
		}
		room -= c.exact.size(m)
	}
	c.apply("trim_retrieved", edits)
}

// firstPassages cuts retrieved text to fit in room. It keeps the start, where the
// best matches are.
func (c *compaction) firstPassages(m *llm.Message, room int) *llm.Message {
	whole := strings.TrimSuffix(m.Text, trimmedMark)
	return c.shrink(m, room, func(chars int) *llm.Message {
		head := text.Head(whole, chars)
		if line := strings.LastIndexByte(head, '\n'); line > len(head)/2 {
			head = head[:line]
		}
		return &llm.Message{Role: m.Role, Kind: m.Kind, Text: head + trimmedMark}
	})
}

// cutLatest shortens the latest calls and their results, if they leave no room
// for a summary of the rest. They give way because the model can repeat a call,
// but cannot get back what the summary had no room for.
func (c *compaction) cutLatest() {
	var sizes []int
	latest := 0
	for i := c.latest; i < len(c.messages()); i++ {
		if !c.pinned(i) {
			sizes = append(sizes, c.exact.size(c.messages()[i]))
			latest += sizes[len(sizes)-1]
		}
	}
	older := c.sizeOf(func(i int, _ *llm.Message) bool { return i < c.latest && !c.pinned(i) })
	if latest <= c.free()-min(older, c.summaryRoom()) {
		return
	}
	room := sizeCap(sizes, min(c.free()*5/8, c.free()-c.summaryRoom()))
	var edits []runner.Edit
	for i, m := range c.messages() {
		if i < c.latest || c.pinned(i) || c.exact.size(m) <= room {
			continue
		}
		short := c.shrink(m, room, func(chars int) *llm.Message { return c.cut(m, chars, room) })
		if c.exact.size(short) < c.exact.size(m) {
			edits = append(edits, replace(i, short))
		}
	}
	c.apply("cut_latest", edits)
}

// cut returns a copy of m with at most about chars characters in each of its
// texts. Files stay whole while they fit in half of room. After that a text file
// is cut, and any other becomes a placeholder.
func (c *compaction) cut(m *llm.Message, chars, room int) *llm.Message {
	short := *m
	short.Text = cutText(m.Text, chars)
	short.Calls = slices.Clone(m.Calls)
	short.Attachments = nil
	for i, call := range short.Calls {
		if args, err := schema.Decode(call.Args); err == nil && len(call.Args) > chars {
			short.Calls[i].Args, _ = schema.Encode(cutValue(args, chars)) // what was decoded from JSON always encodes
		}
		if len(short.Calls[i].Args) > 8*max(chars, 8) { // cutting strings did not help: it has many small values
			short.Calls[i].Args = json.RawMessage(`{"cut":true}`)
		}
	}
	room /= 2
	for _, a := range m.Attachments {
		if size := c.exact.count.Message(&llm.Message{Attachments: []llm.Attachment{a}}); size <= room {
			room -= size
		} else if tokens.IsText(a) {
			a.Data = []byte(cutText(string(a.Data), chars))
		} else {
			a = placeholder(a)
		}
		short.Attachments = append(short.Attachments, a)
	}
	return &short
}

// cutText cuts s to about chars characters. It returns s itself if the marker of
// the cut would make the result no shorter.
func cutText(s string, chars int) string {
	short := "[cut]"
	if chars > 0 {
		short = text.Cut(s, chars)
	}
	if len(short) < len(s) {
		return short
	}
	return s
}

// cutValue cuts every string in a decoded JSON value, in place.
func cutValue(value any, chars int) any {
	switch value := value.(type) {
	case string:
		return cutText(value, chars)
	case []any:
		for i := range value {
			value[i] = cutValue(value[i], chars)
		}
	case map[string]any:
		for key := range value {
			value[key] = cutValue(value[key], chars)
		}
	}
	return value
}

// shrink returns a version of m that fits in room, or else the shortest.
func (c *compaction) shrink(m *llm.Message, room int, version func(chars int) *llm.Message) *llm.Message {
	chars := utf8.RuneCountInString(m.Text)
	for _, call := range m.Calls {
		chars += len(call.Args)
	}
	for _, a := range m.Attachments {
		chars += len(a.Data)
	}
	return shrinkToFit(min(chars, room*maxBytesPerToken), room, version, c.exact.count.Message)
}

// shorten cuts the middle out of a text until it fits in room.
func shorten(count tokens.Counter, s string, room int) string {
	return shrinkToFit(min(len(s), room*maxBytesPerToken), room, func(chars int) string { return cutText(s, chars) }, count)
}

// shrinkToFit calls version with fewer and fewer chars, and returns the first
// result whose size fits in room, or else the result for 0.
func shrinkToFit[T any](chars, room int, version func(chars int) T, size func(T) int) T {
	for {
		v := version(max(chars, 0))
		n := size(v)
		if n <= room || chars <= 0 {
			return v
		}
		chars = chars * room / n * 19 / 20
	}
}

// sizeCap returns a cap such that the sizes, each cut down to it, add up to no
// more than room. What the small ones leave is shared evenly among the large.
func sizeCap(sizes []int, room int) int {
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		if share := room / (len(sizes) - i); size > share {
			return share
		}
		room -= size
	}
	return slices.Max(append(sizes, 0))
}

// clearEdits returns the edits that clear tool results and binary files before the recent messages.
func (c *compaction) clearEdits() []runner.Edit {
	var edits []runner.Edit
	for i, m := range c.messages()[:c.recent()] {
		if c.pinned(i) || c.isNotice(m) {
			continue
		}
		if short := cleared(m); short != m && c.exact.size(short) < c.exact.size(m) {
			edits = append(edits, replace(i, short))
		}
	}
	return edits
}

// cleared returns a copy of m with a short note in place of a tool's result, an outcome
// or a user's binary files. It returns m itself if there is nothing to clear.
func cleared(m *llm.Message) *llm.Message {
	short := *m
	switch {
	case m.Role == llm.RoleTool && !strings.HasPrefix(m.Text, clearedMark):
		short.Text = clearedNote(m)
		short.Attachments = nil
	case m.Kind == llm.KindOutcome && !strings.HasPrefix(plainText(m), clearedMark):
		preface, _ := splitOutcome(m)
		short.Text = preface + clearedNote(m)
		short.Attachments = nil
	case m.Role == llm.RoleUser && slices.ContainsFunc(m.Attachments, func(a llm.Attachment) bool { return !tokens.IsText(a) }):
		short.Attachments = slices.Clone(m.Attachments)
		for i, a := range m.Attachments {
			if !tokens.IsText(a) {
				short.Attachments[i] = placeholder(a)
			}
		}
	default:
		return m
	}
	return &short
}

func clearedNote(m *llm.Message) string {
	kept := mentions(m)
	if len(kept) == 0 {
		return clearedMark + ".]"
	}
	return clearedMark + ". It mentioned: " + strings.Join(kept, ", ") + " ]"
}

// mentions returns the first and last of a result's identifiers. References to
// files have room of their own, so that a table of numbers cannot push them out.
func mentions(m *llm.Message) []string {
	var files, others []string
	for _, id := range identifiersOf(m, map[string]bool{}) {
		named := slices.ContainsFunc(m.Attachments, func(a llm.Attachment) bool { return fileName(a) == id })
		if named || strings.ContainsAny(id, `/\`) || len(text.References(id, len(id))) > 0 {
			files = append(files, id)
		} else {
			others = append(others, id)
		}
	}
	return append(firstAndLast(files, 4*stubBytes, tokens.Bound), firstAndLast(others, stubBytes, tokens.Bound)...)
}

func placeholder(a llm.Attachment) llm.Attachment {
	note := fmt.Sprintf("%s: %s, %d bytes.]", clearedMark, a.MediaType, len(a.Data))
	return llm.Attachment{Name: a.Name, MediaType: "text/plain", Data: []byte(note)}
}
