package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/tokens"
	"github.com/compose/compose/layers/history/tiktoken"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func explainCommand() *cobra.Command {
	var inputs inputFlags
	var model modelFlag
	var graph bool
	cmd := &cobra.Command{
		Use:               "explain SPEC",
		Short:             "Show a spec's layers, steps, tools, hosts, prompt and tokens, without running it",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSpec,
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := loadPlan(cmd, args[0], model.swap())
			if err != nil {
				return err
			}
			defer plan.Close()
			if graph {
				return printGraph(cmd.OutOrStdout(), plan)
			}
			given, err := inputs.values()
			if err != nil {
				return err
			}
			return terminal.Print(cmd.OutOrStdout(), secret.Set(plan.Secrets).Redact(explain(plan, given)))
		},
	}
	inputs.register(cmd)
	model.register(cmd)
	cmd.Flags().BoolVar(&graph, "graph", false, "print only the spec's flow, as a Mermaid flowchart")
	return cmd
}

// printGraph prints a plan's flow as a Mermaid flowchart.
func printGraph(w io.Writer, plan *compositor.Plan) error {
	flow, ok := inspect.First[drive.Drawer](plan)
	if !ok {
		return badRequest("--graph draws a flow, and %s has no layer of type flow", plan.Spec.File())
	}
	return terminal.Print(w, secret.Set(plan.Secrets).Redact(flow.Graph()))
}

func explain(plan *compositor.Plan, given map[string]any) string {
	var out strings.Builder
	section := func(title string, lines ...string) {
		if body := strings.Join(lines, "\n"); body != "" {
			fmt.Fprintf(&out, "\n%s\n  %s\n", title, strings.ReplaceAll(body, "\n", "\n  "))
		}
	}
	fmt.Fprintln(&out, strings.TrimSuffix(plan.Spec.Name+": "+strings.TrimSpace(plan.Spec.Description), ": "))
	inputs, lines := explainInputs(plan, given)
	section("Inputs", lines...)
	lines, hosts := explainLayers(plan)
	section("Layers", lines...)
	request := runner.Preview(plan, inputs)
	output, byTool := explainOutput(plan, request)
	offered := request.Tools
	if !byTool {
		offered = slices.DeleteFunc(slices.Clone(offered), func(tool llm.Tool) bool { return tool.Name == request.Output.Tool })
	}
	section("Tools", explainTools(plan, offered)...)
	section("Output", output)
	if len(hosts) == 0 {
		hosts = []string{"none"}
	}
	section("Hosts", slices.Compact(slices.Sorted(slices.Values(hosts)))...)
	section("Limits", explainLimits(plan))
	// A flow has no main conversation, and so no system prompt and no first request.
	if !runner.HasFlow(plan) {
		section("System prompt", request.System)
	}
	for _, m := range request.Messages {
		section("User's message, when no prompt is given", m.Text)
	}
	if !runner.HasFlow(plan) {
		section("Tokens", explainTokens(plan, request)...)
	}
	return out.String()
}

// explainLimits lists the limits that bind a plan.
func explainLimits(plan *compositor.Plan) string {
	limits := plan.Spec.Limits
	if runner.HasFlow(plan) {
		limits.MaxSteps = cmp.Or(limits.MaxSteps, spec.DefaultMaxSteps)
		limits.MaxCallsPerTurn = 0
		limits.MaxResultChars = 0
		if !plan.Spec.HasMaxTurns() {
			limits.MaxTurns = 0
			limits.OnLimit = ""
		}
	}
	object, _ := json.Marshal(limits) // plain values always encode
	members := string(object[1 : len(object)-1])
	for _, d := range []spec.Duration{limits.Timeout, limits.TurnTimeout} { // JSON has 10m0s for 10m
		members = strings.ReplaceAll(members, `"`+d.String()+`"`, text.Duration(time.Duration(d)))
	}
	return strings.NewReplacer(`"`, "", "{", "(", "}", ")", ",", ", ", ":", " ").Replace(members)
}

// explainTokens says what the first request takes of the main model's window.
func explainTokens(plan *compositor.Plan, request *llm.Request) []string {
	main, _ := plan.Layer(runner.MainModel).Value.(llm.Model)
	model := llm.Describe(main)
	count := tokens.Counter(func(text string) int { return tiktoken.Count(model.Name, text) })
	system := count(request.System)
	tools := count.Request(&llm.Request{Tools: request.Tools})
	all := count.Request(request)
	lines := []string{fmt.Sprintf("about %d to start with: system prompt %d, tools %d, user's message %d", all, system, tools, all-system-tools)}
	if model.ContextWindow == 0 {
		return append(lines, "the model's window is not known; context_window sets it")
	}
	lines = append(lines, fmt.Sprintf("%.1f%% of the window of %d", 100*float64(all)/float64(model.ContextWindow), model.ContextWindow))
	if history, ok := inspect.First[optional.HistoryLayer](plan); ok && history.Budget(model) > 0 {
		lines = append(lines, fmt.Sprintf("the conversation is compacted above %d", history.Budget(model)))
	}
	return lines
}

// explainInputs returns the inputs with a placeholder for each that has no value.
func explainInputs(plan *compositor.Plan, given map[string]any) (inputs map[string]any, lines []string) {
	inputs, _ = plan.Inputs.Bind(given)
	for _, name := range plan.Inputs.Names() {
		line := fmt.Sprintf("%s = %s", name, schema.Text(inputs[name]))
		if _, ok := inputs[name]; !ok {
			inputs[name] = "<" + name + ">"
			line = name + " (required)"
		}
		lines = append(lines, strings.TrimSpace(line+"  "+gjson.GetBytes(plan.Spec.Inputs[name], "description").Str))
	}
	return inputs, lines
}

// explainLayers describes the layers, with those of sub-agents under theirs.
func explainLayers(plan *compositor.Plan) (lines, hosts []string) {
	for _, layer := range plan.Layers {
		line := fmt.Sprintf("%s (%s)", layer.Name, layer.Type.Name)
		for _, slot := range slices.Sorted(maps.Keys(layer.Deps)) {
			line += fmt.Sprintf("  %s → %s", slot, layer.Deps[slot].Name)
		}
		var below []string
		if explainer, ok := layer.Value.(compositor.Explainer); ok {
			explanation := explainer.Explain()
			below = slices.Clone(explanation.Notes)
			hosts = append(hosts, explanation.Hosts...)
		}
		for owner, tool := range runner.DeclaredTools(plan) {
			if owner == layer && tool.Kind() == runner.KindAgent {
				childLines, childHosts := explainLayers(tool.Agent)
				below = append(below, childLines...)
				hosts = append(hosts, childHosts...)
			}
		}
		lines = append(lines, line)
		for _, note := range below {
			lines = append(lines, "  "+note)
		}
	}
	return lines, hosts
}

// explainOutput says how the main model is asked for a structured output, and
// whether it may be offered a tool for that.
func explainOutput(plan *compositor.Plan, request *llm.Request) (line string, byTool bool) {
	name := request.Output.Tool
	at := slices.IndexFunc(request.Tools, func(tool llm.Tool) bool { return tool.Name == name })
	if at < 0 {
		return "", false
	}
	if runner.HasFlow(plan) {
		return "the flow's own, checked against the output layer's schema", false
	}

	adapter, isKnown := inspect.MainAdapter(plan)
	switch {
	case isKnown && adapter.GivesNativeOutput(request):
		fields := strings.Join(schema.Properties(request.Tools[at].Parameters), ", ")
		return "as JSON text that the provider holds to the schema (" + fields + ")", false
	case isKnown || request.Output.Mode == llm.OutputTool:
		return "by a call of " + name, true
	}
	return "in the provider's own format if the model has one, or else by a call of " + name, true
}

func explainTools(plan *compositor.Plan, offered []llm.Tool) (lines []string) {
	traits := map[string]string{}
	declaredNames := map[string]string{}
	for _, tool := range runner.DeclaredTools(plan) {
		declaredNames[tool.OfferedName()] = tool.Name
		if tool.Confirm {
			traits[tool.Name] += " [needs approval]"
		}
		if tool.Kind() == runner.KindDeferred {
			traits[tool.Name] += " [deferred]"
		}
		if tool.Background && !runner.HasFlow(plan) {
			traits[tool.Name] += " [waits in the background]"
		}
		if tool.Idempotent {
			traits[tool.Name] += " [idempotent]"
		}
	}
	for _, tool := range offered {
		name := cmp.Or(declaredNames[tool.Name], tool.Name)
		signature := fmt.Sprintf("%s(%s)%s", name, strings.Join(schema.Properties(tool.Parameters), ", "), traits[name])
		lines = append(lines, strings.TrimSpace(signature+"  "+text.Line(tool.Description, 70)))
	}
	return lines
}
