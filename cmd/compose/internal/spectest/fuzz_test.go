package spectest_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/compose/compose/cmd/compose/internal/spectest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/spec"
)

// The cases are only checked. To run one could start a real tool.
func FuzzAMistakeInATestFileHasAPlace(f *testing.F) {
	const starter = "../starter/templates/flow"
	dir := f.TempDir()
	source, err := os.ReadFile(starter + ".yaml")
	rig.Must(f, err)
	rig.Must(f, os.WriteFile(filepath.Join(dir, "a.yaml"), source, 0o644))
	cases, err := os.ReadFile(starter + ".test.yaml")
	rig.Must(f, err)

	f.Add(cases)
	f.Add([]byte(`{env: {A: b}, stub_layers: tools, stubs: [{tool: send_reply, error: no, once: true}], cases: [{name: a}]}`))
	f.Add([]byte(`cases: [{name: a, now: "2030-01-01T09:00:00Z", inputs: {ticket: t}, script: [{text: b}], verdicts: [{pass: true}],
  then: [{advance: 1d}, {signal: s, value: 1}, {answer: {step: "send[0]", approve: true, edit: {text: c}}}, {expect: {waiting: [{step: a/b}]}}],
  expect: {error: step_failed, output_matches: "^a", output_schema: {type: object}, no_calls: [{tool: send_reply, args: {text: 1}}]}}]`))
	f.Fuzz(func(t *testing.T, file []byte) {
		path := filepath.Join(dir, "a.test.yaml")
		rig.Must(t, os.WriteFile(path, file, 0o644))
		suite, err := spectest.Load(path, spectest.Offline)
		if err == nil {
			rig.Must(t, suite.Plan.Close())
			return
		}
		problems, _ := errors.AsType[spec.Problems](err)
		if len(problems) == 0 || problems[0].File == "" || problems[0].Line < 1 {
			t.Errorf("an error with no place: %v", err)
		}
	})
}
