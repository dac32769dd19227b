package runner

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A state is what is known of one conversation. It starts as a snapshot's and
// changes only in apply, which does no I/O: a live run and a recovery reach the
// same state by the same road.
type state struct {
	inputs   map[string]any
	records  []snapshot.Layer
	messages []*llm.Message
	batch    []*call          // of the last message, until all are finished
	open     map[string]*call // those of the batch that are not, by id
	queued   []*llm.Message   // user messages that wait for the batch
	turns    int
	calls    int
	callIDs  map[string]bool // of the calls that this run has seen
	measured snapshot.Measure
	cut      []snapshot.CutCall
	live     bool // it is a sub-agent that an instance offers
	earlier  earlierUsage
	elapsed  time.Duration // of the timeout; the one thing that no event says

	// How the run before this one failed.
	overflowed bool
	refused    bool

	// adaptations include the sub-agents'. Only the session's own state keeps them.
	adaptations []string

	// Of this run alone. The totals include the sub-agents'.
	output     json.RawMessage
	rejections int    // of the output
	rejection  string // why, the last time
	lastCall   bool   // the model was told to answer now
	reasoning  string
	modelCalls int
	usage      llm.Usage
	retrieval  llm.Usage
	files      []File
}

// A call goes from asked, which is its zero state, to finished. On the way it
// may wait, be approved and start, in any order and more than once.
type call struct {
	llm.Call
	waits      *DeferredCall
	newlyWaits bool // it began to wait in this run
	started    *ToolStarted
	agent      *state
	result     *llm.Message
	callAnswer
}

// A callAnswer is what the run's request gave a waiting call, until that is used.
type callAnswer struct {
	approved bool // waits then says what was approved
	approval Approval
	hasValue bool
	value    any // a result that the call's tool has yet to take
}

// waiting reports whether nothing can be done for the call without an answer.
func (c *call) waiting() bool {
	if c.agent != nil && c.waits == nil {
		return len(c.agent.batch) > 0 && !slices.ContainsFunc(c.agent.batch, (*call).actionable)
	}
	return c.waits != nil && !c.approved && !c.hasValue
}

func (c *call) actionable() bool { return c.result == nil && !c.waiting() }

// addCall puts a call into the batch.
func (s *state) addCall(c *call) {
	s.batch = append(s.batch, c)
	if c.result == nil {
		s.open = with(s.open, c.ID, c)
	}
}

// eachCall visits the unfinished calls, those of sub-agents before their own.
func (s *state) eachCall(path []string, visit func(path []string, c *call)) {
	for _, c := range s.batch {
		if c.agent != nil && c.result == nil {
			c.agent.eachCall(append(slices.Clip(path), c.ID), visit)
		}
		if c.result == nil {
			visit(path, c)
		}
	}
}

func (s *state) last() *llm.Message {
	if len(s.messages) == 0 {
		return &llm.Message{}
	}
	return s.messages[len(s.messages)-1]
}

// apply folds one event into the conversation that path leads to.
func (s *state) apply(path []string, data EventData) error {
	s.count(data)
	if len(path) > 0 {
		parent := s.open[path[0]]
		if parent == nil || parent.agent == nil {
			return fmt.Errorf("%s from the unknown sub-agent %q", data.eventType(), path[0])
		}
		return parent.agent.apply(path[1:], data)
	}
	switch data := data.(type) {
	case *RunStarted:
		s.begin(data)
	case *Steered:
		s.say(&llm.Message{Role: llm.RoleUser, Kind: llm.KindSteering, Text: data.Text})
	case *ModelRetried:
		s.retry(data)
	case *ModelFinished:
		s.answer(data)
	case *ToolStarted:
		s.matchCutCall(data)
		return s.update(data.ID, func(c *call) { c.start(data) })
	case *ToolDeferred:
		return s.update(data.ID, func(c *call) { c.wait(data) })
	case *ToolFinished:
		return s.update(data.ID, func(c *call) { s.finish(c, data) })
	case *Retrieved:
		s.ground(data.Grounding)
	case *Compacted:
		return s.edit(data.Edits)
	case *LayerChanged:
		s.save(data)
	}
	return nil
}

// count adds an event to the totals, whichever sub-agent it is from.
func (s *state) count(data EventData) {
	switch data := data.(type) {
	case *ModelStarted:
		s.modelCalls++
	case *ModelFinished:
		s.usage = s.usage.Add(data.Usage)
	case *Retrieved:
		s.retrieval = s.retrieval.Add(data.Usage)
	case *Warning:
		if data.Adaptation != "" {
			s.adaptations = append(s.adaptations, data.Adaptation)
		}
	case *ToolFinished:
		for _, file := range data.Files {
			s.files = append(slices.DeleteFunc(s.files, func(old File) bool { return old.Name == file.Name }), file)
		}
	}
}

func (s *state) begin(data *RunStarted) {
	s.inputs = data.Inputs
	s.eachCall(nil, func(_ []string, c *call) {
		c.approval = data.Answers.Approvals[c.ID]
		c.approved = c.approval.Approved
		c.value, c.hasValue = data.Answers.Calls[c.ID]
	})
	if !data.ByExpiry {
		s.earlier.run = llm.Usage{}
		s.elapsed = 0
	}
	if data.Prompt == "" {
		return
	}
	s.earlier.prompt = llm.Usage{}
	s.cut = nil
	s.makeRoomForPrompt()
	text, attachments := withImports(data.Prompt, data.Attachments, data.Imported)
	s.say(&llm.Message{Role: llm.RoleUser, Text: text, Attachments: attachments})
}

// say adds a user's message, after the results of the calls that are open.
func (s *state) say(m *llm.Message) {
	s.output = nil
	if len(s.batch) > 0 {
		s.queued = append(s.queued, m)
	} else {
		s.messages = append(s.messages, m)
	}
}

func (s *state) retry(data *ModelRetried) {
	if data.Feedback == "" {
		return
	}
	if data.Code == CodeInvalidOutput {
		s.rejections, s.rejection = s.rejections+1, data.Message
	}
	s.lastCall = s.lastCall || data.Code == CodeLimitExceeded
	s.say(&llm.Message{Role: llm.RoleUser, Kind: llm.KindFeedback, Text: data.Feedback})
}

func (s *state) answer(data *ModelFinished) {
	m := data.Message
	if m == nil {
		return
	}
	if data.Usage.InputTokens > 0 {
		s.measured = snapshot.Measure{Tokens: data.Usage.InputTokens, Messages: len(s.messages)}
	}
	s.messages, s.reasoning = append(s.messages, m), m.Reasoning
	s.turns, s.calls = s.turns+1, s.calls+len(m.Calls)
	for _, asked := range m.Calls {
		s.callIDs[asked.ID] = true
		s.addCall(&call{Call: asked})
	}
}

func (s *state) update(id string, change func(*call)) error {
	c := s.open[id]
	if c == nil {
		return fmt.Errorf("an event for the call %q, which is not open", id)
	}
	change(c)
	return nil
}

func (c *call) wait(data *ToolDeferred) {
	c.newlyWaits = c.newlyWaits || c.waits == nil || !c.waits.Since.Equal(data.Since)
	c.waits = &data.DeferredCall
	c.started = nil
	c.callAnswer = callAnswer{}
}

func (c *call) start(data *ToolStarted) {
	c.started = data
	if data.Agent != nil {
		c.agent = &state{inputs: data.Agent.Inputs, callIDs: map[string]bool{}, live: isLive(data.ToolDigest)}
		c.agent.say(&llm.Message{Role: llm.RoleUser, Text: data.Agent.Prompt})
	}
	if c.agent != nil { // from here on it is the sub-agent's calls that wait
		c.waits = nil
	}
}

// finish keeps a result. With the last one, all join the messages in the order asked.
func (s *state) finish(c *call, data *ToolFinished) {
	c.result = &llm.Message{Role: llm.RoleTool, CallID: c.ID, Text: data.Content, IsError: data.IsError, Attachments: data.Attachments}
	delete(s.open, c.ID)
	s.noteOutcome(c, data)
	s.output = data.Output
	if data.Rejected {
		s.rejections, s.rejection = s.rejections+1, data.Content
	}
	s.closeBatch()
}

func (s *state) closeBatch() {
	if len(s.open) > 0 {
		return
	}
	for _, c := range s.batch {
		s.messages = append(s.messages, c.result)
	}
	s.messages, s.batch, s.queued = append(s.messages, s.queued...), nil, nil
}

// ground puts retrieved text before the prompt, which is the last message.
func (s *state) ground(grounding string) {
	if n := len(s.messages); grounding != "" && n > 0 {
		m := &llm.Message{Role: llm.RoleUser, Kind: llm.KindRetrieved, Text: grounding}
		s.messages = append(s.messages[:n-1:n-1], m, s.messages[n-1])
	}
}

func (s *state) dropGrounding() {
	retrieved := func(m *llm.Message) bool { return m.Kind == llm.KindRetrieved }
	if slices.ContainsFunc(s.messages, retrieved) {
		s.messages, s.measured = slices.DeleteFunc(slices.Clone(s.messages), retrieved), snapshot.Measure{}
	}
}

func (s *state) edit(edits []Edit) error {
	var edited []*llm.Message
	done := 0
	for _, e := range edits {
		if e.From < done || e.To < e.From || e.To > len(s.messages) {
			return fmt.Errorf("a compaction of the messages %d to %d, out of %d", e.From, e.To, len(s.messages))
		}
		edited, done = append(append(edited, s.messages[done:e.From]...), e.With...), e.To
	}
	s.messages, s.measured = append(edited, s.messages[done:]...), snapshot.Measure{}
	return nil
}

func (s *state) layer(name string) *snapshot.Layer {
	for i := range s.records {
		if s.records[i].Name == name {
			return &s.records[i]
		}
	}
	return nil
}

func (s *state) save(data *LayerChanged) {
	if s.layer(data.Layer) == nil {
		s.records = append(s.records, snapshot.Layer{Name: data.Layer, Lifecycle: snapshot.LayerSuspended})
	}
	saved := s.layer(data.Layer)
	saved.Type, saved.StateVersion, saved.State = data.Type, data.Version, data.State
}
