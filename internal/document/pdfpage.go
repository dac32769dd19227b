package document

import (
	"math"
	"strings"

	"github.com/ledongthuc/pdf"
)

// A pdfPage follows the operators that place text, and infers spaces, lines and
// paragraphs from where it lands: a PDF need not record any of them. The
// library's own extraction joins words or parses the font again for each glyph.
type pdfPage struct {
	file *pdfFile
	graphics
	saved     []graphics
	pen, line matrix
	end       matrix // where the last glyph ended, on the page
	blank     bool   // the last glyph was a space
	out       strings.Builder
}

// graphics is the state that the operators q and Q save and restore.
type graphics struct {
	transform                           matrix
	font                                *font
	size, leading, spacing, wordSpacing float64
}

// A matrix is an affine map, in the order of PDF: a b c d x y.
type matrix [6]float64

var identity = matrix{1, 0, 0, 1, 0, 0}

func (m matrix) then(n matrix) matrix {
	return matrix{
		m[0]*n[0] + m[1]*n[2], m[0]*n[1] + m[1]*n[3],
		m[2]*n[0] + m[3]*n[2], m[2]*n[1] + m[3]*n[3],
		m[4]*n[0] + m[5]*n[2] + n[4], m[4]*n[1] + m[5]*n[3] + n[5],
	}
}

func (m matrix) moved(x, y float64) matrix { return matrix{1, 0, 0, 1, x, y}.then(m) }

func (p *pdfPage) draw(contents, resources pdf.Value, depth int) {
	if contents.IsNull() {
		return
	}
	fonts := map[string]*font{}
	pdf.Interpret(contents, func(stack *pdf.Stack, operator string) {
		var args [6]pdf.Value
		var numbers matrix
		for i := stack.Len() - 1; i >= 0; i-- {
			arg := stack.Pop()
			if i < len(args) {
				args[i] = arg
				numbers[i] = arg.Float64()
			}
		}
		name := args[0].Name()
		switch operator {
		case "Tf":
			if fonts[name] == nil {
				fonts[name] = p.file.font(resources.Key("Font").Key(name))
			}
			p.font = fonts[name]
			p.size = numbers[1]
		case "Do":
			if form := resources.Key("XObject").Key(name); form.Key("Subtype").Name() == "Form" {
				p.file.countPart(depth)
				outer := p.graphics
				p.draw(form, resourcesOf(form, resources), depth+1)
				p.graphics = outer
			}
		case "Tj", "TJ":
			p.show(args[0])
		case "'":
			p.newLine(0, -p.leading)
			p.show(args[0])
		case `"`:
			p.newLine(0, -p.leading)
			p.show(args[2])
		default:
			p.position(operator, numbers)
		}
	})
}

func (p *pdfPage) position(operator string, args matrix) {
	switch operator {
	case "q":
		p.saved = append(p.saved, p.graphics)
	case "Q":
		if last := len(p.saved) - 1; last >= 0 {
			p.graphics = p.saved[last]
			p.saved = p.saved[:last]
		}
	case "cm":
		p.transform = args.then(p.transform)
	case "BT":
		p.pen = identity
		p.line = identity
	case "Tm":
		p.pen = args
		p.line = args
	case "TD":
		p.leading = -args[1]
		fallthrough
	case "Td":
		p.newLine(args[0], args[1])
	case "T*":
		p.newLine(0, -p.leading)
	case "TL":
		p.leading = args[0]
	case "Tc":
		p.spacing = args[0]
	case "Tw":
		p.wordSpacing = args[0]
	}
}

func (p *pdfPage) newLine(x, y float64) {
	p.line = p.line.moved(x, y)
	p.pen = p.line
}

// show writes a string, or an array of strings and numbers. Each number moves the
// pen back, in thousandths of the font's size.
func (p *pdfPage) show(v pdf.Value) {
	for i := range v.Len() {
		if item := v.Index(i); item.Kind() == pdf.String {
			p.show(item)
		} else {
			p.pen = p.pen.moved(-item.Float64()/1000*p.size, 0)
		}
	}
	for codes := v.RawString(); p.font != nil && len(codes) >= p.font.codeBytes; codes = codes[p.font.codeBytes:] {
		code := codes[:p.font.codeBytes]
		letters, width := p.font.glyph(code)
		p.write(letters)
		p.pen = p.pen.moved(width*p.size, 0)
		p.end = p.pen.then(p.transform)
		p.pen = p.pen.moved(p.spacing, 0)
		if code == " " {
			p.pen = p.pen.moved(p.wordSpacing, 0)
		}
	}
}

func (p *pdfPage) write(letters string) {
	// The distance from the last glyph, along and across the line and in font sizes,
	// says whether a new paragraph, line or word starts here.
	at := p.pen.then(p.transform)
	x := at[4] - p.end[4]
	y := at[5] - p.end[5]
	unit := (at[0]*at[0] + at[1]*at[1]) * p.size
	along := (x*at[0] + y*at[1]) / unit
	across := math.Abs((y*at[0] - x*at[1]) / unit)
	switch {
	case across > 1.8:
		p.out.WriteString("\n\n")
	case across > 0.6:
		p.out.WriteString("\n")
	case (along > 0.15 || along < -2) && !p.blank && letters != " ":
		p.out.WriteString(" ")
	}
	if letters != "\uFFFD" {
		p.out.WriteString(letters)
	}
	p.blank = letters == " "
}
