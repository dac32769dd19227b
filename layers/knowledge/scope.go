package knowledge

import (
	"io/fs"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func (l *layer) checkScope(b *compositor.Build) {
	scope := &l.config.Scope
	if sample := l.expandScope(func(spec.Ref) any { return "name" }); *scope != "" && !isSubfolder(sample) {
		b.Errorf(scope, "it must name a subfolder of the paths, such as acme or tenants/${context.tenant}")
	}
	l.context.Check(b, scope, scope.Refs())
}

// scope returns the subfolder that a session may search. A value that is
// missing, or that is not one folder's name, is refused rather than allowed to
// widen the search.
func (l *layer) scope(inputs map[string]any) (scope string, err error) {
	scope = l.expandScope(func(ref spec.Ref) any {
		values := inputs
		if ref.Scope == "context" {
			values = l.context.Labels(inputs)
		}
		name := schema.Text(ref.In(values))
		if !isSubfolder(name) || strings.Contains(name, "/") {
			err = runner.Errorf(runner.CodeInvalidRequest, "scope: %s is %q, which is not the name of a folder", ref, name)
		}
		return name
	})
	return scope, err
}

func (l *layer) expandScope(lookup func(spec.Ref) any) string {
	return strings.TrimSuffix(l.config.Scope.Expand(lookup), "/")
}

func isSubfolder(path string) bool {
	return fs.ValidPath(path) && path != "." && !strings.ContainsAny(path, "\\\x00")
}
