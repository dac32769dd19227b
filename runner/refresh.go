package runner

import "context"

// A Refresher is an instance whose [Toolset] can change during a run.
type Refresher interface {
	// RefreshTools is called before each turn of the model, while no call of its
	// conversation runs. Only then may Tools begin to return other tools, and it
	// reports whether it does. They are checked as at the start of a run.
	RefreshTools(ctx context.Context) (changed bool)
}

// refreshTools gives the conversation the tools that its layers have now. A call that
// waits in the background meanwhile is compared with its tool when it is answered.
func (c *conversation) refreshTools(ctx context.Context) error {
	changed := false
	for _, refresher := range c.refreshers {
		if refresher.RefreshTools(ctx) {
			changed = true
		}
	}
	if !changed {
		return nil
	}

	box, err := newToolbox(c.layers, c.shaper, c.setup.onlyTools)
	if err != nil {
		return withCode(err, CodeLayerError)
	}
	for name, tool := range c.tools.byName {
		c.removedTools = with(c.removedTools, name, tool.Tool)
	}
	for name := range box.byName {
		delete(c.removedTools, name)
	}
	c.tools = box
	c.request.Tools = box.offered
	return c.checkReach()
}
