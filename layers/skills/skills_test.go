package skills_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

const layer = "{type: skills, config: {paths: skills}}"

var calls = rig.Calls

func skill(name string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: About %[1]s.\n---\nHow to %[1]s with ${env.HOME}.\n", name)
}

// shelf has the skills bake and brew, and a spec.
func shelf(spec string) rig.Files {
	return rig.Files{
		"main.yaml": spec, "skills/bake/SKILL.md": skill("bake"), "skills/bake/notes/oven.txt": "220 degrees",
		"skills/drinks/brew/skill.md": skill("brew"), "skills/.git/old/SKILL.md": "", "skills/bake/sample/SKILL.md": "",
	}
}

// spy is a model that makes a call on each turn, and notes its system prompts.
type spy struct {
	calls   []string
	systems []string
}

func (*spy) Info() llm.Info { return llm.Info{ContextWindow: 4000} }

func (s *spy) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	s.systems = append(s.systems, req.System)
	resp := &llm.Response{Message: llm.Message{Text: "ok"}}
	if len(s.calls) > 0 {
		name, args, _ := strings.Cut(s.calls[0], " ")
		resp.Message.Calls, s.calls = []llm.Call{{Name: name, Args: []byte(args)}}, s.calls[1:]
	}
	return resp, nil
}

func TestActiveSkillOutlastsCompactionAndResume(t *testing.T) {
	spec := rig.Spec([]string{layer, "{type: tools, config: {tools: [{func: long}]}}"})
	spec = strings.Replace(spec, "type: history", "{type: history, config: {compaction: {summary: extractive}}}", 1)
	long := tools.Func("long", "", func(context.Context, struct{}) (string, error) { return strings.Repeat("word ", 300), nil })
	path := shelf(spec).Write(t)
	model := &spy{calls: append([]string{`skill_activate {"name":"bake"}`}, slices.Repeat([]string{"long {}"}, 20)...)}
	o := rig.Run(t, rig.Load(t, path, tools.Type(long)), runner.Request{Prompt: "go", Model: model}, runner.Succeeded)
	if !slices.ContainsFunc(o.Events, func(e runner.Event) bool { return e.Type == "compacted" }) {
		t.Fatal("nothing was compacted")
	}
	if data, _ := o.Snapshot.Marshal(); strings.Contains(string(data), "How to") {
		t.Error("the snapshot holds instructions")
	}
	rig.Run(t, rig.Load(t, path, tools.Type(long)), runner.Request{Prompt: "again", Snapshot: o.Snapshot, Model: model}, runner.Succeeded)

	before := model.systems[0]
	if !strings.HasSuffix(before, "name.\n- bake: About bake.\n- brew: About brew.") {
		t.Errorf("the first system prompt is %q", before)
	}
	for i, got := range model.systems[1:] {
		if want := before + "\n\n<skill name=\"bake\">\nHow to bake with ${env.HOME}.\n</skill>"; got != want {
			t.Fatalf("system prompt %d is %q", i+2, got)
		}
	}
}

func TestOnlyAnActiveSkillsFilesAreReadableAndNoneWritable(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	path := shelf(rig.Spec([]string{layer, "{type: workspace}", "{type: files}"})).Write(t)
	dir, _ := filepath.EvalSymlinks(filepath.Join(filepath.Dir(path), "skills"))
	oven := filepath.Join(dir, "bake", "notes", "oven.txt")
	read := fmt.Sprintf(`file_read {"path":%q}`, oven)
	model := &spy{calls: []string{
		read, `skill_activate {"name":"bakke"}`, `skill_activate {"name":"bake"}`,
		fmt.Sprintf(`file_write {"path":%q,"content":"cold"}`, oven), fmt.Sprintf(`file_read {"path":%q}`, filepath.Join(dir, "drinks", "brew", "skill.md")), read,
	}}
	plan := rig.Load(t, path)
	o := rig.Run(t, plan, runner.Request{Prompt: "go", Model: model}, runner.Succeeded)
	first := o.Results()
	model.calls = []string{read}
	o = rig.Run(t, plan, runner.Request{Prompt: "again", Snapshot: o.Snapshot, Model: model}, runner.Succeeded)
	for i, want := range []string{"error: ", `did you mean "bake"?`, "is active", "error: ", "error: ", "220 degrees", "220 degrees"} {
		if got := append(first, o.Results()...)[i]; !strings.Contains(got, want) {
			t.Errorf("result %d: want %q in %q", i, want, got)
		}
	}
	if want := filepath.Join(dir, "bake") + ", which holds:\nnotes/oven.txt\n"; !strings.Contains(model.systems[3], want) {
		t.Errorf("want %q in %q", want, model.systems[3])
	}
}

func TestSkillThatIsGoneIsAWarning(t *testing.T) {
	path := shelf(rig.Spec([]string{layer}, calls("skill_activate {name: bake}", "skill_activate {name: brew}"))).Write(t)
	o := rig.Run(t, rig.Load(t, path), runner.Request{Prompt: "go"}, runner.Succeeded)
	if err := os.RemoveAll(filepath.Join(filepath.Dir(path), "skills", "bake")); err != nil {
		t.Fatal(err)
	}
	model := new(spy)
	o = rig.Run(t, rig.Load(t, path), runner.Request{Prompt: "again", Snapshot: o.Snapshot, Model: model}, runner.Succeeded)
	if got := strings.Join(o.Warnings(), "\n"); !strings.Contains(got, `the skill "bake" was active, and is gone`) || !strings.Contains(got, "since the last run") {
		t.Errorf("the warnings are %q", got)
	}
	if !strings.Contains(model.systems[0], "How to brew") {
		t.Errorf("the other skill is not in %q", model.systems[0])
	}
}

func one(content string) rig.Files {
	return rig.Files{"main.yaml": rig.Spec([]string{layer}), "skills/bake/SKILL.md": content}
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	for content, c := range map[string]struct{ entry, warning string }{
		"\ufeff---\r\nname: bake\r\ndescription: Bread.\r\n---\r\nKnead.":              {"bake: Bread.", ""},
		"\n--- \nname: bake\ndescription: >-\n  Bread\n  and cake.\n---":               {"bake: Bread and cake.", ""},
		"---\ndescription: Use when: \"C\\\" #1,\n  or so\nname: bake\n---\n---\n":     {`bake: Use when: "C\" #1, or so`, ""},
		"---\nname: bake\ndescription: 'It''s'\nmetadata: {a: 1}\nlicense: MIT\n---\n": {"bake: It's", ""},
		"---\ndescription: Bread.\n---\n":                                              {"bake: Bread.", "should be that of the folder"},
		"---\nname: Baking\ndescription: Bread.\n---\n":                                {"Baking: Bread.", "should be that of the folder"},
	} {
		plan := one(content).Plan(t)
		if got := runner.Preview(plan, nil).System; !strings.HasSuffix(got, "\n- "+c.entry) {
			t.Errorf("%q gives %q", content, got)
		}
		if got := fmt.Sprint(plan.Warnings); (len(plan.Warnings) > 0) != (c.warning != "") || !strings.Contains(got, c.warning) {
			t.Errorf("%q has the warnings %s", content, got)
		}
	}
}

func TestWrongSkills(t *testing.T) {
	for want, files := range map[string]rig.Files{
		"skills/bake/SKILL.md must begin with its name and description": one("# Baking\n"),
		`skills/bake/SKILL.md has no "description"`:                     one("---\nname: bake\n---\n"),
		`SKILL.md has no "description", by`:                             one("---\n---\n"),
		"is larger than 1 MiB":                                          one(skill("bake") + strings.Repeat("x", 1<<20)),
		"the name is longer than 64":                                    one(skill(strings.Repeat("x", 65))),
		"cannot read the folder skills":                                 {"main.yaml": rig.Spec([]string{layer})},
		"there is no SKILL.md in skills":                                {"main.yaml": rig.Spec([]string{layer}), "skills/README.md": ""},
	} {
		if got := files.Problems(t); !strings.HasPrefix(got, "main.yaml:2:") || !strings.Contains(got, want) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}

func TestExampleActivatesItsSkill(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	o := rig.Run(t, rig.Load(t, "../../examples/compositions/skills.yaml"), runner.Request{}, runner.Succeeded)
	if got := o.Results()[0]; !strings.Contains(got, "release-notes is active") {
		t.Errorf("the result is %q", got)
	}
}
