package eval

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/schema"
)

// A Variant is a spec with a model.
type Variant struct {
	Path  string
	Model string // that was asked for in place of the spec's own, if one was
	Plan  *compositor.Plan

	name string
}

// nameVariants calls each variant by its spec's name, or by its path if another spec has that
// name too, and by the model that was asked for.
func nameVariants(variants []Variant) {
	taken := map[string]int{}
	for i := range variants {
		v := &variants[i]
		v.name = v.Plan.Spec.Name
		if slices.ContainsFunc(variants, func(other Variant) bool { return other.Plan.Spec.Name == v.name && other.Path != v.Path }) {
			v.name = v.Path
		}
		if v.Model != "" {
			v.name += "@" + v.Model
		}
		taken[v.name]++
		if taken[v.name] > 1 {
			v.name += fmt.Sprint("#", taken[v.name])
		}
	}
}

func digest(parts ...any) string {
	sum := sha256.Sum256([]byte(schema.Text(parts)))
	return fmt.Sprintf("%x", sum[:12])
}

// fileDigest is empty for a file that cannot be read.
func fileDigest(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// behaviourDigest covers all that could change a variant's scores, since a stored try is used again
// only if that is the same. Beside [batch.SpecDigest], it has the values of the environment's
// variables, the programs that the spec names, the files of its skills and the documents that it
// searches. It leaves out credentials, and files that the runs themselves may write.
func behaviourDigest(ctx context.Context, plan *compositor.Plan) (string, error) {
	parts := []any{batch.SpecDigest(plan)}
	for _, p := range withSubAgents(plan) {
		for _, l := range p.Layers {
			parts = append(parts, l.Variables)
		}
	}
	for _, path := range plan.Files {
		if isProgram(path) {
			parts = append(parts, fileDigest(path))
		}
	}
	ofSkills, err := skillFiles(plan)
	if err != nil {
		return "", err
	}
	documents, err := documentsOf(ctx, plan)
	for _, path := range slices.Concat(ofSkills, documents) {
		parts = append(parts, filepath.Base(path), fileDigest(path))
	}
	return digest(parts...), err
}

var scriptEndings = []string{".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".ps1", ".jq", ".awk"}

// isProgram tells a command's script from a file that the command may write to, and that
// would make each try outdate all the others.
func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || slices.Contains(scriptEndings, filepath.Ext(path)))
}

func withSubAgents(plan *compositor.Plan) []*compositor.Plan {
	all := []*compositor.Plan{plan}
	for _, child := range plan.Children() {
		all = append(all, withSubAgents(child)...)
	}
	return all
}

// documentsOf lists the files that a plan and its sub-agents search.
func documentsOf(ctx context.Context, plan *compositor.Plan) ([]string, error) {
	var all []string
	for _, p := range withSubAgents(plan) {
		for _, l := range p.Layers {
			knowledge, ok := l.Value.(optional.KnowledgeLayer)
			if !ok {
				continue
			}
			paths, err := knowledge.Documents(ctx)
			if err != nil {
				return nil, err
			}
			all = append(all, paths...)
		}
	}
	return all, nil
}
