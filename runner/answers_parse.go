package runner

import (
	"encoding/json"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/spec"
)

// answerLevels is how deep a file of answers is read value by value: its root,
// its three maps, and their entries. What a result holds stays text.
const answerLevels = 3

// ParseAnswers reads answers in JSON or YAML. An approval may be a bare true or
// false. The name is the file's, for errors.
//
// It refuses more than 100,000 answers. In YAML that limit counts the values
// inside the results too.
func ParseAnswers(name string, data []byte) (Answers, error) {
	if err := yamltree.CheckValues(data, answerLevels); err != nil {
		return Answers{}, Errorf(CodeInvalidRequest, "%s: %v", name, err)
	}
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
		approval, ok := parseApproval(raw)
		if !ok {
			return Answers{}, Errorf(CodeInvalidRequest, "%s: approvals.%s: expected true, false or {approved, message, by, args}", name, id)
		}
		a.Approvals[id] = approval
	}
	return a, nil
}

func parseApproval(raw json.RawMessage) (approval Approval, ok bool) {
	if approved, isBare := schema.ParseBool(strings.Trim(string(raw), `"`)); isBare {
		return Approval{Approved: approved}, true
	}
	if yamltree.CheckValues(raw, yamltree.AllLevels) != nil {
		return Approval{}, false
	}
	var given struct {
		Approved bool            `json:"approved" required:"true"`
		Message  string          `json:"message"`
		By       string          `json:"by"`
		Args     json.RawMessage `json:"args"`
		Approver *Approver       `json:"approver"` // as in a stored result; a principal's own replaces it
	}
	err := spec.Unmarshal("approval", raw, &given)
	approval = Approval{Approved: given.Approved, Message: given.Message, By: given.By, Approver: given.Approver}
	_ = approval.Args.UnmarshalJSON(given.Args) // it cannot fail
	return approval, err == nil
}

// UnmarshalJSON is [ParseAnswers].
func (a *Answers) UnmarshalJSON(data []byte) (err error) {
	*a, err = ParseAnswers("answers", data)
	return err
}
