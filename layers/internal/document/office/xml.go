package office

import (
	"bufio"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/charset"
	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/internal/text"
)

const (
	maxDepth = 200
	maxNodes = 2_000_000 // in one element that is held whole, such as a slide
	// maxAttributes is for the same, and maxToken for the bytes of one tag or text.
	maxAttributes = 4_000_000
	maxToken      = 8 << 20
)

// A node is an element. Names are without their namespace, so one reader serves the
// strict and the transitional formats. The methods take a nil node for an empty one.
type node struct {
	name     string
	attrs    []xml.Attr
	text     []byte
	children []*node
}

// attr returns an attribute that does not refer to another part.
func (n *node) attr(name string) string { return n.findAttr(name, false) }

// relationID returns an attribute that does.
func (n *node) relationID(name string) string { return n.findAttr(name, true) }

func (n *node) findAttr(name string, refers bool) string {
	if n == nil {
		return ""
	}
	for _, a := range n.attrs {
		if a.Name.Local == name && strings.HasSuffix(a.Name.Space, "relationships") == refers {
			return a.Value
		}
	}
	return ""
}

// intAttr returns an attribute as a number, or else the fallback.
func (n *node) intAttr(name string, fallback int) int {
	value, err := strconv.Atoi(n.attr(name))
	if err != nil {
		return fallback
	}
	return value
}

// at follows a path of children's names. It returns nil if one is missing.
func (n *node) at(path ...string) *node {
	if n == nil || len(path) == 0 {
		return n
	}
	for _, child := range n.children {
		if child.name == path[0] {
			return child.at(path[1:]...)
		}
	}
	return nil
}

// find returns the outermost elements of a name below n.
func (n *node) find(name string) []*node {
	if n == nil {
		return nil
	}
	var found []*node
	for _, child := range n.children {
		if child.name == name {
			found = append(found, child)
		} else {
			found = append(found, child.find(name)...)
		}
	}
	return found
}

func (n *node) content() string {
	if n == nil {
		return ""
	}
	return string(n.text)
}

// each visits the outermost elements of a part that have one of the names. A part
// of "" has none.
func (a *archive) each(part string, visit func(*node), names ...string) {
	a.gather(part, false, visit, names)
}

// eachKept is each for a visitor that keeps the elements, so the limits hold for all together.
func (a *archive) eachKept(part string, visit func(*node), names ...string) {
	a.gather(part, true, visit, names)
}

func (a *archive) gather(part string, isKept bool, visit func(*node), names []string) {
	var open []*node // the element that is being gathered, and those within it that have not ended
	nodes := 0
	attributes := 0
	a.scan(part, func(token xml.Token) bool {
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) == 0 && !slices.Contains(names, token.Name.Local) {
				break
			}
			open = append(open, &node{name: token.Name.Local, attrs: token.Attr})
			nodes++
			attributes += len(token.Attr)
			if nodes > maxNodes || attributes > maxAttributes {
				a.fail(fmt.Errorf("it has a table, slide, paragraph or list of styles of more than the limit of %d elements or %d attributes",
					maxNodes, maxAttributes))
			}
		case xml.CharData:
			if len(open) > 0 {
				last := open[len(open)-1]
				last.text = append(last.text, token...)
			}
		case xml.EndElement:
			if len(open) == 0 {
				break
			}
			ended := open[len(open)-1]
			open = open[:len(open)-1]
			if len(open) > 0 {
				parent := open[len(open)-1]
				parent.children = append(parent.children, ended)
				break
			}
			visit(ended)
			if !isKept {
				nodes = 0
				attributes = 0
			}
		}
		return true
	})
}

// rootName returns the name of a part's outermost element, or "" if it is not XML.
func (a *archive) rootName(part string) (name string) {
	if strings.HasSuffix(part, ".bin") {
		return ""
	}
	a.scan(part, func(token xml.Token) bool {
		start, isStart := token.(xml.StartElement)
		name = start.Name.Local
		return !isStart
	})
	return name
}

// scan passes a part's tokens to visit, until that returns false.
func (a *archive) scan(part string, visit func(xml.Token) bool) {
	if part == "" || a.err != nil {
		return
	}
	damaged := func(cause error) {
		a.fail(fmt.Errorf("it is damaged (%s: %s)", text.Line(part, 80), text.Line(cause.Error(), 100)))
	}
	file := a.parts[part]
	if file == nil {
		damaged(errors.New("missing"))
		return
	}
	if file.UncompressedSize64 > maxExpanded-a.expanded {
		a.fail(errExpands)
		return
	}
	content, err := file.Open()
	if err != nil {
		damaged(err)
		return
	}
	defer content.Close()

	// The decoder holds a token whole, and a tag of many attributes takes thirty times its size.
	limited := &io.LimitedReader{R: content, N: maxToken}
	decoder := newDecoder(limited)
	defer func() { a.expanded = min(maxExpanded, a.expanded+uint64(decoder.InputOffset())) }()
	for depth := 0; a.err == nil; {
		limited.N = maxToken
		token, err := decoder.Token()
		switch token.(type) {
		case xml.StartElement:
			depth++
		case xml.EndElement:
			depth--
		}
		switch {
		case limited.N == 0:
			a.fail(fmt.Errorf("it has a tag or a run of text of more than the limit of %d MiB", maxToken>>20))
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			damaged(err)
		case depth > maxDepth:
			damaged(fmt.Errorf("more than %d levels", maxDepth))
		case a.ctx.Err() != nil:
			a.fail(fmt.Errorf("%w: %w", doctype.ErrUnfinished, context.Cause(a.ctx)))
		case !visit(token):
			return
		}
	}
}

// newDecoder reads XML in the encoding that its byte order mark or its declaration gives.
func newDecoder(content io.Reader) *xml.Decoder {
	buffered := bufio.NewReader(content)
	head, _ := buffered.Peek(200) // a failure comes again with the first read
	saved := text.UTF16(head)
	if saved == nil {
		saved = charset.Own(head, false)
	}
	content = buffered
	if saved != nil {
		content = saved.NewDecoder().Reader(buffered)
	}
	decoder := xml.NewDecoder(content)
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	return decoder
}
