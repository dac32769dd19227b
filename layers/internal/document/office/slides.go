package office

import "strings"

// A Slide is the text of one slide. Slides are in the order in which they are shown.
type Slide struct {
	Title string
	Text  string // with the title, and then the speaker's notes
}

func readSlides(a *archive, main string) []Slide {
	related := a.relations(main)
	var slides []Slide
	a.each(main, func(n *node) {
		// A section lists its slides again, but refers to no part.
		if part := related.byID[n.relationID("id")].target; part != "" {
			slides = append(slides, readSlide(a, part))
		}
	}, "sldId")
	return slides
}

func readSlide(a *archive, part string) Slide {
	p := prose{archive: a, relations: a.relations(part)}
	var slide Slide
	var shapes []string
	a.each(part, func(tree *node) {
		for _, shape := range tree.children {
			lines := p.blocks(shape)
			kind := placeholder(shape)
			if slide.Title == "" && (kind == "title" || kind == "ctrTitle") {
				slide.Title = oneLine(lines)
			} else {
				shapes = append(shapes, nonEmpty(strings.Join(lines, "\n"))...)
			}
		}
	}, "spTree")

	var notes []string
	plain := prose{archive: a}
	a.each(p.relations.first("notesSlide"), func(shape *node) {
		if kind := placeholder(shape); kind != "hdr" && kind != "ftr" {
			notes = append(notes, plain.blocks(shape)...)
		}
	}, "sp")
	if notes != nil {
		shapes = append(shapes, "Speaker notes: "+strings.Join(notes, "\n"))
	}
	slide.Text = strings.Join(append(nonEmpty(slide.Title), shapes...), "\n\n")
	return slide
}

// placeholder returns the role of a shape in its layout, such as "title", or "".
func placeholder(shape *node) string { return shape.at("nvSpPr", "nvPr", "ph").attr("type") }
