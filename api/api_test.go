package api_test

import (
	"flag"
	"fmt"
	"go/types"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/compose/compose/internal/testkit/promise"
)

var update = flag.Bool("update", false, "add new names to the listing")

const module = "github.com/compose/compose/"

func TestTheExportedAPIOnlyGrows(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, module+"...")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("the packages do not load:", err)
	}
	var lines []string
	for _, p := range loaded {
		if p.Name == "main" || strings.Contains(p.PkgPath, "/internal") {
			continue
		}
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				for _, line := range describe(object) {
					lines = append(lines, strings.TrimPrefix(p.PkgPath, module)+": "+line)
				}
			}
		}
	}
	promise.Keep(t, "api.txt", lines, *update)
}

// describe gives a line for each thing that a user may rely on. An interface is
// one line, since a new method breaks those who implement it.
func describe(object types.Object) []string {
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", name, spell(object.Type()))}
	case *types.Func:
		return []string{"func " + name + strings.TrimPrefix(spell(object.Type()), "func")}
	}
	if alias, ok := object.Type().(*types.Alias); ok {
		return []string{fmt.Sprintf("type %s = %s", name, spell(alias.Rhs()))}
	}
	lines := []string{fmt.Sprintf("type %s %s", name, spell(object.Type().Underlying()))}
	if structure, ok := object.Type().Underlying().(*types.Struct); ok {
		lines[0] = "type " + name + " struct"
		for field := range structure.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), spell(field.Type())))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, "method "+name+"."+method.Obj().Name()+strings.TrimPrefix(spell(method.Type()), "func"))
		}
	}
	return lines
}

// spell leaves out the names of a function's parameters, which may change.
func spell(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, spell(v.Type()))
		}
		return strings.Join(parts, ", ")
	}
	spelt := "func(" + list(signature.Params())
	if signature.Variadic() {
		spelt += "..."
	}
	return strings.TrimSuffix(spelt+") ("+list(signature.Results())+")", " ()")
}
