package yamltree

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
)

var keySeed = maphash.MakeSeed()

// A jsonChecker finds what JSON allows and a tree does not: deep nesting, and a
// key that is given twice.
type jsonChecker struct {
	jsonScanner
	keys []jsonKey // of the objects that are open, the innermost last
}

// A jsonKey stands for a key in less memory than an entry of a map would.
type jsonKey struct {
	hash   uint64
	offset int
}

// value checks the value that starts with the latest token.
func (c *jsonChecker) value(token string, depth int) error {
	if !isOpening(token[0]) {
		return nil
	}
	if depth > maxDepth {
		return &Error{c.position(c.start), fmt.Sprintf("nested more than %d levels deep", maxDepth)}
	}
	outer := len(c.keys)
	for member := c.next(); !isClosing(member[0]); member = c.next() {
		if token == "{" {
			c.keys = append(c.keys, jsonKey{maphash.String(keySeed, unquote(member)), c.start})
			member = c.next()
		}
		if err := c.value(member, depth+1); err != nil {
			return err
		}
	}
	own := c.keys[outer:]
	c.keys = c.keys[:outer]
	return c.refuseRepeats(own)
}

// refuseRepeats reports the earliest key of one object that repeats another.
func (c *jsonChecker) refuseRepeats(keys []jsonKey) error {
	slices.SortFunc(keys, func(a, b jsonKey) int {
		return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.offset, b.offset))
	})
	var first, repeat *jsonKey
	for i := 1; i < len(keys); i++ {
		a := &keys[i-1]
		b := &keys[i]
		if a.hash == b.hash && (repeat == nil || b.offset < repeat.offset) && c.textOf(a) == c.textOf(b) {
			first = a
			repeat = b
		}
	}
	if repeat == nil {
		return nil
	}
	message := fmt.Sprintf(duplicateKey, c.textOf(first), c.position(first.offset).Line)
	return &Error{c.position(repeat.offset), message}
}

func (c *jsonChecker) textOf(key *jsonKey) string {
	s := newJSONScanner("", c.source[key.offset:])
	return unquote(s.next())
}
