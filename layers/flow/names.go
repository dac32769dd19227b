package flow

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/runner"
)

// Sessions store the names and digests that this file makes. A change to any
// formula here would make strangers of the steps in every unfinished flow.

// digestedKeys are those whose values a step's digest covers, beside the
// conditions of a switch.
var digestedKeys = []string{
	"if", "call", "with", "schema", "generate", "system", "model", "attachments",
	"value", "for_each", "as", "until", "return", "fail", "sleep", "wait_for", "timeout",
}

// written returns what a step's digest is made of. A key that only repeats its
// default is left out, as is a null that stands for no value.
func (r *reader) written(step *Step, kind tree.Kind) map[string]any {
	fields := step.fields()
	written := map[string]any{}
	for _, key := range digestedKeys {
		if value := r.valueOf(fields[key]); value != nil {
			written[key] = value
		}
	}
	if arguments, ok := written["with"].(map[string]any); ok && len(arguments) == 0 {
		delete(written, "with")
	}
	if step.Model == runner.MainModel {
		delete(written, "model")
	}
	if step.As == "item" {
		delete(written, "as")
	}
	delete(written, "attachments")
	if len(step.Attachments) > 0 {
		written["attachments"] = step.Attachments // a list, even if it is written as one name
	}
	if kind == tree.Switch {
		conditions := make([]any, len(step.Switch))
		for i := range step.Switch {
			conditions[i] = r.valueOf(&step.Switch[i].When)
		}
		written["switch"] = conditions
	}
	if _, given := written[string(kind)]; !given {
		written[string(kind)] = nil
	}
	return written
}

// valueOf returns a field's JSON value as it is written, or nil if it has none.
func (r *reader) valueOf(field any) any {
	value, _ := schema.Decode(r.source.Written(field)) // it fails only for a key that is left out
	return value
}

// digest fingerprints a JSON value, whatever the order of its keys.
func digest(value any) string {
	canonical, _ := schema.Encode(value) // a decoded value always encodes
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:12])
}

// assignNames gives a name to each of one parent's steps, and to those inside
// them. The parent of the outermost steps is "". taken has the names so far.
func assignNames(parent string, siblings []*tree.Step, taken map[string]bool) {
	earlier := map[string]int{} // by digest
	for _, step := range siblings {
		step.Name = step.ID
		if step.ID == "" {
			step.Name = freeName(parent, step, earlier[step.Digest], taken)
		}
		taken[step.Name] = true
		earlier[step.Digest]++
		assignNames(step.Name, step.Children(), taken)
	}
}

// freeName names a step that has no id. twins is the number of its earlier
// siblings with the same digest.
func freeName(parent string, step *tree.Step, twins int, taken map[string]bool) string {
	prefix := strings.ReplaceAll(cmp.Or(step.Tool, string(step.Kind)), "[", "_")
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%d", parent, step.Digest, twins))
	for {
		name := prefix + "#" + hex.EncodeToString(sum[:3])
		if !taken[name] {
			return name
		}
		sum = sha256.Sum256(sum[:]) // six digits can collide in a long flow
	}
}
