// Package starter writes the files that a new spec begins with.
package starter

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/schemas"
	"github.com/compose/compose/spec"
)

// A template's spec ends with its model, a script, after the line modelMark.
//
//go:embed templates
var templates embed.FS

const modelMark = "  # A scripted model"

// Templates lists the templates, the default first.
func Templates() []string { return []string{"assistant", "extract", "approval", "flow", "coder"} }

// Write makes NAME.yaml and NAME.test.yaml in dir, and their schemas for editors
// in its folder .compose. The model is PROVIDER/NAME, or "" for a script. It
// replaces no spec and no test.
func Write(dir, template, name, modelName string) (paths []string, err error) {
	if !slices.Contains(Templates(), template) {
		return nil, fmt.Errorf("there is no template %q%s", template, text.Hint(template, Templates()))
	}
	if !regexp.MustCompile(`^[\pL\pN][\pL\pN_-]*$`).MatchString(name) {
		return nil, fmt.Errorf("the name %q has more than letters, digits, - and _", name)
	}
	paths = []string{filepath.Join(dir, name+".yaml"), filepath.Join(dir, name+".test.yaml")}
	for _, path := range paths {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s exists already; choose another --name", path)
		}
	}
	contents := []string{read(template+".yaml", name, "spec"), read(template+".test.yaml", name, "test")}
	if modelName != "" {
		if contents[0], err = withModel(contents[0], modelName); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(filepath.Join(dir, ".compose"), 0o755); err != nil {
		return nil, err
	}
	for i, format := range []string{"spec", "test"} {
		err = errors.Join(err,
			os.WriteFile(filepath.Join(dir, schemaPath(format)), schemas.Get(format), 0o644),
			os.WriteFile(paths[i], []byte(contents[i]), 0o644))
	}
	if template == "coder" {
		err = errors.Join(err, hideFromGit(filepath.Join(dir, ".compose")))
	}
	return paths, err
}

// hideFromGit has git ignore a folder, unless that has rules of its own.
func hideFromGit(folder string) error {
	path := filepath.Join(folder, ".gitignore")
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	return os.WriteFile(path, []byte("*\n"), 0o644)
}

func schemaPath(format string) string { return ".compose/" + format + ".schema.json" }

func read(file, name, format string) string {
	data, _ := templates.ReadFile("templates/" + file) // each template has both files
	return "# yaml-language-server: $schema=" + schemaPath(format) + "\n" + strings.ReplaceAll(string(data), "NAME.", name+".")
}

func withModel(content, choice string) (string, error) {
	provider, name, _ := strings.Cut(choice, "/")
	if provider == "" || name == "" {
		return "", fmt.Errorf("the model %q is not PROVIDER/NAME, such as openai/gpt-6-luna", choice)
	}
	trial := &spec.Spec{Layers: []spec.Layer{{Type: "model", Config: model.Config{Provider: provider, Model: name}}}}
	if _, err := compositor.Resolve(trial, layers.Builtin()); err != nil {
		return "", fmt.Errorf("the model %q: %w", choice, err)
	}
	head, _, _ := strings.Cut(content, modelMark)
	return fmt.Sprintf("%s  # Its key comes from the provider's usual variable, or from the one that api_key_env names.\n"+
		"  - type: model\n    config:\n      provider: %s\n      model: %s\n", head, provider, strconv.Quote(name)), nil
}
