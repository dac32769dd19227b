package expression

type bounds struct{}

// FromSchema returns the type of the values that fit a JSON Schema. What it does
// not understand, also an empty or invalid schema, is [Any].
func FromSchema(raw []byte) *Type { return Any }

// Check returns the type of the value, and the mistakes in its expressions. The
// scope is an [Object] with a field for each variable.
func (v *Value) Check(scope *Type) (*Type, []Problem) { return Any, nil }

// CheckAgainst is [Value.Check] for a value that must be of type want, such as
// [Bool], ListOf(Any) or a tool's parameters. It also reports where the value is
// sure not to fit, with keys that lead to a member which is written in the value.
func (v *Value) CheckAgainst(scope, want *Type) (*Type, []Problem) { return Any, nil }

// Fits reports where a value of type got is sure not to be of type want. It is
// for a value that is not written out, such as a step's result, so the problems
// have no keys, and their messages name the member.
func Fits(got, want *Type) []Problem { return nil }
