package runner

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// A toolbox holds the tools of one conversation in one run.
type toolbox struct {
	offered []llm.Tool
	byName  map[string]boundTool // by the name that the model sees
}

type boundTool struct {
	*Tool
	layer  *compositor.Instance
	hidden bool // the request did not choose it
}

// discoveredPrefix marks the digest of a tool that is known only once its layer is entered.
const discoveredPrefix = "live:" // as stores have it

func isDiscovered(digest string) bool { return strings.HasPrefix(digest, discoveredPrefix) }

func withoutDiscovered(digest string) string { return strings.TrimPrefix(digest, discoveredPrefix) }

func (t boundTool) digest() string {
	if declared, ok := t.layer.Layer.Value.(Toolset); ok && slices.Contains(declared.Tools(), t.Tool) {
		return t.compile().digest
	}
	return discoveredPrefix + t.compile().digest
}

// newToolbox collects the tools of entered layers. Unless only is nil, the model
// is offered just those that it names, and the output's.
func newToolbox(layers *compositor.Composition, shaper Shaper, only []string) (toolbox, error) {
	box := toolbox{byName: map[string]boundTool{}}
	var output llm.Tool
	if shaper != nil {
		output, _ = shaper.Shape()
	}
	for instance, set := range compositor.All[Toolset](layers) {
		for _, tool := range set.Tools() {
			hidden := only != nil && !slices.Contains(only, tool.Name)
			if err := box.add(boundTool{tool, instance, hidden}, output.Name); err != nil {
				return box, err
			}
		}
	}
	if shaper != nil {
		box.offered = append(box.offered, output)
	}
	return box, nil
}

func (b *toolbox) add(tool boundTool, outputName string) error {
	name := wireName(tool.Name)
	layer := tool.layer.Layer.Name
	if twin, taken := b.byName[name]; taken {
		return fmt.Errorf("the layers %q and %q both offer a tool named %q", twin.layer.Layer.Name, layer, tool.Name)
	}
	if name == outputName {
		return fmt.Errorf("the layer %q offers a tool named %q, which is the output's", layer, name)
	}
	if err := tool.compile().err; err != nil {
		return fmt.Errorf("layer %q: the tool %q has an invalid schema: %w", layer, tool.Name, err)
	}
	b.byName[name] = tool
	if !tool.hidden {
		b.offered = append(b.offered, tool.offer())
	}
	return nil
}

// checkNames refuses a request's choice of tools if one of them does not exist.
func (b toolbox) checkNames(names []string) error {
	for _, name := range names {
		if _, exists := b.byName[wireName(name)]; !exists {
			return Errorf(CodeInvalidRequest, "the request chooses the tool %q, which the spec does not have%s", name, text.Hint(name, slices.Sorted(maps.Keys(b.byName))))
		}
	}
	return nil
}

// OfferedName returns the name under which a model sees the tool. That is its Name, unless
// some provider would refuse it.
func (t *Tool) OfferedName() string { return wireName(t.Name) }

func (t *Tool) offer() llm.Tool {
	return llm.Tool{Name: wireName(t.Name), Description: t.Description, Parameters: t.compile().visible}
}

// unknown tells the model that it called no tool that it has.
func (b toolbox) unknown(name string) string {
	var names []string
	for offered, tool := range b.byName {
		if !tool.hidden {
			names = append(names, offered)
		}
	}
	return fmt.Sprintf("There is no tool %q%s", name, text.Hint(name, names))
}

// maxName is the length of a tool's name or a call's id that every provider
// takes. Inside a pattern, such a count would be slow to compile at start-up.
const maxName = 64

var (
	safeName   = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_-]*$`)
	unsafeRuns = lazy.Regexp(`[^A-Za-z0-9_-]+`)
)

// wireName returns a name that every provider takes. The hash keeps apart the
// names that differ only in what had to go.
func wireName(name string) string {
	if len(name) <= maxName && safeName().MatchString(name) {
		return name
	}
	safe := text.Head(unsafeRuns().ReplaceAllString(name, "_"), 52) + "_" + hash(4, name)
	if !safeName().MatchString(safe) {
		safe = "t" + safe
	}
	return safe
}

// DeclaredTools yields the tools that a plan is known to have before it runs,
// each with its layer.
func DeclaredTools(plan *compositor.Plan) iter.Seq2[*compositor.Layer, *Tool] {
	return func(yield func(*compositor.Layer, *Tool) bool) {
		for _, layer := range plan.Layers {
			if set, ok := layer.Value.(Toolset); ok {
				for _, tool := range set.Tools() {
					if !yield(layer, tool) {
						return
					}
				}
			}
		}
	}
}

// declaredTool returns the tool that a model's call names, or nil.
func declaredTool(plan *compositor.Plan, name string) *Tool {
	if plan == nil {
		return nil
	}
	for _, tool := range DeclaredTools(plan) {
		if wireName(tool.Name) == name {
			return tool
		}
	}
	return nil
}

// agentPlan returns the plan of the sub-agent that a model's call names, or nil.
func agentPlan(plan *compositor.Plan, name string) *compositor.Plan {
	if tool := declaredTool(plan, name); tool != nil {
		return tool.Agent
	}
	return nil
}
