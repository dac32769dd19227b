package server

import (
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/yamltree"
)

// counted is a part of a body that is decoded value by value, and so is refused
// if it has too many of them.
type counted[T any] struct{ value T }

func (c *counted[T]) UnmarshalJSON(data []byte) error {
	if err := yamltree.CheckValues(data, yamltree.AllLevels); err != nil {
		return err
	}
	*c = counted[T]{} // a key that is repeated must not add to the first
	return schema.UnmarshalStrict(data, &c.value)
}
