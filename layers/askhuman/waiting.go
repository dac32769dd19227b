package askhuman

import (
	"encoding/json"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// FormOf returns the form of a call that waits for a person's answer, or nil
// for any other call.
func FormOf(call runner.DeferredCall) *Form {
	if call.Name != ToolName || call.Kind != snapshot.KindResult {
		return nil
	}
	normal, err := normalise(call.Args) // a snapshot may have been edited
	form := new(Form)
	if err != nil || json.Unmarshal(normal, form) != nil {
		return nil
	}
	return form
}
