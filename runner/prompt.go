package runner

import (
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
)

// Preview returns the first request that a plan would send if it were given no
// prompt, as far as that is known without entering its layers.
func Preview(plan *compositor.Plan, inputs map[string]any) *llm.Request {
	req := new(llm.Request)
	var user string
	req.System, user = prompts(declared[Instructor](plan), inputs)
	if user != "" {
		req.Messages = []*llm.Message{{Role: llm.RoleUser, Text: user}}
	}
	for _, tool := range DeclaredTools(plan) {
		req.Tools = append(req.Tools, tool.offer())
	}
	for _, shaper := range declared[Shaper](plan) {
		tool, _ := shaper.Shape()
		req.Tools = append(req.Tools, tool)
		req.Output = outputOf(shaper)
	}
	return req
}

func prompts(instructors []Instructor, inputs map[string]any) (system, user string) {
	var systems, suffixes, users []string
	for _, instructor := range instructors {
		part := instructor.Instructions(inputs)
		systems = append(systems, part.System)
		suffixes = append(suffixes, part.Suffix)
		users = append(users, part.User)
	}
	slices.Reverse(suffixes)
	return paragraphs(append(systems, suffixes...)), paragraphs(users)
}

func paragraphs(parts []string) string {
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}
