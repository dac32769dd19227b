package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const shownOfMatch = 400 // bytes of a matching line

// An opener opens the file that a search is visiting.
type opener = func() (*os.File, error)

// search visits the files below a start that match a glob and that git does not
// ignore, until visit returns false. The start itself is never ignored.
func (f *instance) search(ctx context.Context, start, glob string, visit func(name string, open opener) bool) error {
	glob = strings.TrimPrefix(glob, filepath.ToSlash(f.workspace.Dir())+"/")
	glob = cmp.Or(glob, "*")
	if !doublestar.ValidatePattern(glob) || strings.Count(glob, "{") > 4 || len(glob) > 1000 {
		return fmt.Errorf("%q is not a valid glob, or is too intricate", glob)
	}
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	glob = strings.TrimPrefix(glob, "./")
	var top string
	ignored := ignorer{workspace: f.workspace}
	return f.workspace.Walk(start, func(name string, info fs.FileInfo, open opener) error {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case top == "":
			top = name
			ignored.start(name)
		case path.Base(name) == ".git" || ignored.has(name, info.IsDir()):
			return fs.SkipDir
		}
		if info.IsDir() {
			ignored.enter(name)
			return nil
		}
		shown := f.secrets().Redact(name) // or a glob could spell out a secret in a name
		matches := doublestar.MatchUnvalidated(glob, strings.TrimPrefix(shown, top+"/")) || doublestar.MatchUnvalidated(glob, shown)
		if matches && !visit(name, open) {
			return fs.SkipAll
		}
		return nil
	})
}

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"Such as src/**/*.{ts,tsx}. With no slash it matches names at any depth."`
	Path    string `json:"path,omitempty" jsonschema:"The folder to search, if not the whole workspace."`
}

func (f *instance) glob(ctx context.Context, in globArgs) (runner.ToolResult, error) {
	return f.listNames(ctx, in, new(listing))
}

// listNames adds the names of the files that match to out, until that is full.
func (f *instance) listNames(ctx context.Context, in globArgs, out *listing) (runner.ToolResult, error) {
	err := f.search(ctx, in.Path, in.Pattern, func(name string, _ opener) bool { return out.add(name) })
	if err != nil {
		return runner.ToolResult{}, err
	}
	return out.result("(no file matches)", "there are more; narrow the pattern or the path")
}

type grepArgs struct {
	Pattern string `json:"pattern" jsonschema:"A regular expression (RE2). Start it with (?i) to ignore case."`
	Path    string `json:"path,omitempty" jsonschema:"The file or folder to search, if not the whole workspace."`
	Glob    string `json:"glob,omitempty" jsonschema:"Search only such files, as in *.go."`
	Context int    `json:"context,omitempty" jsonschema:"How many lines to show before and after each match."`
}

func (f *instance) grep(ctx context.Context, in grepArgs) (runner.ToolResult, error) {
	return f.listLines(ctx, in, new(listing))
}

// listLines adds the lines that match to out, until that is full. It skips binary files. A PDF
// or Office file is converted and searched only if the path names that one file.
func (f *instance) listLines(ctx context.Context, in grepArgs, out *listing) (runner.ToolResult, error) {
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("invalid pattern: %s", text.PatternCause(err))
	}
	if in.Context < 0 || in.Context > maxContext {
		return runner.ToolResult{}, fmt.Errorf("context is a number of lines from 0 to %d", maxContext)
	}
	var incomplete error // why a document cannot be read, or a step cannot have all its lines
	var skipped []string // the documents in a folder, which would take too long to read
	isOneFile := f.isFile(in.Path)
	c := newContent(f.secrets())
	err = f.search(ctx, in.Path, in.Glob, func(name string, open opener) bool {
		file, err := open()
		if err != nil { // a link, a pipe, or not ours to read
			return true
		}
		defer file.Close()
		var source io.Reader = file
		if isOneFile && f.isBinaryDocument(name, file) {
			source, incomplete = f.textOfFile(ctx, name, file)
			if incomplete != nil {
				return false
			}
		}
		c.reset(source)
		if c.binary {
			if !isOneFile && f.isBinaryDocument(name, file) {
				skipped = append(skipped, name)
			}
			return true
		}
		matches := &matchList{out: out, name: name, context: in.Context}
		if out.whole {
			incomplete = addWholeMatches(ctx, matches, c, pattern)
			return incomplete == nil && !out.full
		}
		err = c.lines(func(number int, line []byte) bool {
			if match := pattern.FindIndex(line); match != nil {
				// Of a long line, show the part that begins a little before the match.
				from := max(0, min(match[0]-shownOfMatch/4, len(line)-shownOfMatch))
				return matches.addMatch(number, show(line, from, shownOfMatch))
			}
			return matches.addOther(number, line) && (number%1024 != 0 || ctx.Err() == nil)
		})
		return !out.full && (err == nil || out.add(fmt.Sprintf("[%s: %v]", name, err)))
	})
	err = cmp.Or(err, incomplete, ctx.Err())
	if err != nil {
		return runner.ToolResult{}, err
	}
	result, err := out.result("(no line matches)", "there are more; narrow the pattern, the path or the glob")
	if len(skipped) > 0 && !out.whole {
		result.Content += "\n" + notSearched(skipped)
	}
	return result, err
}

// isFile reports whether a name is that of a file that can be opened, and not of a folder.
func (f *instance) isFile(name string) bool {
	file, _, err := f.openFile(name)
	if err != nil {
		return false
	}
	file.Close()
	return true
}

// notSearched tells a model of the documents that a search has left out.
func notSearched(names []string) string {
	const maxNamed = 5
	listed := strings.Join(names[:min(len(names), maxNamed)], ", ")
	if len(names) > maxNamed {
		listed += ", …"
	}
	return fmt.Sprintf("[PDF and Office files not searched: %d (%s). To search one, give it as the path.]", len(names), listed)
}
