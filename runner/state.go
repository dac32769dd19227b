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
	batch    []*openCall          // of the last message, until all are finished
	open     map[string]*openCall // those of the batch that are not, by id
	queued   []*llm.Message       // user messages that wait for the batch
	turns    int
	calls    int
	// isUngrounded says that no message is retrieved text, so that none need be searched for.
	isUngrounded bool
	callIDs      map[string]bool // of the calls that this run has seen
	measured     snapshot.Measure
	editedArgs   json.RawMessage // see [snapshot.Conversation]
	discovered   bool            // it is a sub-agent that an instance offers
	earlier      earlierUsage
	elapsed      time.Duration // of the timeout; the one thing that no event says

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
	allowed      map[string]snapshot.AllowanceUse

	// How the run before this one failed.
	overflowed bool
	refused    bool

	// adaptations include the sub-agents'. Only the session's own state keeps them.
	adaptations []string

	// Where the talk stands.
	isConcluded    bool         // the last run succeeded, and nothing has been said since
	freshPrompt    *llm.Message // that this run began with, until the model answers
	owesCompaction bool         // the run was asked for one, and has made none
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
