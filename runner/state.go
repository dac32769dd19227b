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
	inputs     map[string]any
	records    []snapshot.Layer
	messages   []*llm.Message
	batch      []*openCall          // of the last message, until all are finished
	open       map[string]*openCall // those of the batch that are not, by id
	queued     []*llm.Message       // user messages that wait for the batch
	turns      int
	calls      int
	callIDs    map[string]bool // of the calls that this run has seen
	measured   snapshot.Measure
	editedArgs json.RawMessage // see [snapshot.Conversation]
	discovered bool            // it is a sub-agent that an instance offers
	earlier    earlierUsage
	elapsed    time.Duration // of the timeout; the one thing that no event says

	flow        *flowState     // while the conversation is in one
	generations map[string]int // see [snapshot.Conversation]

	// Only the session's own conversation has these.
	session, uid string
	cut          []snapshot.CutCall
	spec         snapshot.Spec
	deletes      []string // the layers that a success deletes
	forgets      bool     // a success drops the transcript
	onlyTools    []string // nil for all
	safeguards   []string // see [snapshot.Snapshot.Safeguards]

	background   []*openCall
	wakes        int // see [snapshot.Snapshot]
	waits        waitIndex
	context      map[string]any
	startedBy    string
	participants []string // see [snapshot.Snapshot]
	allowed      map[string]snapshot.Allowed

	// How the run before this one failed.
	overflowed bool
	refused    bool

	// adaptations include the sub-agents'. Only the session's own state keeps them.
	adaptations []string

	// Where the talk stands.
	isConcluded    bool         // the last run succeeded, and nothing has been said since
	freshPrompt    *llm.Message // that this run began with, until the model answers
	hasAnswered    bool         // the last message is an answer of this run's, with no calls
	earlierAnswers []string

	// Of this run alone. The totals include the sub-agents'.
	output         json.RawMessage
	rejections     int    // of the output
	rejection      string // why, the last time
	lastCall       bool   // the model was told to answer now
	reasoning      string
	modelCalls     int
	usage          llm.Usage
	usageBefore    llm.Usage // that the limits were last renewed after, and that usage leaves out
	postponements  int       // since a model last answered
	postponedSince time.Time
	retrieval      llm.Usage
	files          []File
}

// addCall puts a call into the batch.
func (s *state) addCall(c *openCall) {
	s.batch = append(s.batch, c)
	if !c.closed {
		s.open = with(s.open, c.ID, c)
	}
}

// call returns the unfinished call with an id, or nil.
func (s *state) call(id string) *openCall {
	if c := s.open[id]; c != nil {
		return c
	}
	for _, c := range s.background {
		if c.ID == id {
			return c
		}
	}
	return nil
}

// callIn returns an unfinished call of the conversation at a path, or nil.
func (s *state) callIn(path []string, id string) *openCall {
	for _, caller := range path {
		if s.open[caller] == nil || s.open[caller].agent == nil {
			return nil
		}
		s = s.open[caller].agent
	}
	return s.call(id)
}

// ownCalls returns the batch and the calls in the background. It must not be changed.
func (s *state) ownCalls() []*openCall {
	if len(s.background) == 0 {
		return s.batch
	}
	return slices.Concat(s.batch, s.background)
}

// eachCall visits the unfinished calls, those of sub-agents before their own, and those
// in the background last.
func (s *state) eachCall(path []string, visit func(path []string, c *openCall)) {
	for _, c := range s.batch {
		if c.agent != nil && !c.closed {
			c.agent.eachCall(append(slices.Clip(path), c.ID), visit)
		}
		if !c.closed {
			visit(path, c)
		}
	}
	for _, c := range s.background {
		visit(path, c)
	}
}

func (s *state) last() *llm.Message {
	if len(s.messages) == 0 {
		return &llm.Message{}
	}
	return s.messages[len(s.messages)-1]
}

// complete adds to an event that is being recorded what the session's own state knows of
// its call. A call can end, and begin to wait, in many places.
func (s *state) complete(path []string, data EventData) {
	inBackground := func(id string) bool { return len(path) == 0 && s.call(id) != nil && s.call(id).inBackground }
	switch data := data.(type) {
	case *ToolFinished:
		data.Step = s.stepOf(path, data.ID)
		data.Unanswered = s.waits.byID[data.ID] != nil
		data.Background = inBackground(data.ID)
		if c := s.callIn(path, data.ID); c != nil && data.Edited == nil {
			data.Edited = c.edited()
		}
	case *ToolDeferred:
		data.Background = data.Background || inBackground(data.ID)
	}
}

// apply folds one event into the session's own state. The event is from the
// conversation that path leads to, and counts towards the totals of each on the way.
func (s *state) apply(path []string, data EventData) error {
	from := s
	from.count(data)
	var above *state // the conversation that has made the call
	var call *openCall
	for _, id := range path {
		above = from
		call = above.open[id]
		if call == nil || call.agent == nil {
			return fmt.Errorf("%s from the unknown sub-agent %q", data.eventType(), id)
		}
		call.markChanged()
		from = call.agent
		from.count(data)
	}
	if from.flow == nil { // a step has one key over all its tries
		s.trackCutCalls(from, data)
	}
	if err := from.applyOwn(data); err != nil {
		return err
	}
	s.waits.fold(path, data)
	if use, ok := data.(*AllowanceUsed); ok {
		s.useAllowance(use)
	}
	if _, answered := data.(*ModelFinished); answered && call != nil && call.generates() {
		above.countAnswer(call)
	}
	return nil
}

// applyOwn folds an event into the conversation that it is from.
func (s *state) applyOwn(data EventData) error {
	switch data := data.(type) {
	case *RunStarted:
		s.begin(data)
	case *RunRecovered:
		s.takePlan(data.Plan)
	case *Steered:
		s.interject(&llm.Message{Role: llm.RoleUser, Kind: llm.KindSteering, Text: data.Text})
	case *Prompted:
		s.addPrompt(data)
	case *ModelRetried:
		s.retry(data)
	case *ModelFinished:
		s.addAnswer(data)
	case *ToolStarted:
		return s.update(data.ID, func(c *openCall) { c.start(data) })
	case *ToolTurnedAway:
		return s.update(data.ID, func(c *openCall) { c.started = nil })
	case *ToolDeferred:
		return s.update(data.ID, func(c *openCall) { s.deferCall(c, data) })
	case *ToolAnswered:
		return s.updateWaiting(data.ID, func(c *openCall) { c.answer(data) })
	case *WaitEnded:
		return s.updateWaiting(data.ID, func(c *openCall) { s.wake(c, data) })
	case *WaitCancelled:
		return s.updateWaiting(data.ID, s.cancelWait)
	case *WaitExtended:
		return s.updateWaiting(data.ID, func(c *openCall) { c.expireAt(data.ExpiresAt) })
	case *AllowanceUsed:
		return s.update(data.ID, func(c *openCall) { c.isCounted = true })
	case *MessageDelivered:
		if data.Kind != MessageAnswer {
			s.addParticipant(data.By)
		}
	case *AwaitEnded:
		if data.Renews {
			s.renewLimits()
		}
	case *ToolFinished:
		return s.update(data.ID, func(c *openCall) { s.finish(c, data) })
	case *Retrieved:
		s.ground(data.Grounding)
	case *Compacted:
		return s.edit(data.Edits)
	case *LayerChanged:
		s.save(data)
	case *FlowOutlined:
		return s.outlineFlow(data)
	case *StepStarted:
		return s.beginStep(data)
	case *StepFinished:
		return s.endStep(data)
	}
	return nil
}

// count adds an event to the totals, whichever sub-agent it is from.
func (s *state) count(data EventData) {
	switch data := data.(type) {
	case *ModelStarted:
		if data.Purpose != screenPurpose {
			s.modelCalls++
		}
	case *ModelFinished:
		s.usage = s.usage.Add(data.Usage)
		if data.Error == "" && data.Purpose == "" {
			s.postponements = 0
			s.postponedSince = time.Time{}
		}
	case *ModelPostponed:
		s.postponements++
		s.postponedSince = data.Since
		if data.Message != "" {
			s.modelCalls--
		}
	case *Retrieved:
		s.retrieval = s.retrieval.Add(data.Usage)
	case *Warning:
		if data.Adaptation != "" {
			s.adaptations = append(s.adaptations, data.Adaptation)
		}
	case *ToolFinished:
		for _, file := range data.Files {
			s.files = slices.DeleteFunc(s.files, func(old File) bool { return old.Name == file.Name })
			s.files = append(s.files, file)
		}
	}
}

func (s *state) begin(data *RunStarted) {
	s.inputs = data.Inputs
	s.context = data.Context
	if data.Revision == 0 {
		s.startedBy = data.By
	}
	s.onlyTools = data.Tools
	s.noteSafeguards(data)
	s.spec.Name = data.Spec
	s.takePlan(data.Plan)
	if len(s.messages) == 0 && len(data.History) > 0 { // a replay starts from an empty session
		s.messages = paired(data.History, s.callIDs)
		s.calls = len(s.callIDs)
	}
	// An approval lives only in the state of the run that brought it, never in a snapshot.
	s.eachCall(nil, func(_ []string, c *openCall) {
		c.approval = data.Answers.Approvals[c.ID]
		c.approved = c.approval.Approved
		c.value, c.hasValue = data.Answers.Calls[c.ID]
	})
	if !data.ByExpiry {
		s.earlier.run = llm.Usage{}
		s.elapsed = 0
	}
	if data.Prompt != "" || data.Flow {
		s.beginPrompt(data)
	} else if data.Answers.IsZero() && !data.ByExpiry && !data.Woken {
		s.retryFailures(retryAll)
	}
}

// beginPrompt folds the start of a run that is no resume. The events that follow close
// whatever calls are still open.
func (s *state) beginPrompt(data *RunStarted) {
	s.earlier.prompt = llm.Usage{}
	s.cut = nil
	s.wakes = 0
	s.participants = nil
	s.addParticipant(data.By)
	s.flow = nil
	s.makeRoomForPrompt()
	if data.Flow {
		s.beginFlow(data)
		return
	}
	text, attachments := withImports(data.Prompt, data.Attachments, data.Imported)
	s.freshPrompt = &llm.Message{Role: llm.RoleUser, Text: text, Attachments: attachments}
	s.say(s.freshPrompt)
}

// say adds a user's message, after the results of the calls that are open.
func (s *state) say(m *llm.Message) {
	s.output = nil
	s.isConcluded = false
	s.hasAnswered = false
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
		s.reject(data.Message)
	}
	s.lastCall = s.lastCall || data.Code == CodeLimitExceeded
	s.say(&llm.Message{Role: llm.RoleUser, Kind: llm.KindFeedback, Text: data.Feedback})
}

// reject counts an output that was not valid.
func (s *state) reject(why string) {
	s.rejections++
	s.rejection = why
}

// addAnswer adds the model's message, and opens its calls.
func (s *state) addAnswer(data *ModelFinished) {
	if data.Withheld {
		s.turns++
	}
	m := data.Message
	if m == nil {
		return
	}
	if data.Usage.InputTokens > 0 {
		s.measured = snapshot.Measure{Tokens: data.Usage.InputTokens, Messages: len(s.messages)}
	}
	s.messages = append(s.messages, m)
	s.freshPrompt = nil
	s.hasAnswered = len(m.Calls) == 0 && !m.Interrupted
	s.reasoning = m.Reasoning
	s.turns++
	s.calls += len(m.Calls)
	for _, asked := range m.Calls {
		s.callIDs[asked.ID] = true
		s.addCall(&openCall{Call: asked})
	}
}

func (s *state) update(id string, change func(*openCall)) error {
	c := s.call(id)
	if c == nil {
		return fmt.Errorf("an event for the call %q, which is not open", id)
	}
	c.markChanged()
	change(c)
	return nil
}

// updateWaiting is update for an event that only a waiting call can have.
func (s *state) updateWaiting(id string, change func(*openCall)) error {
	if c := s.call(id); c != nil && c.waits == nil {
		return fmt.Errorf("the end of a wait for the call %q, which does not wait", id)
	}
	return s.update(id, change)
}

func (s *state) wake(c *openCall, data *WaitEnded) {
	c.wake(data)
	if c.inBackground && data.Kind == snapshot.KindTime {
		s.wakes++
	}
}

func (s *state) cancelWait(c *openCall) {
	if c.inBackground {
		s.removeFromBackground(c)
	} else {
		c.waits = nil
	}
}

// finish keeps a result. With the last one, all join the messages in the order asked.
func (s *state) finish(c *openCall, data *ToolFinished) {
	if c.step != nil {
		s.finishStepCall(c, data)
		return
	}
	if c.inBackground {
		s.finishInBackground(c, data)
		return
	}
	c.result = &llm.Message{Role: llm.RoleTool, CallID: c.ID, Text: withEdit(data), IsError: data.IsError, Attachments: data.Attachments}
	s.output = data.Output
	if data.Rejected {
		s.reject(data.Content)
	}
	s.closeCall(c)
}

func (s *state) closeCall(c *openCall) {
	c.closed = true
	delete(s.open, c.ID)
	s.closeBatch()
}

// closeBatch does nothing while a call is open.
func (s *state) closeBatch() {
	if len(s.open) > 0 {
		return
	}
	for _, c := range s.batch {
		if c.result != nil {
			s.messages = append(s.messages, c.result)
		}
	}
	if len(s.queued) > 0 && s.output != nil { // the model goes on, as after interject
		s.earlierAnswers = append(s.earlierAnswers, string(s.output))
		s.output = nil
	}
	s.messages = append(s.messages, s.queued...)
	s.batch = nil
	s.queued = nil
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
		s.messages = slices.DeleteFunc(slices.Clone(s.messages), retrieved)
		s.measured = snapshot.Measure{}
	}
}

func (s *state) edit(edits []Edit) error {
	var edited []*llm.Message
	done := 0
	for _, e := range edits {
		if e.From < done || e.To < e.From || e.To > len(s.messages) {
			return fmt.Errorf("a compaction of the messages %d to %d, out of %d", e.From, e.To, len(s.messages))
		}
		edited = append(edited, s.messages[done:e.From]...)
		edited = append(edited, e.With...)
		done = e.To
	}
	s.messages = append(edited, s.messages[done:]...)
	s.measured = snapshot.Measure{}
	return nil
}

// save keeps a layer's new state.
func (s *state) save(data *LayerChanged) {
	if findRecord(s.records, data.Layer) == nil { // an older run's first event did not list the layers
		s.records = append(s.records, snapshot.Layer{Name: data.Layer, Lifecycle: snapshot.LayerSuspended})
	}
	saved := findRecord(s.records, data.Layer)
	saved.Type = data.Type
	saved.StateVersion = data.Version
	saved.State = data.State
}
