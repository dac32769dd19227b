package runner

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A state is what is known of one conversation: the session's own, or a sub-agent's. It is first
// restored from a snapshot, and then changes as apply folds events into it. Since apply does no
// I/O, a recovery that folds the stored events reaches the same state as the run that recorded
// them.
type state struct {
	inputs   map[string]any
	records  []snapshot.Layer // each layer's saved state
	messages []*llm.Message
	batch    []*openCall          // the calls of the model's last message, until all have finished
	open     map[string]*openCall // the calls of the batch that have not finished, by id
	queued   []*llm.Message       // user messages that will follow the batch's results
	turns    int
	calls    int
	// isUngrounded says that no message is retrieved text, so that none need be searched for.
	isUngrounded bool
	callIDs      map[string]bool // the ids that calls have used so far
	measured     snapshot.Measure
	editedArgs   json.RawMessage // see [snapshot.Conversation]
	discovered   bool            // it is a sub-agent that was unknown until a layer was entered
	earlier      earlierUsage
	elapsed      time.Duration // how much of the timeout is used up; no event records this

	flow        *flowState     // nil unless the conversation is in a flow
	generations map[string]int // see [snapshot.Conversation]

	// Only the session's own conversation has these.
	session, uid string
	cut          []snapshot.CutCall
	spec         snapshot.Spec
	deletes      []string // the layers whose state is deleted if the run succeeds
	forgets      bool     // the transcript is dropped if the run succeeds
	onlyTools    []string // the tools that the model is offered; nil for all
	safeguards   []string // see [snapshot.Snapshot.Safeguards]

	background   []*openCall // calls that wait while the conversation goes on
	wakes        int         // see [snapshot.Snapshot]
	waits        waitIndex
	context      map[string]any
	startedBy    string
	participants []string // see [snapshot.Snapshot]
	allowed      map[string]snapshot.AllowanceUse

	allScreenCalls int // see [snapshot.Snapshot.ScreenCalls]

	// How the run before this one failed.
	overflowed bool // its request was too long for the model
	refused    bool // the provider refused its request

	// adaptations include the sub-agents'. Only the session's own state keeps them.
	adaptations []string

	// These say whether the model has anything left to answer.
	isConcluded    bool         // the last run succeeded, and nothing has been said since
	freshPrompt    *llm.Message // the prompt that this run began with, until the model answers
	owesCompaction bool         // the run was asked to compact the transcript, and has not yet
	hasAnswered    bool         // the last message is an answer of this run's, with no calls
	earlierAnswers []string     // see [Result.EarlierAnswers]

	// These start from zero in each run. The totals include the sub-agents'.
	output         json.RawMessage
	rejections     int    // how many outputs were invalid
	rejection      string // why the last of them was
	lastCall       bool   // the model was told that it has no turns left for tools
	reasoning      string
	modelCalls     int
	usage          llm.Usage
	screenCalls    int       // the requests in usage that checked a text, and so are no turns
	usageBefore    llm.Usage // spent before the limits were last renewed; not part of usage
	postponements  int       // waits for a rate limit since a model last answered
	postponedSince time.Time
	retrieval      llm.Usage
	files          []File
}

// apply folds one event into the session's state, on which it must be called. The path has the
// ids of the calls that lead down to the sub-agent that the event is from, and is empty for the
// session's own conversation. The event counts towards the totals of every conversation on that
// way. An error means that the event does not fit the state, as in a damaged log.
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
	if from.flow == nil { // a flow's step needs no tracking: all its tries have one idempotency key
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
	case *ToolHadNoEffect:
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
	case *IdleEnded:
		if data.LimitsRenewed {
			s.renewLimits()
		}
	case *ToolFinished:
		return s.update(data.ID, func(c *openCall) { s.finish(c, data) })
	case *Retrieved:
		s.ground(data.Grounding)
	case *Compacted:
		s.owesCompaction = false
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
		if data.Purpose == screenPurpose {
			s.screenCalls += data.Usage.Requests
			s.allScreenCalls += data.Usage.Requests
		}
		if data.Error == "" && data.Purpose == "" {
			s.postponements = 0
			s.postponedSince = time.Time{}
		}
	case *ModelPostponed:
		s.postponements++
		s.postponedSince = data.Since
		// The provider refused the call for its rate limit, so the call does not count.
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

// begin folds a run's first event.
func (s *state) begin(data *RunStarted) {
	s.inputs = data.Inputs
	s.context = data.Context
	if data.Revision == 0 {
		s.startedBy = data.By
	}
	s.onlyTools = data.Tools
	s.owesCompaction = data.CompactOnly
	s.noteSafeguards(data)
	s.spec.Name = data.Spec
	s.takePlan(data.Plan)
	if len(s.messages) == 0 && len(data.History) > 0 { // a replay starts from an empty session
		s.messages = paired(data.History, s.callIDs)
		s.isUngrounded = false
		s.calls = len(s.callIDs)
	}
	// An approval lives only in the state of the run that brought it, never in a snapshot.
	s.eachCall(nil, func(_ []string, c *openCall) {
		c.approval = data.Answers.Approvals[c.ID]
		c.approved = c.approval.Approved
		c.value, c.hasValue = data.Answers.Calls[c.ID]
	})
	// A run that starts only because a wait has expired shares the limits of the run before it.
	if !data.ByExpiry {
		s.earlier.run = llm.Usage{}
		s.elapsed = 0
	}
	if data.Prompt != "" || data.StartsFlow {
		s.beginPrompt(data)
	} else if data.Answers.IsZero() && !data.ByExpiry && !data.Woken {
		s.retryFailures(retryAll)
	}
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

// with sets a key in a map that may be nil.
func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}
