package session

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/blobs"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/runner"
)

// A storedRequest is the part of a request that can wait in a queue. Most of it
// is what the run's first event will have.
type storedRequest struct {
	Start   runner.RunStarted `json:"start"`
	Mode    runner.Mode       `json:"mode,omitempty"`
	Abandon bool              `json:"abandon,omitempty"`

	// The rest is no part of a request's digest.
	Plan       string   `json:"plan,omitempty"` // the digest of the one that accepted it
	Warnings   []string `json:"warnings,omitempty"`
	Needs      []string `json:"needs,omitempty"`      // its fields that cannot be stored
	Unscreened bool     `json:"unscreened,omitempty"` // its text has yet to pass a screen
	// Context is that of a session which has had no run here, so that it can be deleted by that.
	Context map[string]any `json:"context,omitzero"`
}

func storedOf(r *runner.Request) storedRequest {
	start := runner.RunStarted{
		Prompt: r.Prompt, Attachments: r.Attachments, History: r.History, Inputs: r.Inputs, Answers: r.Answers,
		AllowDrift: r.AllowDrift, Limits: r.Limits, Tools: r.Tools,
	}
	return storedRequest{Start: start, Mode: r.Mode, Abandon: r.Abandon}
}

// encodeQueued returns a request as it waits in the store, with no secret in it. With
// isFirst the store has no earlier run of its session.
func encodeQueued(plan *compositor.Plan, req runner.Request, isFirst bool) ([]byte, error) {
	req = runner.MaskRequest(plan, req)
	stored := storedOf(&req)
	stored.Plan = specVersion(plan)
	stored.Start.By = req.By
	stored.Start.SnapshotDigest = req.Hosting.SnapshotDigest
	stored.Warnings = req.Hosting.Warnings
	stored.Needs = unstorable(&req)
	stored.Unscreened = runner.ScreensInput(plan, req)
	if isFirst {
		stored.Context = runner.ContextValues(plan, req)
	}
	return stored.encode()
}

func (s storedRequest) encode() ([]byte, error) { return encodeWithResults(&s, &s.Start.Answers) }

// decodeQueued is the inverse of encodeQueued.
func decodeQueued(data []byte) (storedRequest, error) {
	stored, err := blobs.Decode(data, unmarshal[storedRequest])
	if err == nil && len(stored.Context) > 0 { // its numbers have to stay exact
		err = decode([]byte(gjson.GetBytes(data, "context").Raw), &stored.Context)
	}
	return stored, err
}

// unstorable names the fields of a request that change what its run may do, and
// that are code or must not be stored.
func unstorable(r *runner.Request) []string {
	var fields []string
	if r.Guard != nil {
		fields = append(fields, "Guard")
	}
	if len(r.Middleware) > 0 {
		fields = append(fields, "Middleware")
	}
	if len(r.Secrets) > 0 {
		fields = append(fields, "Secrets")
	}
	if r.Intercept != nil {
		fields = append(fields, "Intercept")
	}
	if r.Model != nil {
		fields = append(fields, "Model")
	}
	return fields
}

// fill completes the request of whoever executes the run, which has its Snapshot.
// That request's own Limits and Tools hold only where nothing else sets them.
func (s *storedRequest) fill(r *runner.Request) {
	r.By = s.Start.By
	r.Prompt = s.Start.Prompt
	r.Attachments = s.Start.Attachments
	r.History = s.Start.History
	r.Inputs = s.Start.Inputs
	r.Answers = s.Start.Answers
	r.Mode = s.Mode
	r.Abandon = s.Abandon
	r.Limits = r.Limits.Override(s.Start.Limits)
	keepsChoice := r.Snapshot.Tools != nil && !prompts(r) // the runner does, if Tools is nil
	if s.Start.Tools != nil || keepsChoice {
		r.Tools = s.Start.Tools
	}
	r.Hosting.SnapshotDigest = s.Start.SnapshotDigest
	r.AllowDrift = r.AllowDrift || s.Start.AllowDrift
	r.Hosting.Warnings = s.Warnings
}

// specVersion tells one version of a spec, in one environment, from another.
// It leaves out the values of secrets, which may be rotated. It is empty for no plan.
func specVersion(plan *compositor.Plan) string {
	if plan == nil {
		return ""
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %s ", plan.Spec.ModelChoice, schema.Text(plan.Spec.Inputs))
	for _, l := range plan.Layers {
		variables := secret.Set(plan.Secrets).Redact(fmt.Sprintf("%q", l.Variables))
		fmt.Fprintf(sum, "%q %q %s ", l.Name, l.Digest, variables)
	}
	return hex.EncodeToString(sum.Sum(nil)[:12])
}

// digest tells the request from any that asks for something else.
func (s *submission) digest() string {
	req := s.req.Request
	req.AllowDrift = false // it may be added to a command that is repeated
	req.Answers = withoutApprovers(req.Answers)
	request, _ := storedOf(&req).encode() // the runner refuses what does not encode
	name := ""
	if s.plan != nil {
		name = s.plan.Spec.Name
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q ", name, s.req.Session, s.req.Fork)
	if given := req.Snapshot; given != nil {
		fmt.Fprintf(sum, "%q %d %q ", given.Session, given.Revision, lastRun(given))
	}
	if s.req.AtRevision != nil {
		fmt.Fprintf(sum, "at %d ", *s.req.AtRevision)
	}
	if p := s.host.principal; p != nil && !p.NameIsShared && !p.Local { // nobody gets another's run by its key
		fmt.Fprintf(sum, "by %q ", p.Name)
	}
	sum.Write(request)
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// withoutApprovers returns answers as their sender gave them, since a group may change between
// a request and its repeat.
func withoutApprovers(answers runner.Answers) runner.Answers {
	answers.Approvals = maps.Clone(answers.Approvals)
	for id, approval := range answers.Approvals {
		approval.Approver = nil
		answers.Approvals[id] = approval
	}
	return answers
}
