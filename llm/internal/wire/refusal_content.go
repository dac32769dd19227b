package wire

import (
	"bytes"
	"fmt"
	"image"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
)

// This file finds the remedies for a refusal of what a request holds: a file, a
// tool's result or an earlier answer.

// mostSuspects bounds the files or messages that are replaced one by one,
// before many are replaced at once.
const mostSuspects = 6

const (
	// takesNone matches a refusal of a whole kind of file.
	takesNone = unwanted + `|(takes|accepts|has) no|no endpoints|n.t (accept|take|allow)|\bonly\b|multi.?modal|vision|must be (a )?string|missing data|mmproj`
	// damaged matches a refusal of one file.
	damaged = `decod|corrupt|damaged|truncat|process|\bload|pars(e|ing)|\bvalid\b|invalid (image|file|pdf|base64)|format|(mime|media).type|password|encrypt|pages`
)

// A suspect is a part of a request that a note can replace.
type suspect struct {
	word string
	name string
	at   int // the index of its message
}

// span returns the range of the messages to suspect first: those that the
// refusal points at, or else those that follow the last answer.
func (d *diagnosis) span() (from, to int, pointed bool) {
	if group := d.pointedGroup(); group >= 0 {
		if group > 0 {
			from = d.encoded.ends[group-1]
		}
		return from, d.encoded.ends[group], true
	}
	to = len(d.req.Messages)
	from = to
	for from > 0 && d.req.Messages[from-1].Role != llm.RoleAssistant {
		from--
	}
	return from, to, false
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
		list := slices.Concat([]byte("["), bytes.TrimPrefix(group, []byte(",")), []byte("]"))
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
		s := suspect{word: asNote + messageDigest(m), at: at}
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

func (d *diagnosis) nameFiles() {
	images := d.suspectFiles((*file).isImage)
	pdfs := d.suspectFiles(d.sentAsPDF)
	saysImage := d.says(`image|picture|photo|vision|pixel`)
	saysPDF := d.says(`pdf|document|\bfiles?\b|file_|_file`)
	saysPart := d.says(`multi.?modal|modalit|content\W*(\d|part|type|block|item)|content.{0,30}(string|array|list)|text.only|only.{0,12}text|mime|media|base64|attachment`)

	// A host may call a PDF an image, and an image a file.
	aboutImages := len(images) > 0 && (saysImage || (saysPart || saysPDF) && (!saysPDF || len(pdfs) == 0))
	aboutPDFs := len(pdfs) > 0 && (saysPDF || (saysPart || saysImage) && (!saysImage || len(images) == 0))
	wholeKind := d.says(takesNone) && !d.says(damaged) || d.says(`unknown variant`)

	if aboutImages {
		remedies := d.smallerImages(d.says(`pixel|\dpx|\bpx\b|dimension|resolution|width|height|\bside\b`),
			d.says(`bytes|\d ?[mk]i?b\b|too (large|big)|\bsize\b|exceed`))
		remedies = append(remedies, d.fewerImages(len(images))...)
		if wholeKind && len(remedies) == 0 {
			remedies = append(remedies, fix("images are replaced by a note", NoImages))
		} else {
			remedies = append(remedies, d.narrowing(images)...)
		}
		d.name(remedies...)
	}
	if aboutPDFs && wholeKind {
		d.name(fix("a PDF is sent as its text", NoPDFs))
	} else if aboutPDFs {
		d.name(asTexts(d.narrowing(pdfs))...)
	}
}

// asTexts turns remedies that replace PDFs by notes into ones that send their text.
func asTexts(remedies []remedy) []remedy {
	for i, r := range remedies {
		for j, word := range r.words {
			r.words[j] = asText + word[len(asNote):]
		}
		remedies[i].message = regexp.MustCompile(`replaced by (a note|notes)$`).ReplaceAllString(r.message, "sent as text")
	}
	return remedies
}

// largestImage returns the most pixels a side and the most bytes among the
// images as they were sent.
func (d *diagnosis) largestImage() (side, size int) {
	for _, m := range d.fitted {
		for _, a := range m.Attachments {
			header, _, err := image.DecodeConfig(bytes.NewReader(a.Data))
			if err == nil {
				side = max(side, header.Width, header.Height)
				size = max(size, len(a.Data))
			}
		}
	}
	return side, size
}

// smallerImages returns ever tighter limits, starting with any that the
// refusal states.
func (d *diagnosis) smallerImages(bySide, bySize bool) []remedy {
	if !bySide && !bySize {
		return nil
	}
	side, size := d.largestImage()
	var remedies []remedy
	if stated := d.numbers(200, side-1); bySide && len(stated) > 0 {
		remedies = append(remedies, fix(fmt.Sprintf("images are scaled down to %d pixels a side", stated[0]), limit(mostSide, stated[0])))
	}
	for _, step := range []struct{ side, size int }{{2000, 3_000_000}, {1500, 700_000}, {1000, 180_000}, {500, 45_000}} {
		if side > step.side || size > step.size {
			message := fmt.Sprintf("images are scaled down to %d pixels a side and %d KB", step.side, step.size/1000)
			remedies = append(remedies, fix(message, limit(mostSide, step.side), limit(mostBytes, step.size)))
		}
	}
	return remedies
}

// fewerImages keeps the newest images, if the refusal is of their number.
func (d *diagnosis) fewerImages(count int) []remedy {
	if count < 2 || !d.says(`too many|number of images|\b(\d+|one|single) image|multiple images`) {
		return nil
	}
	var remedies []remedy
	stated := d.numbers(1, count-1)
	for _, n := range append(stated[:min(len(stated), 1)], count/2, 1) {
		remedies = append(remedies, fix(fmt.Sprintf("images before the last %d are replaced by a note", n), limit(mostImages, n)))
	}
	return remedies
}

// nameBulk is for a request of too many bytes, most of which are files. Too
// many tokens are for compaction to mend.
func (d *diagnosis) nameBulk() {
	if d.failure.Status != http.StatusRequestEntityTooLarge || d.says(`token`) {
		return
	}
	var size int64
	for _, m := range d.fitted {
		for _, a := range m.Attachments {
			size += int64(len(a.Data))
		}
	}
	if size < d.body.size()/3 {
		return
	}
	images := d.suspectFiles((*file).isImage)
	d.name(slices.Concat(d.smallerImages(false, true), asTexts(replacing(d.suspectFiles(d.sentAsPDF))), replacing(images))...)
}

func (d *diagnosis) nameMessages() {
	if len(d.named) > 0 {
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

// nameFiltered is for a content filter, which never says what it stopped. The
// host has passed everything up to the last answer before, unless the session
// began at another.
func (d *diagnosis) nameFiltered() {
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
	if newest := within(images, from, to); len(newest) > 0 {
		images = newest
	}
	return slices.Concat(
		replacing(images),
		asTexts(replacing(d.suspectFiles(d.sentAsPDF))),
		oneByOne(within(d.suspectMessages(false), from, to), mostSuspects),
		replacing(answers[:min(len(answers), 1)]))
}
