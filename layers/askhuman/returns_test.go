package askhuman_test

import (
	"encoding/json"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func TestEveryAnswerFitsWhatTheToolReturns(t *testing.T) {
	for _, tool := range runner.DeclaredTools(start(t, "").Plan) {
		form, err := tool.Prepare(json.RawMessage(`{"question":"Go?","fields":[{"name":"why"}]}`))
		rig.Must(t, err)
		refined, err := tool.ReturnsFor(form)
		rig.Must(t, err)
		for _, answer := range []string{
			`"because"`, `{"values":{"why":"because"},"message":"hi"}`, `{"status":"cancelled"}`, `{"status":"unavailable"}`, string(tool.Expired),
		} {
			result, err := tool.Accept(form, json.RawMessage(answer))
			rig.Must(t, err)
			rig.Must(t, spec.Schema(tool.Returns).Validate([]byte(result.Content)))
			rig.Must(t, spec.Schema(refined).Validate([]byte(result.Content)))
		}
	}
}
