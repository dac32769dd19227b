package spectest

import (
	"encoding/json"
	"strings"
	"sync"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/runner"
)

// An origin says where a call comes from. In a spec with no flow it is blank.
type origin struct {
	step string // as in [runner.DeferredCall.Step]
	// The rest is set only for a step's own call, and not for one that the model of
	// its sub-agent makes.
	ownStep   string // the last part of step
	flow      string // the conversation that has the step
	firstTry  string // the id of the step's first call
	generates bool
}

// origins learns from a case's events where each call comes from. A call's first event
// comes before any middleware sees it. It is safe for concurrent use.
type origins struct {
	mu       sync.Mutex
	byCall   map[string]origin
	firstTry map[[2]string]string // by flow and step
}

func newOrigins() *origins {
	return &origins{byCall: map[string]origin{}, firstTry: map[[2]string]string{}}
}

func (o *origins) add(e runner.Event) {
	switch data := e.Data.(type) {
	case *runner.StepStarted:
		if data.ID != "" {
			o.addTry(e.Path, data)
		}
	case *runner.ToolStarted:
		o.addCall(e.Path, data.ID)
	case *runner.ToolDeferred:
		o.addCall(e.Path, data.ID)
	}
}

func (o *origins) addTry(path []string, started *runner.StepStarted) {
	from := origin{
		step:      o.stepAt(path, started.Step),
		ownStep:   started.Step,
		flow:      o.conversationOf(path),
		generates: started.Kind == drive.KindGenerate,
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	key := [2]string{from.flow, from.ownStep}
	if o.firstTry[key] == "" {
		o.firstTry[key] = started.ID
	}
	from.firstTry = o.firstTry[key]
	o.byCall[started.ID] = from
}

func (o *origins) addCall(path []string, id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, known := o.byCall[id]; !known {
		o.byCall[id] = origin{step: o.byCall[callerOf(path)].step}
	}
}

func (o *origins) of(id string) origin {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.byCall[id]
}

// stepAt returns the whole name of a step of the flow at a path.
func (o *origins) stepAt(path []string, step string) string {
	return strings.TrimPrefix(o.of(callerOf(path)).step+"/"+step, "/")
}

// conversationOf names the conversation at a path.
func (o *origins) conversationOf(path []string) string { return o.startedBy(callerOf(path)) }

// startedBy names the conversation of a call's sub-agent. All the tries of a step share one.
func (o *origins) startedBy(id string) string {
	if first := o.of(id).firstTry; first != "" {
		return first
	}
	return id
}

// describe returns a call as a [Match] sees it.
func (o *origins) describe(id, tool string, args json.RawMessage) made {
	from := o.of(id)
	return made{id: id, tool: tool, args: args, step: from.step, nested: from.ownStep == ""}
}

// callerOf returns the id of the last call in a path.
func callerOf(path []string) string {
	if len(path) == 0 {
		return mainConversation
	}
	return path[len(path)-1]
}
