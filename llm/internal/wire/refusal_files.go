package wire

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

// This file finds the remedies for a refusal that is about images or PDFs.

const (
	// takesNone matches a refusal of a whole kind of file.
	takesNone = unwanted + `|(takes|accepts|has) no|no endpoints|n.t (accept|take|allow)|\bonly\b|multi.?modal|vision|must be (a )?string|missing data|mmproj`
	// damaged matches a refusal of one file.
	damaged = `decod|corrupt|damaged|truncat|process|\bload|pars(e|ing)|\bvalid\b|invalid (image|file|pdf|base64)|format|(mime|media).type|password|encrypt|pages`
)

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
			if longest := longestSide(a.Data); longest > 0 {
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
