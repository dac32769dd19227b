package docs_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/spec"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```(\\w+)\n(.*?)^ *```$")
	fileName    = regexp.MustCompile(`^# (\S+\.(?:yaml|json))\b`)
	excerptOf   = regexp.MustCompile(`^# (examples/\S+)\n`)
	isSpec      = regexp.MustCompile(`(?m)^layers:`)
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	inArchive   = regexp.MustCompile(`^(docs|examples)(/|$)|^(README.md|CONTRIBUTING.md|LICENSE)$`) // see scripts/release.sh
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w\- ]`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func eachPage(t *testing.T, check func(t *testing.T, path, page string)) {
	here, _ := filepath.Glob("*.md")
	guides, _ := filepath.Glob("guides/*.md")
	above, _ := filepath.Glob("../*.md")
	for _, path := range slices.Concat(here, guides, above) {
		t.Run(filepath.Base(path), func(t *testing.T) { check(t, path, read(t, path)) })
	}
}

func blocks(page, language string) (found []string) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		if block[1] == language {
			found = append(found, block[2])
		}
	}
	return found
}

// A block with layers is checked as a spec, beside the examples and beside the
// page's blocks that start with a comment naming their file.
func TestEveryYAMLBlockLoads(t *testing.T) {
	eachPage(t, func(t *testing.T, path, page string) {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("../examples/compositions")); err != nil {
			t.Fatal(err)
		}
		for _, block := range blocks(page, "yaml") {
			if name := fileName.FindStringSubmatch(block); name != nil {
				write(t, filepath.Join(dir, name[1]), block)
			}
		}
		for _, block := range blocks(page, "yaml") {
			_, err := yamltree.Parse("block", []byte(block))
			// Other tests run the examples' files and the tutorial's, of which one has a mistake on purpose.
			isRun := excerptOf.MatchString(block) || path == "tutorial.md"
			if err == nil && isSpec.MatchString(block) && !isRun {
				write(t, filepath.Join(dir, "block.yaml"), block)
				err = resolve(filepath.Join(dir, "block.yaml"))
			}
			if err != nil {
				t.Errorf("%v\n%s", err, block)
			}
		}
	})
}

func resolve(path string) error {
	file, err := spec.Load(path, spec.AllowUnsetEnv())
	if err != nil {
		return err
	}
	lookup := tools.Func("lookup", "", func(context.Context, struct{}) (string, error) { return "", nil })
	plan, err := compositor.Resolve(file, layers.Builtin(lookup))
	if err != nil {
		return err
	}
	return plan.Close()
}

// squeeze leaves one space between the words of a text, and none around them.
func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// A block that begins with a comment such as "# examples/prompts/labels.yaml" is
// an excerpt. Each of its paragraphs stands in that file.
func TestEveryExcerptIsFromItsFile(t *testing.T) {
	eachPage(t, func(t *testing.T, _, page string) {
		for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
			comment := excerptOf.FindStringSubmatch(block[2])
			if comment == nil {
				continue
			}
			file := squeeze(read(t, "../"+comment[1]))
			for paragraph := range strings.SplitSeq(strings.TrimPrefix(block[2], comment[0]), "\n\n") {
				if !strings.Contains(file, squeeze(paragraph)) {
					t.Errorf("%s does not have this:\n%s", comment[1], paragraph)
				}
			}
		}
	})
}

// A Go block is a whole file, or else each of its paragraphs stands in a file
// of the project, which the build compiles.
func TestEveryGoBlockCompiles(t *testing.T) {
	var project strings.Builder
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") {
			project.WriteString(squeeze(read(t, path)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	eachPage(t, func(t *testing.T, _, page string) {
		for _, block := range blocks(page, "go") {
			if strings.HasPrefix(block, "package ") {
				path := filepath.Join(t.TempDir(), "main.go")
				write(t, path, block)
				if out, err := exec.Command("go", "vet", path).CombinedOutput(); err != nil {
					t.Errorf("%s\n%s", out, block)
				}
				continue
			}
			for paragraph := range strings.SplitSeq(block, "\n\n") {
				if !strings.Contains(project.String(), squeeze(paragraph)) {
					t.Errorf("no file of the project has this code:\n%s", paragraph)
				}
			}
		}
	})
}

func TestEveryLinkLeadsToAFileAndItsHeading(t *testing.T) {
	eachPage(t, func(t *testing.T, path, page string) {
		for _, match := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
				continue
			}
			if !inArchive.MatchString(filepath.ToSlash(filepath.Join("docs", target))) {
				t.Errorf("%s is not in a release's archive, where this page is read too", target)
			}
			if anchor := match[2]; anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s has no heading for #%s", target, anchor)
			}
		}
	})
}

// anchorsOf returns the anchors that GitHub gives a page's headings.
func anchorsOf(t *testing.T, path string) []string {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(string(page), ""), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
