package wire

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

// This file finds the remedies for a refusal that is about images or PDFs.

const (
	aboutImage = `image|picture|photo|vision|pixel|\b(png|jpe?g|gif|webp)\b`
	// takesNone matches what may be a refusal of a whole kind of file.
	takesNone = unwanted + `|(takes|accepts|has) no|no endpoints|n.t (accept|take|allow)|\bonly\b|multi.?modal|vision|must be (a )?string|missing data|mmproj`
	// ofTheKind matches one that plainly is: it speaks of the model, or of a type of input.
	ofTheKind = `\bmodels?\b|modal|vision|endpoints|mmproj|string|text.only|only.{0,12}text|content.(type|part|block)` +
		`|(image|file|pdf|document).(input|url|content|part|block)|input.(image|file)|\b(images|pdfs|documents|files) (are|is) not|support (images|pdfs)`
	// damaged matches a refusal of one file.
	damaged = `decod|corrupt|damaged|truncat|process|\bload|pars(e|ing)|\bvalid\b|invalid (image|file|pdf|base64)|format|(mime|media).type|password|encrypt|pages` +
		`|too small|\beof\b|\b(un)?read|\b(the|this|that|unsupported) (image|picture)([.,:\n]| (is|was|has|could|for)\b)`
)

func (d *diagnosis) nameFiles() {
	images := d.suspectFiles((*file).isImage)
	pdfs := d.suspectFiles(d.sentAsPDF)
	saysImage := d.says(aboutImage)
	saysPDF := d.says(`pdf|document|\bfiles?\b|file_|_file`)
	saysPart := d.says(`multi.?modal|modalit|content\W*(\d|part|type|block|item)|content.{0,30}(string|array|list)|text.only|only.{0,12}text|mime|media|base64|attachment`)

	// A host may call a PDF an image, and an image a file.
	aboutImages := len(images) > 0 && (saysImage || (saysPart || saysPDF) && (!saysPDF || len(pdfs) == 0))
	aboutPDFs := len(pdfs) > 0 && (saysPDF || (saysPart || saysImage) && (!saysImage || len(images) == 0))

	if aboutImages {
		remedies := d.smallerImages(d.says(`pixel|\dpx|\bpx\b|dimension|resolution|width|height|\bside\b`),
			d.says(`bytes|\d ?[mk]i?b\b|too (large|big)|\bsize\b|exceed`))
		remedies = append(remedies, d.fewerImages(len(images))...)
		switch {
		case len(remedies) > 0 || !d.refusesKind((*file).isImage):
			remedies = append(remedies, d.narrowing(images)...)
		case slices.Contains(d.variant.Accepts, "image"): // which NoImages would not override
			remedies = replacing(images)
		default:
			remedies = []remedy{fix("images are replaced by a note", NoImages)}
		}
		d.name(remedies...)
	}
	switch {
	case !aboutPDFs:
		return
	case !d.refusesKind((*file).isPDF):
		d.name(asTexts(d.narrowing(pdfs))...)
	case slices.Contains(d.variant.Accepts, "pdf"):
		d.name(asTexts(replacing(pdfs))...)
	default:
		d.name(fix("a PDF is sent as its text", NoPDFs))
	}
}

// refusesKind reports whether the host takes no file of a kind. Words that may
// be about one file count only once two have been refused and none has passed.
func (d *diagnosis) refusesKind(isOfKind func(*file) bool) bool {
	if d.says(`unknown variant`) {
		return true
	}
	if !d.says(takesNone) || d.says(damaged) {
		return false
	}
	if d.says(ofTheKind) {
		return true
	}
	newest, _ := d.latest()
	refused := 0
	for _, m := range d.req.Messages[:newest] {
		for _, a := range m.Attachments {
			f := d.file(a)
			if !isOfKind(f) {
				continue
			}
			if !d.variant.Set[asNote+f.digest()] && !d.variant.Set[asText+f.digest()] {
				return false
			}
			refused++
		}
	}
	return refused >= 2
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
			longest := longestSide(a.Data)
			if longest > 0 {
				side = max(side, longest)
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
	stated := d.numbers(200, side-1)
	if bySide && len(stated) > 0 {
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
