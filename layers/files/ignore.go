package files

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/workspace"
)

const maxIgnoreFile = 1 << 20

// An ignorer applies .gitignore files during one walk.
type ignorer struct {
	workspace *workspace.Workspace
	rules     []rule // of the folders above the walk's place, outermost first
}

type rule struct {
	prefix  string // of the names that it applies to
	lead    string // for a rule from above the workspace, the path from its folder to the workspace
	pattern string
	// anchored patterns match the name after the prefix, others its last part.
	anchored, foldersOnly, negated bool
}

// start reads the rules of the folders above the one where the walk starts.
func (g *ignorer) start(name string) {
	if name == "." {
		g.readAbove()
		g.read("", ".git/info/exclude")
	} else if parent := path.Dir(name); parent != name && !path.IsAbs(name) {
		g.start(parent)
		g.enter(parent)
	}
}

func (g *ignorer) enter(folder string) {
	prefix := strings.TrimPrefix(folder+"/", "./")
	g.read(prefix, prefix+".gitignore")
}

func (g *ignorer) read(prefix, name string) {
	file, err := g.workspace.Open(name)
	if err != nil {
		return
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxIgnoreFile)) // git, too, goes on without
	g.add(prefix, data)
}

// add takes the rules of a file, for the names with a prefix.
func (g *ignorer) add(prefix string, data []byte) {
	content, _ := text.DecodeAny(data)
	for line := range strings.SplitSeq(content, "\n") {
		if r, ok := parseRule(prefix, line); ok {
			g.rules = append(g.rules, r)
		}
	}
}

func parseRule(prefix, line string) (rule, bool) {
	r := rule{prefix: prefix}
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && trimmed != line { // the last one escapes a space
		trimmed += " "
	}
	trimmed, r.negated = strings.CutPrefix(trimmed, "!")
	trimmed, r.foldersOnly = strings.CutSuffix(trimmed, "/")
	r.anchored = strings.Contains(trimmed, "/")
	glob, ok := asGlob(strings.TrimPrefix(trimmed, "/"))
	if !ok || strings.HasSuffix(glob, "/") { // no name ends in a slash
		return r, false
	}
	r.pattern = glob
	if strings.HasSuffix(r.pattern, "/**") {
		r.pattern += "/*" // what is in the folder, and not the folder
	}
	return r, r.pattern != "" && line[0] != '#' && doublestar.ValidatePattern(r.pattern)
}

// has reports whether a name is ignored. The last rule that matches decides.
func (g *ignorer) has(name string, isFolder bool) bool {
	for len(g.rules) > 0 && !strings.HasPrefix(name, g.rules[len(g.rules)-1].prefix) {
		g.rules = g.rules[:len(g.rules)-1] // the walk has left its folder
	}
	base := path.Base(name)
	for _, r := range slices.Backward(g.rules) {
		subject := base
		if r.anchored {
			subject = r.lead + name[len(r.prefix):]
		}
		if (isFolder || !r.foldersOnly) && doublestar.MatchUnvalidated(r.pattern, subject) {
			return !r.negated
		}
	}
	return false
}
