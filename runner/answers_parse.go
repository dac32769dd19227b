package runner

import (
	"encoding/json"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/spec"
)

// ParseAnswers reads answers in JSON or YAML. An approval may be a bare true or
// false. The name is the file's, for errors.
func ParseAnswers(name string, data []byte) (Answers, error) {
	var file struct {
		Calls     map[string]json.RawMessage `json:"calls"`
		Errors    map[string]string          `json:"errors"`
		Approvals map[string]json.RawMessage `json:"approvals"`
	}
	if err := spec.Unmarshal(name, data, &file); err != nil {
		return Answers{}, Errorf(CodeInvalidRequest, "%v", err)
	}
	a := Answers{Calls: map[string]any{}, Errors: file.Errors, Approvals: map[string]Approval{}}
	for id, result := range file.Calls {
		a.Calls[id] = result
	}
	for id, raw := range file.Approvals {
		var approval Approval
		var bare bool
		if approval.Approved, bare = schema.ParseBool(strings.Trim(string(raw), `"`)); !bare && spec.Unmarshal(name, raw, &approval) != nil {
			return Answers{}, Errorf(CodeInvalidRequest, "%s: approvals.%s: expected true, false or {approved, message, by}", name, id)
		}
		a.Approvals[id] = approval
	}
	return a, nil
}

// UnmarshalJSON is [ParseAnswers].
func (a *Answers) UnmarshalJSON(data []byte) (err error) {
	*a, err = ParseAnswers("answers", data)
	return err
}
