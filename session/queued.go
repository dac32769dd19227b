package session

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
)

// A storedRequest is the part of a request that can wait in a queue. Most of it
// is what the run's first event will have.
type storedRequest struct {
	Start   runner.RunStarted `json:"start"`
	Mode    runner.Mode       `json:"mode,omitempty"`
	Abandon bool              `json:"abandon,omitempty"`

	// The rest is no part of a request's digest.
	Plan     string   `json:"plan,omitempty"` // the digest of the one that accepted it
	Warnings []string `json:"warnings,omitempty"`
	Needs    []string `json:"needs,omitempty"` // its fields that cannot be stored
}

func storedOf(r *runner.Request) storedRequest {
	start := runner.RunStarted{Prompt: r.Prompt, Attachments: r.Attachments, Inputs: r.Inputs, Answers: r.Answers, AllowDrift: r.AllowDrift}
	return storedRequest{Start: start, Mode: r.Mode, Abandon: r.Abandon}
}

// encodeQueued returns a request as it waits in the store, with no secret in it.
func encodeQueued(plan *compositor.Plan, req runner.Request) ([]byte, error) {
	req = runner.Mask(plan, req)
	stored := storedOf(&req)
	stored.Plan = planDigest(plan)
	stored.Warnings = req.Warnings
	stored.Needs = unstorable(&req)
	return schema.Encode(stored)
}

// unstorable names the fields of a request that are code, and that change what
// its run may do.
func unstorable(r *runner.Request) []string {
	var fields []string
	if r.Guard != nil {
		fields = append(fields, "Guard")
	}
	if r.Intercept != nil {
		fields = append(fields, "Intercept")
	}
	if r.Model != nil {
		fields = append(fields, "Model")
	}
	return fields
}

// fill completes the request of whoever executes the run.
func (s *storedRequest) fill(r *runner.Request) {
	r.Prompt = s.Start.Prompt
	r.Attachments = s.Start.Attachments
	r.Inputs = s.Start.Inputs
	r.Answers = s.Start.Answers
	r.Mode = s.Mode
	r.Abandon = s.Abandon
	r.AllowDrift = r.AllowDrift || s.Start.AllowDrift
	r.Warnings = s.Warnings
}

// planDigest tells one version of a spec from another. It is empty for no plan.
func planDigest(plan *compositor.Plan) string {
	if plan == nil {
		return ""
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %s ", plan.Spec.ModelChoice, schema.Text(plan.Spec.Inputs))
	for _, l := range plan.Layers {
		fmt.Fprintf(sum, "%q %q ", l.Name, l.Digest)
	}
	return hex.EncodeToString(sum.Sum(nil)[:12])
}

// digest tells the request from any that asks for something else.
func (t *target) digest() string {
	req := t.req.Request
	req.AllowDrift = false                      // it may be added to a command that is repeated
	request, _ := schema.Encode(storedOf(&req)) // the runner refuses what does not encode
	name := ""
	if t.plan != nil {
		name = t.plan.Spec.Name
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q ", name, t.req.Session, t.req.Fork)
	if s := req.Snapshot; s != nil {
		fmt.Fprintf(sum, "%q %d %q ", s.Session, s.Revision, lastRun(s))
	}
	sum.Write(request)
	return hex.EncodeToString(sum.Sum(nil)[:16])
}
