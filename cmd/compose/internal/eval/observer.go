package eval

import (
	"encoding/json"
	"time"

	"github.com/compose/compose/cmd/compose/internal/spectest"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// notes are what a try's line has beside its result.
type notes struct {
	Calls     []*call `json:"calls"`
	Seconds   float64 `json:"seconds"`
	Unstubbed string  `json:"unstubbed,omitempty"` // the tool of a call that was kept from running
}

// A call is one that reached its tool or its stub, or waited for its result, in a sub-agent too.
type call struct {
	Tool    string          `json:"tool"`
	Args    json.RawMessage `json:"args"`
	Step    string          `json:"step,omitempty"`
	Result  string          `json:"result"`
	IsError bool            `json:"is_error,omitempty"`
}

// An observer is the [batch.RowObserver] of a try. It applies the stubs, and takes the notes.
type observer struct {
	*spectest.Shield
	calls []*call
	byID  map[string]*call
	took  time.Duration
	last  time.Time // of the latest event
}

func newObserver(shield *spectest.Shield) *observer {
	return &observer{Shield: shield, calls: []*call{}, byID: map[string]*call{}}
}

func (o *observer) Follow(e runner.Event) {
	o.Shield.Follow(e)
	switch data := e.Data.(type) {
	case *runner.RunStarted, *runner.RunRecovered: // no process was at work since the last event
		o.last = e.Time
	case *runner.ToolStarted:
		o.add(data.ID, &call{Tool: data.Name, Args: data.Args, Step: data.Step})
	case *runner.ToolDeferred:
		if data.Kind == snapshot.KindResult {
			o.add(data.ID, &call{Tool: data.Name, Args: data.Args, Step: data.Step})
		}
	case *runner.ToolFinished:
		if c := o.byID[data.ID]; c != nil {
			c.Result = data.Content
			c.IsError = data.IsError
		}
	}
	if e.Time.After(o.last) {
		o.took += e.Time.Sub(o.last)
		o.last = e.Time
	}
}

func (o *observer) add(id string, c *call) {
	if o.byID[id] == nil {
		o.byID[id] = c
		o.calls = append(o.calls, c)
	}
}

func (o *observer) Notes() json.RawMessage {
	encoded, _ := schema.Encode(notes{Calls: o.calls, Seconds: o.took.Seconds(), Unstubbed: o.Refused()}) // arguments are valid JSON
	return encoded
}
