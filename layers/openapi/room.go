package openapi

import (
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const (
	// usualMostTools is the limit of several providers.
	usualMostTools = 128
	// bytesPerToken is on the high side for a schema, so that tools which fit are not refused.
	bytesPerToken = 5
	advice        = "name the operations that it needs under allow"
)

// checkRoom reports more tools than the main model takes, at the openapi layer that has the
// most. A flow's model sees no tools.
func checkRoom(plan *compositor.Plan, c *spec.Checker) {
	largest := largestLayer(plan)
	main := plan.Layer(runner.MainModel)
	if largest == nil || main == nil || runner.HasFlow(plan) {
		return
	}
	var count, size int
	for _, tool := range runner.DeclaredTools(plan) {
		count++
		size += len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	tokens := size / bytesPerToken

	var most, window int
	if adapter, ok := inspect.MainAdapter(plan); ok {
		most = adapter.MostTools()
	}
	if model, ok := main.Value.(llm.Model); ok {
		window = llm.Describe(model).ContextWindow
	}
	switch {
	case most > 0 && count > most:
		c.Errorf(largest.allowAt, "the spec has %d tools, and the model takes at most %d; %s", count, most, advice)
	case window > 0 && tokens > window:
		c.Errorf(largest.allowAt, "the spec's %d tools take about %d tokens, and the model's context window has %d; %s", count, tokens, window, advice)
	case count > usualMostTools:
		c.Warnf(largest.allowAt, "the spec has %d tools, which add about %d tokens to each request, and many models take at most %d; %s",
			count, tokens, usualMostTools, advice)
	}
}

func largestLayer(plan *compositor.Plan) *layer {
	var largest *layer
	for _, declared := range plan.Layers {
		l, ok := declared.Value.(*layer)
		if ok && (largest == nil || len(l.tools) > len(largest.tools)) {
			largest = l
		}
	}
	return largest
}
