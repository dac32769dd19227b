package wire

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/refused"
	"github.com/compose/compose/llm"
)

// This file finds the remedies for a refusal of what a request holds: a file, a
// tool's result or an earlier answer.

// mostSuspects bounds the files or messages that are replaced one by one,
// before many are replaced at once.
const mostSuspects = 6

// A suspect is a part of a request that a note can replace.
type suspect struct {
	word string
	name string
	at   int // the index of its message
}

// span returns the range of the messages to suspect first: those that the
// refusal points at, or else those that follow the last answer.
func (d *diagnosis) span() (from, to int, pointed bool) {
	group := d.pointedGroup()
	if group >= 0 {
		if group > 0 {
			from = d.encoded.ends[group-1]
		}
		return from, d.encoded.ends[group], true
	}
	from, to = d.latest()
	return from, to, false
}

// latest returns the range of the messages that follow the last answer.
func (d *diagnosis) latest() (from, to int) {
	to = len(d.req.Messages)
	from = to
	for from > 0 && d.req.Messages[from-1].Role != llm.RoleAssistant {
		from--
	}
	return from, to
}

// pointedGroup returns the group that a path such as messages[3] leads to, or -1.
func (d *diagnosis) pointedGroup() int {
	match := regexp.MustCompile(`\b(?:messages|input)\W{1,3}(\d+)`).FindStringSubmatch(d.words)
	if match == nil {
		return -1
	}
	index, _ := strconv.Atoi(match[1])
	if bytes.HasSuffix(d.body.head, []byte("},")) { // the head holds the system message
		index--
	}
	for i, group := range d.encoded.groups {
		list := slices.Concat([]byte("["), bytes.TrimPrefix(group.text, []byte(",")), []byte("]"))
		count := int(gjson.GetBytes(list, "#").Int())
		if index >= 0 && index < count {
			return i
		}
		index -= count
	}
	return -1
}

// suspectFiles returns the files that were sent and that match, the newest first.
func (d *diagnosis) suspectFiles(matches func(*file) bool) []suspect {
	var found []suspect
	for at, m := range slices.Backward(d.req.Messages) {
		for _, a := range slices.Backward(m.Attachments) {
			f := d.file(a)
			if !matches(f) || d.variant.Set[asNote+f.digest()] || f.isImage() && d.variant.Set[NoImages] {
				continue
			}
			found = append(found, suspect{asNote + f.digest(), fmt.Sprintf("the file %q", a.Name), at})
		}
	}
	return found
}

// sentAsPDF reports whether f went as a PDF, and not as its text.
func (d *diagnosis) sentAsPDF(f *file) bool {
	return f.isPDF() && !d.variant.Set[NoPDFs] && !d.variant.Set[asText+f.digest()]
}

// suspectMessages returns the messages that are not the user's own, the newest
// first: the model's answers, or else the rest.
func (d *diagnosis) suspectMessages(answers bool) []suspect {
	tools := map[string]string{}
	for _, m := range d.req.Messages {
		for _, call := range m.Calls {
			tools[call.ID] = call.Name
		}
	}
	var found []suspect
	for at, m := range slices.Backward(d.req.Messages) {
		if fromUser(m) || answers != (m.Role == llm.RoleAssistant) {
			continue
		}
		s := suspect{word: asNote + refused.Digest(m), at: at}
		switch {
		case answers:
			s.name = "an earlier answer"
		case m.Role == llm.RoleTool:
			s.name = "a result of " + tools[m.CallID]
		default:
			s.name = "the " + string(m.Kind) + " text"
		}
		if !d.variant.Set[s.word] {
			found = append(found, s)
		}
	}
	return found
}

func within(suspects []suspect, from, to int) []suspect {
	return slices.DeleteFunc(slices.Clone(suspects), func(s suspect) bool { return s.at < from || s.at >= to })
}

// replacing returns the remedy that replaces all the suspects, if there are any.
func replacing(suspects []suspect) []remedy {
	if len(suspects) == 0 {
		return nil
	}
	r := fix(suspects[0].name + " is replaced by a note")
	if len(suspects) > 1 {
		r.message = fmt.Sprintf("%s and %d more are replaced by notes", suspects[0].name, len(suspects)-1)
	}
	for _, s := range suspects {
		r.words = append(r.words, s.word)
	}
	return []remedy{r}
}

// oneByOne returns a remedy for each of the first few suspects.
func oneByOne(suspects []suspect, most int) []remedy {
	var remedies []remedy
	for one := range slices.Chunk(suspects[:min(len(suspects), most)], 1) {
		remedies = append(remedies, replacing(one)...)
	}
	return remedies
}

// narrowing returns remedies that replace as few of the suspects as may do:
// single ones, then the likeliest together, then all.
func (d *diagnosis) narrowing(suspects []suspect) []remedy {
	from, to, _ := d.span()
	likeliest := within(suspects, from, to)
	if len(likeliest) == 0 {
		likeliest = suspects
	}
	return slices.Concat(oneByOne(likeliest, mostSuspects), replacing(likeliest), replacing(suspects))
}

func (d *diagnosis) nameMessages() {
	isSpecific := func(r remedy) bool { return !slices.Equal(r.words, emptyContent.words) }
	if slices.ContainsFunc(d.named, isSpecific) {
		return // the message holds something that can be mended at less cost
	}
	from, to, pointed := d.span()
	results := d.suspectMessages(false)
	switch {
	case pointed:
		suspects := within(append(results, d.suspectMessages(true)...), from, to)
		d.name(append(oneByOne(suspects, mostSuspects), replacing(suspects)...)...)
	case d.says(`(tool|function)(.call)?.(result|output|message|response)`):
		d.name(d.narrowing(results)...)
	}
}

// guessFiltered is for a content filter, which never says what it stopped. The
// host has passed everything up to the last answer before, unless the session
// began at another.
func (d *diagnosis) guessFiltered() {
	from, to, _ := d.span()
	files := d.suspectFiles(func(*file) bool { return true })
	results := d.suspectMessages(false)
	answers := d.suspectMessages(true)
	newest := within(slices.Concat(files, results), from, to)
	lastAnswer := answers[:min(len(answers), 1)]
	d.guesses = slices.Concat(
		oneByOne(newest, mostSuspects), replacing(newest),
		replacing(lastAnswer), replacing(slices.Concat(newest, lastAnswer)),
		oneByOne(within(slices.Concat(files, results), 0, from), 2),
		replacing(slices.Concat(files, results)), replacing(slices.Concat(files, results, answers)))
}

// guessContent is for a refusal that gives no hint. It leaves alone the older
// results and answers, which would cost the model its memory.
func (d *diagnosis) guessContent() []remedy {
	from, to, _ := d.span()
	answers := d.suspectMessages(true)
	images := d.suspectFiles((*file).isImage)
	newest := within(images, from, to)
	if len(newest) > 0 {
		images = newest
	}
	// The place that a refusal points at may be the wrong one.
	results := within(d.suspectMessages(false), from, to)
	if len(results) == 0 {
		from, to = d.latest()
		results = within(d.suspectMessages(false), from, to)
	}
	return slices.Concat(
		replacing(images),
		asTexts(replacing(d.suspectFiles(d.sentAsPDF))),
		oneByOne(results, mostSuspects),
		replacing(answers[:min(len(answers), 1)]))
}
