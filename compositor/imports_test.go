package compositor_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/compose/compose/"

// Imports point one way, and a program that registers only the basic layers
// links none of the heavy libraries.
func TestImports(t *testing.T) {
	const (
		above = `^(cmd|internal/(server|terminal)|session)\b`
		parts = above + `|^(layers|llm/)`
		heavy = `^database/sql$|sqlite|pgx|riverqueue|modelcontextprotocol|tiktoken|charm\.land|charmbracelet|cobra|opentelemetry|prometheus`
	)
	rules := []struct{ packages, forbidden string }{
		{`^schemas$`, `^(spec|compositor|snapshot|runner|llm|internal)\b|` + parts},
		{`^llm\b`, `^(spec|compositor|snapshot|runner|layers)\b|` + above},
		{`^(spec|snapshot)$`, `^(compositor|runner)$|` + parts},
		{`^compositor$`, `^(runner|llm)$|` + parts},
		{`^runner$`, parts},
		{`^layers\b`, above},
		{`^session$`, `^(cmd|internal/server|layers)\b`},
		{`^(spec|compositor|snapshot|runner|llm(/(openai|anthropic))?|layers/(askhuman|history|model|output|prompt|runcontext|tools))$`, heavy},
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil || !strings.Contains(string(out), module+"runner ") {
		t.Fatalf("go list: %v", err)
	}
	for _, rule := range rules {
		packages, forbidden := regexp.MustCompile(rule.packages), regexp.MustCompile(rule.forbidden)
		for line := range strings.Lines(string(out)) {
			paths := strings.Fields(line)
			name := strings.TrimPrefix(paths[0], module)
			for _, path := range paths[1:] {
				dep, ours := strings.CutPrefix(path, module)
				standardInternal := !ours && strings.HasPrefix(dep, "internal/")
				if packages.MatchString(name) && forbidden.MatchString(dep) && !standardInternal {
					t.Errorf("%s links %s", name, dep)
				}
			}
		}
	}
}
