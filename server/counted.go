package server

import (
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/yamltree"
)

// counted is a field of a body that is refused if it holds too many JSON values.
// Each costs far more memory when it is decoded than it does as text.
type counted[T any] struct{ value T }

func (c *counted[T]) UnmarshalJSON(data []byte) error {
	if err := yamltree.CheckValues(data, yamltree.AllLevels); err != nil {
		return err
	}
	*c = counted[T]{} // a key that is repeated must not add to the first
	return schema.UnmarshalStrict(data, &c.value)
}
