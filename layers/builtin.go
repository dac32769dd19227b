// Package layers gathers the built-in layer types. Each is a package below this
// one; a program that wants only some of them registers just those with
// [compositor.NewRegistry], and links no others.
package layers

import (
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/agent"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/layers/credential"
	"github.com/compose/compose/layers/documents"
	"github.com/compose/compose/layers/files"
	"github.com/compose/compose/layers/flow"
	"github.com/compose/compose/layers/guardrail"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/history/tiktoken"
	"github.com/compose/compose/layers/knowledge"
	"github.com/compose/compose/layers/mcp"
	"github.com/compose/compose/layers/memory"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/layers/openapi"
	"github.com/compose/compose/layers/output"
	"github.com/compose/compose/layers/policy"
	"github.com/compose/compose/layers/prompt"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/layers/schedule"
	"github.com/compose/compose/layers/shell"
	"github.com/compose/compose/layers/skills"
	"github.com/compose/compose/layers/timer"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/layers/workspace"
)

// Builtin returns a registry of every built-in type and provider. Specs can
// name the given Go functions as tools.
func Builtin(functions ...tools.Function) compositor.Registry {
	return compositor.NewRegistry(
		agent.Type(),
		askhuman.Type(),
		credential.Type(),
		files.Type(),
		flow.Type(),
		guardrail.Type(),
		history.Type(history.WithTokenizer(tiktoken.Count)),
		knowledge.Type(),
		mcp.Type(),
		memory.Type(memory.WithTokenizer(tiktoken.Count)),
		model.Type(providers()...),
		openapi.Type(),
		output.Type(),
		policy.Type(),
		prompt.Type(),
		runcontext.Type(),
		schedule.Type(),
		shell.Type(),
		skills.Type(),
		timer.Type(),
		tools.Type(functions...),
		workspace.Type(),
	).WithDocumentReader(documents.Read)
}
