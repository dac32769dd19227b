package api_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// floors lists the packages from the ground up, each floor as a pattern. A
// package links only its own floor and those below. The first match counts.
var floors = []struct {
	pattern string
	height  int
}{
	{`^internal/testkit\b`, 9}, // for tests alone, so above everything
	{`^internal/refused$`, 2},  // shared by the adapters and the history layer
	{`^internal/hosting$`, 2},  // between the runner and its hosts
	{`^internal/optional$`, 2}, // what built-in parts have beyond the public interfaces
	{`^internal/tokens$`, 2},   // shared by some layers and the command
	{`^internal/drive$`, 3},    // between the runner and the flow layer
	{`^internal/inspect$`, 4},  // between the layers and those who ask about a plan
	{`^(internal|schemas)\b`, 0},
	{`^llm$`, 1},
	{`^(spec|snapshot|llm/.*)$`, 2},
	{`^compositor$`, 3},
	{`^runner\b`, 4},
	{`^(layers|tracing|session)\b`, 5},
	{`^worker\b`, 6},
	{`^server\b`, 7},
	{`^(cmd|examples|scripts|docs|api)\b`, 8},
}

// apart lists what may not be linked even though it is no higher.
var apart = []struct{ packages, forbidden string }{
	{`^schemas$`, `^internal/`},
	{`^(spec|compositor)$`, `^(llm|snapshot)\b`},
	{`^(snapshot|llm\b.*)$`, `^spec$`},
	{`^(snapshot|runner|session\b.*|worker\b.*)$`, `^(llm/|layers\b|tracing$)`},
	{`^(layers|tracing)\b`, `^session\b`},
}

// A program that registers only the basic layers links none of the heavy libraries.
var (
	lean  = regexp.MustCompile(`^(spec|compositor|snapshot|runner|session|worker|llm(/(openai|anthropic))?|layers/(askhuman|guardrail|files|history|memory|model|output|prompt|runcontext|timer|tools))$`)
	heavy = regexp.MustCompile(`^database/sql$|sqlite|pgx|riverqueue|modelcontextprotocol|oauth2|tiktoken|pdfium|wazero|^layers/internal/document\b|charm\.land|charmbracelet|cobra|opentelemetry|prometheus|expr-lang|robfig|tzdata`)
)

func heightOf(t *testing.T, name string) int {
	for _, floor := range floors {
		if regexp.MustCompile(floor.pattern).MatchString(name) {
			return floor.height
		}
	}
	t.Fatalf("the package %s is on no floor", name)
	return 0
}

func TestImportsPointDown(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil || !strings.Contains(string(out), module+"runner ") {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		name := strings.TrimPrefix(paths[0], module)
		height := heightOf(t, name)
		for _, path := range paths[1:] {
			dep, ours := strings.CutPrefix(path, module)
			if lean.MatchString(name) && heavy.MatchString(dep) {
				t.Errorf("%s links %s, which is heavy", name, dep)
			}
			if ours && (heightOf(t, dep) > height || mustStayApart(name, dep)) {
				t.Errorf("%s links %s", name, dep)
			}
		}
	}
}

func mustStayApart(name, dep string) bool {
	return slices.ContainsFunc(apart, func(rule struct{ packages, forbidden string }) bool {
		return regexp.MustCompile(rule.packages).MatchString(name) && regexp.MustCompile(rule.forbidden).MatchString(dep)
	})
}
