package dialect

import (
	"encoding/json"

	"github.com/compose/compose/internal/yamltree"
)

const (
	// budget is the size past which a tool takes in no further definitions. In some
	// documents each schema leads to all the others.
	budget = 128 << 10
	// maxWeight bounds how many definitions a validator applies to one value. Branches that
	// each refer to further branches would take exponential time.
	maxWeight = 1000
)

// An Argument is one property of a tool's schema.
type Argument struct {
	Name        string
	Description string // in place of its schema's own
	Required    bool
	Schema      *yamltree.Node // nil takes any value
}

// Tool returns the schema of an object with the given arguments and no others. It has the
// definitions that they reach, the nearest first. isWhole is false if those pass a budget,
// so that the farthest take any value.
func (c *Converter) Tool(arguments []Argument) (parameters json.RawMessage, isWhole bool, err error) {
	t := &tool{Converter: c, uses: map[*definition]*usage{}, cut: map[*converted]bool{}, isWhole: true}
	var properties []keyword
	var required []string
	var refs []*converted
	for _, argument := range arguments {
		s := &converted{description: argument.Description, ref: c.definitionOf(argument.Schema, "")}
		refs = append(refs, s)
		properties = append(properties, keyword{argument.Name, s})
		if argument.Required {
			required = append(required, argument.Name)
		}
	}
	if err := t.reach(refs); err != nil {
		return nil, false, err
	}
	for _, d := range t.reached {
		t.weigh(d)
	}

	return t.write(properties, required), t.isWhole, nil
}

// A tool is the state of one call of [Converter.Tool].
type tool struct {
	*Converter
	reached []*definition
	uses    map[*definition]*usage
	cut     map[*converted]bool // the references that are written as a schema of any value
	isWhole bool
}

// A usage is what one tool knows of a definition that it has reached.
type usage struct {
	refs     int
	isMerged bool // somewhere, with other schemas of the same object
	weight   int  // 0 until it is weighed, and negative meanwhile
}

// reach takes in the definitions that some references lead to, breadth first.
func (t *tool) reach(direct []*converted) error {
	size := 0
	queue := direct
	for i := 0; i < len(queue); i++ {
		ref := queue[i]
		d := ref.ref
		if t.uses[d] == nil {
			if size > budget && i >= len(direct) {
				t.cut[ref] = true
				t.isWhole = false
				continue
			}
			t.convert(d)
			if d.err != nil {
				return d.err
			}
			size += d.size
			t.reached = append(t.reached, d)
			t.uses[d] = &usage{}
			queue = append(queue, d.refs...)
		}
		t.uses[d].refs++
	}
	for _, ref := range queue {
		if ref.use.isMerged {
			t.markMerged(ref.ref)
		}
	}
	return nil
}

// markMerged marks a definition, and those that describe the same value.
func (t *tool) markMerged(d *definition) {
	u := t.uses[d]
	if u == nil || u.isMerged {
		return
	}
	u.isMerged = true
	for _, ref := range d.refs {
		if !ref.use.isInner {
			t.markMerged(ref.ref)
		}
	}
}

// weigh returns how many definitions a validator applies to the value of d. It cuts each
// reference that would make them too many, or would lead back to one that is being applied,
// as when a Pet is one of Cat and Dog, and a Cat is all of Pet and more.
func (t *tool) weigh(d *definition) int {
	u := t.uses[d]
	if u.weight != 0 {
		return u.weight
	}
	u.weight = -1
	total := 1
	for _, ref := range d.refs {
		if ref.use.isInner || t.cut[ref] {
			continue
		}
		weight := t.weigh(ref.ref)
		isTooMany := total > 1 && total+weight > maxWeight // the first reference multiplies nothing
		if weight < 0 || isTooMany {
			t.cut[ref] = true
			t.isWhole = t.isWhole && weight < 0
			continue
		}
		total += weight
	}
	u.weight = total
	return total
}
