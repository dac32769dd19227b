package runner

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/compose/compose/compositor"
)

// A Call is one use of a tool.
type Call struct {
	ID   string // unique in the session
	Name string
	Args json.RawMessage // valid, with the fixed ones
	// Step is set if a flow makes the call, as in "pay[3]". The result is then read by
	// a program and not by a model, so it should be neither cut nor decorated.
	Step string
	// Resumed is nil unless the tool is called again after a [Wait]. It may come from
	// a snapshot, so its State is to be trusted no more than the arguments.
	Resumed *Resumption

	Session    string
	SessionUID string // tells sessions of one name apart
	Tenant     string // whose session it is, if anyone's
	Inputs     map[string]any
	// Layer is the instance of the layer that offers the tool.
	Layer *compositor.Instance

	conversation *conversation // nil outside a run
	flowStart    string        // tells the flow of its step from the session's others
	key          string        // of the cut call that it repeats
}

// Key returns the call's idempotency key, which is the same if it runs again. It
// is also the same if the model repeats an idempotent call whose outcome is unknown.
func (c *Call) Key() string {
	if c.key != "" {
		return c.key
	}
	if c.flowStart != "" {
		return idempotencyKey(c.Session, c.SessionUID, c.flowStart+" "+c.Step)
	}
	return idempotencyKey(c.Session, c.SessionUID, c.ID)
}

// Now returns the time by which the run's waits begin and end; see [Request.Now].
func (c *Call) Now() time.Time {
	if c.conversation == nil {
		return time.Now().UTC()
	}
	return c.conversation.run.now()
}

// clone returns a copy for code that may look at a call, but not change what runs.
func (c *Call) clone() *Call {
	copied := *c
	copied.Args = slices.Clone(c.Args)
	return &copied
}

// Progress tells the run's listener how the call is getting on, as a
// [ToolProgress]. It is not stored, and the model does not see it. It may be called
// from any goroutine. It does nothing outside a run, or if results are screened.
func (c *Call) Progress(message string) {
	in := c.conversation
	if in == nil || in.exited.Load() || len(in.screens.toolResult) > 0 {
		return
	}
	in.run.show(in.path, &ToolProgress{ID: c.ID, Name: c.Name, Message: in.run.clean(message)})
}
