package lazy

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAPatternIsCompiledOnItsFirstUseAndOnlyOnce(t *testing.T) {
	Regexp("(") // would panic if it were compiled

	digits := Regexp(`\d+`)
	first := digits()
	if found := first.FindString("run 12"); found != "12" {
		t.Errorf("it found %q", found)
	}
	if digits() != first {
		t.Error("the pattern was compiled again")
	}
}

// A wrong lazy pattern would otherwise show only when a user first reaches it.
func TestTheProductsPackageLevelPatternsAreLazyAndCompile(t *testing.T) {
	files := token.NewFileSet()
	checked := 0
	for _, path := range productFiles(t) {
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, call := range callsAtInit(file) {
			switch types.ExprString(call.Fun) {
			case "regexp.MustCompile":
				t.Errorf("%s: every start compiles this pattern; use lazy.Regexp", files.Position(call.Pos()))
			case "lazy.Regexp":
				var info types.Info
				info.Types = map[ast.Expr]types.TypeAndValue{}
				if types.CheckExpr(files, nil, token.NoPos, call.Args[0], &info) != nil {
					continue // it is made of named parts, and left to its package's tests
				}
				checked++
				_, err := regexp.Compile(constant.StringVal(info.Types[call.Args[0]].Value))
				if err != nil {
					t.Errorf("%s: %v", files.Position(call.Pos()), err)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no pattern was found")
	}
}

// productFiles lists the module's Go files that the command may link.
func productFiles(t *testing.T) []string {
	unlinked := []string{".git", "bench", "examples", "llmtest", "node_modules", "scripts", "testdata", "testkit"}
	var paths []string
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains(unlinked, entry.Name()) {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// callsAtInit returns the calls in a file that stand in no function.
func callsAtInit(file *ast.File) []*ast.CallExpr {
	var calls []*ast.CallExpr
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl, *ast.FuncLit:
			return false
		case *ast.CallExpr:
			calls = append(calls, node)
		}
		return true
	})
	return calls
}
