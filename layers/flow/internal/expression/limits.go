package expression

import "fmt"

// The limits of one expression.
const (
	maxLength = 32 << 10 // in bytes
	maxNodes  = 10_000   // names, constants and operations; expr's parser has the same limit
)

var tooManyNodes = fmt.Sprintf("the expression has more than %d parts", maxNodes)

// The limits of one call of Eval.
const (
	maxSteps  = 5_000_000 // operations, and items that they go through
	maxMemory = 128 << 20 // bytes made in all, whether or not they are kept
	maxDepth  = 200       // of lists and objects within each other

	bytesPerStep   = 256 // reading this much of a string counts as one step
	bytesPerItem   = 32  // what an item of a list is taken to need
	bytesPerMember = 64  // and a member of an object
)

var (
	errSteps  = fmt.Errorf("the evaluation takes more than %d steps", maxSteps)
	errMemory = fmt.Errorf("the evaluation makes more than %d MiB of data", maxMemory>>20)
	errDepth  = fmt.Errorf("a value is nested more than %d levels deep", maxDepth)
)

// A budget counts what an evaluation has used. It counts work and not time, so
// an expression that exceeds a limit does so on every machine.
type budget struct{ steps, memory int }

func (b *budget) spend(steps int) error {
	if steps > maxSteps-b.steps {
		return errSteps
	}
	b.steps += steps
	return nil
}

func (b *budget) allocate(bytes int) error { return b.allocateEach(bytes, 1) }

// allocateEach counts n things of the given size, without overflow.
func (b *budget) allocateEach(n, size int) error {
	if size > 0 && n > (maxMemory-b.memory)/size {
		return errMemory
	}
	b.memory += n * size
	return nil
}

// read counts going once through a string, or the top level of a list or an object.
func (b *budget) read(value any) error {
	switch value := value.(type) {
	case string:
		return b.spend(len(value) / bytesPerStep)
	case []any:
		return b.spend(len(value))
	case map[string]any:
		return b.spend(len(value))
	}
	return nil
}

// made counts a new string, or the top level of a new list or object.
func (b *budget) made(value any) error {
	switch value := value.(type) {
	case string:
		return b.allocate(len(value))
	case []any:
		return b.allocateEach(len(value), bytesPerItem)
	case map[string]any:
		return b.allocateEach(len(value), bytesPerMember)
	}
	return nil
}

// descend counts one value of a walk through nested lists and objects.
func (b *budget) descend(depth int) error {
	if depth > maxDepth {
		return errDepth
	}
	return b.spend(1)
}
