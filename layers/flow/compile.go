package flow

import (
	"github.com/compose/compose/layers/flow/internal/check"
	"github.com/compose/compose/layers/flow/internal/expression"
)

// compile returns the expressions of a field, or nil if its key is left out. A
// null that is written is a value like any other.
func (r *reader) compile(field *any) *expression.Value {
	if !r.source.IsWritten(field) {
		return nil
	}
	return r.compileValue(field, r.valueOf(field))
}

// compileValue compiles a JSON value, and reports its mistakes at a field.
func (r *reader) compileValue(field, value any) *expression.Value {
	lookupEnv := func(name string) (string, bool) { return r.source.LookupEnv(field, name) }
	compiled, problems := expression.Compile(value, lookupEnv)
	for _, problem := range problems {
		r.source.ErrorfAt(check.PlaceOf(r.source, problem, field), "%s", problem.Message)
	}
	return compiled
}
