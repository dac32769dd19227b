package spec_test

import (
	"path/filepath"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestVariablesLeaveOutOnlyWhatIsPlainlyACredential(t *testing.T) {
	t.Setenv("MY_TOKEN", "t")
	t.Setenv("A", "a")
	t.Setenv("URL", "https://ann:p@ss@host/path?key=1&b=2")
	for name, test := range map[string]struct {
		notSecret, http string
		want            []string
	}{
		"a path":                  {"[]", `{url: "https://host/${env.A}"}`, []string{"A=a"}},
		"a body":                  {"[]", `{url: "https://host", body: {list: ["${env.A}", "${env.A}"]}}`, []string{"A=a"}},
		"a password":              {"[]", `{url: "https://ann:${env.A}@host"}`, []string{"A="}},
		"a query":                 {"[]", `{url: "https://host?key=${env.A}"}`, []string{"A="}},
		"a header":                {"[]", `{url: "https://host", headers: {Key: "${env.A}"}}`, []string{"A="}},
		"a whole URL":             {"[]", `{url: "${env.URL}"}`, []string{"URL=https://host/path?key=&b=2"}},
		"another query":           {"[]", `{url: "https://host?key=1&stage=${env.A}"}`, []string{"A=a"}},
		"another header":          {"[]", `{url: "https://host", headers: {Stage: "${env.A}"}}`, []string{"A=a"}},
		"authorization":           {"[]", `{url: "https://host", headers: {Authorization: "Token ${env.A}"}}`, []string{"A="}},
		"its name":                {"[]", `{url: "https://host", body: {k: "${env.MY_TOKEN}"}}`, []string{"MY_TOKEN="}},
		"a secret URL":            {"[]", `{url: "https://host", body: {secret: "${env.URL}"}}`, []string{"URL=https://host"}},
		"a URL in a text":         {"[]", `{url: "https://host", body: {db: "at db://u:${env.A}@host"}}`, []string{"A="}},
		"a host after a password": {"[]", `{url: "https://u:p@${env.A}/@me"}`, []string{"A=a"}},
		"under not_secret":        {"[A]", `{url: "https://host", headers: {Key: "${env.A}"}}`, []string{"A=a"}},
	} {
		t.Run(name, func(t *testing.T) {
			notSecret := "not_secret: " + test.notSecret + "\n"
			layers := "layers:" + rig.Model + "- {type: tools, config: {tools: [{name: t, http: " + test.http + "}]}}"
			rig.Equal(t, rig.Plan(t, notSecret+layers).Layer("tools").Variables, test.want)

			caller := rig.Plan(t, notSecret+"layers:"+rig.Model+"- {type: agent, config: {spec: a.yaml}}\n-- a.yaml --\n"+layers)
			rig.Equal(t, caller.Children()[0].Layer("tools").Variables, test.want)
		})
	}
}

func TestAPathInAVariableCountsFromTheOutermostSpec(t *testing.T) {
	path := rig.Files{
		"main.yaml":  "layers:" + rig.Model + "- {type: agent, config: {spec: sub/a.yaml}}",
		"sub/a.yaml": "layers:" + rig.Model + `- {type: context, config: {values: {a: "${env.BELOW}", b: "${env.OUTSIDE}"}}}`,
	}.Write(t)
	outside := t.TempDir()
	t.Setenv("BELOW", filepath.Join(filepath.Dir(path), "data"))
	t.Setenv("OUTSIDE", outside)
	rig.Equal(t, rig.Load(t, path).Children()[0].Layer("context").Variables, []string{"BELOW=./data", "OUTSIDE=" + outside})
}

func TestAVariableUnderSecretsIsComparedOnlyUnderNotSecret(t *testing.T) {
	t.Setenv("A", "a-0123456789")
	const layers = "layers:" + rig.Model + `
- {type: workspace, config: {key: "${env.USER_ID:-ann}", sandbox: off}}
- {type: shell, config: {secrets: [A]}}`
	plan := rig.Plan(t, layers)
	rig.Equal(t, plan.Layer("shell").Variables, []string{"A="})
	rig.Equal(t, plan.Layer("workspace").Variables, []string{"USER_ID=ann"})
	rig.Equal(t, rig.Plan(t, "not_secret: A\n"+layers).Layer("shell").Variables, []string{"A=a-0123456789"})
}
