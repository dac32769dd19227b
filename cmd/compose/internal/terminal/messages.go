package terminal

import (
	"cmp"
	"encoding/json"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// Verdict says in a few words what an answer was, and whose.
func Verdict(answer *runner.ToolAnswered) string {
	switch {
	case answer.Approval != nil:
		return decisionLabel(*answer.Approval) + " by " + decider(*answer.Approval)
	case answer.Error != nil:
		return "given an error"
	}
	return "answered"
}

func decisionLabel(approval runner.Approval) string {
	if approval.Approved {
		return "approved"
	}
	return "denied"
}

func decider(approval runner.Approval) string {
	return text.Exact(cmp.Or(approval.By, "someone unnamed"))
}

// messageName names a message by what it holds.
func messageName(m *runner.MessageDelivered) string {
	switch m.Kind {
	case runner.MessageSignal:
		return "the signal " + text.Exact(m.Signal)
	case runner.MessageAnswer:
		return "an answer to " + text.Exact(m.CallID)
	case runner.MessageSteering:
		return "a steering message"
	}
	return "a " + string(m.Kind)
}

// howEnded says what has ended a wait that a tool asked for.
func howEnded(end *runner.WaitEnded) string {
	switch {
	case end.TimedOut:
		return "its time ran out"
	case end.Kind == snapshot.KindTime:
		return "its time has come"
	case end.Kind == snapshot.KindSignal:
		return "its signal has come"
	}
	return "it has its answer"
}

// showMessage shows the events about messages and waits.
func (p *Progress) showMessage(e runner.Event) {
	switch data := e.Data.(type) {
	case *runner.ToolDeferred:
		if data.Background || !data.Kind.TakesAnswer() { // any other gets a form, or is listed at the end
			p.note(e, Faint, "· %s", Headline(data.DeferredCall))
		}
	case *runner.ToolAnswered:
		p.note(e, Faint, "· %s was %s", text.Exact(data.Name), Verdict(data))
	case *runner.WaitEnded:
		p.note(e, Faint, "· %s goes on: %s", text.Exact(data.Name), howEnded(data))
	case *runner.WaitCancelled:
		p.note(e, Faint, "· %s (%s) no longer waits", text.Exact(data.Name), text.Exact(data.ID))
	case *runner.RunStarted:
		p.prompt = data.Prompt
		if p.ShowsPrompts {
			p.showPrompt(e)
		}
	case *runner.Prompted:
		p.note(e, Strong, "» %s", data.Text)
	case *runner.MessageDelivered:
		p.showDelivery(e, data)
	case *runner.MessageDropped:
		p.EndLine()
		Warn(p.Notes, "%s was dropped: %s", messageName(&data.MessageDelivered), data.Reason)
	}
}

func (p *Progress) showDelivery(e runner.Event, m *runner.MessageDelivered) {
	const afterRunStarted = 2
	switch {
	case m.Kind == runner.MessageSignal:
		p.note(e, Faint, "· %s has come", messageName(m))
	case m.Kind == runner.MessagePrompt && e.Seq == afterRunStarted: // it is the run's own prompt
		p.showPrompt(e)
	}
}

func (p *Progress) showPrompt(e runner.Event) {
	if p.prompt != "" {
		p.note(e, Strong, "» %s", p.prompt)
	}
	p.prompt = ""
}

// message writes the events about messages and waits.
func (t *Transcript) message(e runner.Event) {
	switch data := e.Data.(type) {
	case *runner.MessageDelivered:
		t.sender = data.By
		t.entry(Faint, "message", "%s, sent at %s%s", messageName(data), Moment(data.Arrived), byWhom(data.By))
	case *runner.MessageDropped:
		t.entry(Caution, "dropped", "%s, sent at %s%s: %s", messageName(&data.MessageDelivered), Moment(data.Arrived), byWhom(data.By), data.Reason)
	case *runner.Prompted:
		t.prompt(data.Text, data.Attachments)
	case *runner.ToolAnswered:
		if data.Approval != nil {
			t.approval(data.ID, *data.Approval, t.sender)
		} else {
			t.entry(Strong, "answered", "%s (%s)", text.Exact(data.Name), text.Exact(data.ID))
		}
	case *runner.WaitEnded:
		t.entry(Faint, "woken", "%s (%s): %s", text.Exact(data.Name), text.Exact(data.ID), howEnded(data))
	case *runner.WaitCancelled:
		t.entry(Caution, "cancelled", "%s (%s) no longer waits", text.Exact(data.Name), text.Exact(data.ID))
	case *runner.WaitExtended:
		t.entry(Faint, "extended", "%s (%s) now expires at %s", text.Exact(data.Name), text.Exact(data.ID), Moment(data.ExpiresAt))
	}
}

func (t *Transcript) prompt(prompt string, attachments []llm.Attachment) {
	if prompt != "" {
		t.entry(Strong, "user", "%s", prompt)
	}
	for _, a := range attachments {
		t.entry(Faint, "attached", "%s (%s, %d bytes)", a.Name, a.MediaType, len(a.Data))
	}
}

// approval writes an approval or a denial. Its sender may have given it in another's name.
func (t *Transcript) approval(id string, approval runner.Approval, sender string) {
	approval.By = cmp.Or(approval.By, sender)
	entry := text.Exact(id) + " by " + decider(approval)
	if sender != "" && sender != approval.By {
		entry += " (sent by " + text.Exact(sender) + ")"
	}
	if approval.Message != "" {
		entry += ": " + approval.Message
	}
	t.entry(Strong, decisionLabel(approval), "%s", entry)
	if approval.Args == "" {
		return
	}
	edit := "to   " + Arguments(json.RawMessage(approval.Args))
	if before, isKnown := t.waited[id]; isKnown {
		edit = "from " + Arguments(before) + "\n" + edit
	}
	t.entry(Strong, "edited", "%s", edit)
}

// byWhom returns the words that follow an act to name who did it, or none if that is not known.
func byWhom(name string) string {
	if name == "" {
		return ""
	}
	return " by " + text.Exact(name)
}
