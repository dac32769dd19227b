package skills_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestFrontMatterThatIsNotYAMLIsReadAsMeant(t *testing.T) {
	for front, want := range map[string]string{
		"description:\n  Trims files.\n  Use for: logs, caches":            "Trims files. Use for: logs, caches",
		"description:\n  Use for: logs":                                    "Use for: logs",
		"description: Trims files.\n\n  Use for:\n  - logs\nlicense: MIT":  "Trims files. Use for: - logs",
		"description: Trims files,\nsuch as these: logs\n# a note":         "Trims files, such as these: logs",
		"description: \"Trims\\tfiles.\"\nargument-hint: [file] [mode]":    "Trims files.",
		"allowed-tools: *\ndescription: >-\n  Trims\n  files.\ntags: @a":   "Trims files.",
		"metadata:\n\tauthor: x\n\tdescription: No.\ndescription: 'It''s'": "It's",
		`description: "Trims "old" files in C:\logs."`:                     `Trims "old" files in C:\logs.`,
		`description: "Trim" is its word.`:                                 `"Trim" is its word.`,
		"description: **Always** trims.":                                   "**Always** trims.",
		"description: > Trims files.":                                      "Trims files.",
		"description: Trims files.\nversion: 1\nversion: 2":                "Trims files.",
		"summary: &s Trims files.\ndescription: *s":                        "Trims files.",
	} {
		plan := one("---\nname: bake # as the folder\n" + front + "\n---\nSteps.").Plan(t)
		if got := runner.Preview(plan, nil).System; !strings.HasSuffix(got, "\n- bake: "+want) || len(plan.Warnings) > 0 {
			t.Errorf("%q gives %q and %v", front, got, plan.Warnings)
		}
	}
}

func TestAnOddSkillIsSkippedWithAWarning(t *testing.T) {
	for _, test := range []struct{ file, content, warning string }{
		{"more/bake/SKILL.md", strings.Replace(skill("bake"), "About", "Not about", 1), `has the name "bake", which the skill in`},
		{".curated/bake/SKILL.md", strings.Replace(skill("bake"), "About", "Not about", 1), `has the name "bake"`},
		{"bare/SKILL.md", "# Bare\n", "must begin with its name and description"},
		{"mute/SKILL.md", "---\nname: mute\ndescription:\n---\n", `has no "description"`},
		{"large/SKILL.md", skill("large") + strings.Repeat("x", 1<<20), "is larger than 1 MiB"},
		{".old/brew/SKILL.md", skill("brew"), "is in the hidden folder .old"},
	} {
		files := one(skill("bake"))
		files["skills/"+test.file] = test.content
		plan := files.Plan(t)
		if got := runner.Preview(plan, nil).System; !strings.HasSuffix(got, "name.\n- bake: About bake.") {
			t.Errorf("with %s, the system prompt is %q", test.file, got)
		}
		if got := fmt.Sprint(plan.Warnings); len(plan.Warnings) != 1 || !strings.Contains(got, filepath.FromSlash(test.file)+" "+test.warning) {
			t.Errorf("with %s, the warnings are %s", test.file, got)
		}
	}
}

func TestASkillInAHiddenCollectionTakesNoNameFromAVisibleOne(t *testing.T) {
	plan := rig.Files{
		"main.yaml":                   rig.Spec([]string{"{type: skills, config: {paths: [first, second]}}"}),
		"first/.claude/bake/SKILL.md": strings.Replace(skill("bake"), "About", "Not about", 1),
		"second/bake/SKILL.md":        skill("bake"),
	}.Plan(t)
	if got := runner.Preview(plan, nil).System; !strings.HasSuffix(got, "\n- bake: About bake.") {
		t.Errorf("the system prompt is %q", got)
	}
}

func TestSkillsAreFoundWhereCollectionsKeepThem(t *testing.T) {
	path := rig.Files{
		"main.yaml":                            rig.Spec([]string{layer}),
		"skills/.curated/a/SKILL.md":           skill("a"),
		"skills/.claude/skills/b/SKILL.md":     skill("b"),
		"skills/plugins/one/skills/c/SKILL.md": skill("c"),
		"skills/node_modules/d/SKILL.md":       skill("d"),
	}.Write(t)
	root := filepath.Join(filepath.Dir(path), "skills")
	if err := os.Symlink(root, filepath.Join(root, "loop")); err != nil {
		t.Skip(err)
	}
	plan := rig.Load(t, path)
	if got := runner.Preview(plan, nil).System; !strings.HasSuffix(got, "name.\n- a: About a.\n- b: About b.\n- c: About c.") || len(plan.Warnings) > 0 {
		t.Errorf("got %q and %v", got, plan.Warnings)
	}
}
