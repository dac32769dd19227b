package runner

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// CheckMessage checks a message on its arrival, and returns it masked, as it can be
// stored. The request gives only its Secrets. For an answer, waits is the call that it is for.
//
// What only entered layers can tell, such as an MCP server's tools, is checked when the
// message is delivered. With a nil plan only a denial or an error passes.
func CheckMessage(plan *compositor.Plan, req Request, m Message, waits *DeferredCall) (Message, error) {
	if plan == nil && !m.Answers.OnlyDeniesOrFails() {
		return m, Errorf(CodeInvalidRequest, "without the session's spec, a message can only deny an approval or give a call an error")
	}
	if plan == nil {
		plan = new(compositor.Plan)
	}
	var err error
	switch m.Kind {
	case MessagePrompt, MessageSteering:
		err = checkPromptOrSteering(plan, &m)
	case MessageSignal:
		err = checkSignal(plan, secretsOf(plan, &req), &m)
	case MessageAnswer:
		err = cmp.Or(checkEditsForSecrets(secretsOf(plan, &req), m.Answers), checkAnswer(plan, &m, waits))
	default:
		err = fmt.Errorf("a message cannot be of the kind %q", m.Kind)
	}
	if err != nil {
		refusal := withCode(err, CodeInvalidRequest)
		refusal.Message = secretsOf(plan, &req).Redact(refusal.Message)
		return m, refusal
	}

	masked := MaskRequest(plan, Request{Prompt: m.Text, Attachments: m.Attachments, Answers: m.Answers, Secrets: req.Secrets})
	m.Text = masked.Prompt
	m.Attachments = masked.Attachments
	m.Answers = masked.Answers
	m.Warnings = masked.Hosting.Warnings
	return m, nil
}

// checkPromptOrSteering checks a prompt or a steering message.
func checkPromptOrSteering(plan *compositor.Plan, m *Message) error {
	if strings.TrimSpace(m.Text) == "" {
		return errors.New("the message is blank")
	}
	if m.Kind == MessageSteering && HasFlow(plan) {
		return errors.New("a flow takes no steering")
	}
	return checkPromptSize(m.Text, m.Attachments)
}

func checkPromptSize(prompt string, attachments []llm.Attachment) error {
	for _, a := range attachments {
		if a.MediaType == "" {
			return fmt.Errorf("the attachment %q has no media type", a.Name)
		}
	}
	if sizeOfMessage(prompt, attachments) > MaxMessageSize {
		return fmt.Errorf("the prompt and its attachments are larger than %d MiB", MaxMessageSize>>20)
	}
	return nil
}

func sizeOfMessage(text string, attachments []llm.Attachment) int {
	size := len(text)
	for _, a := range attachments {
		size += len(a.Data)
	}
	return size
}

// checkSignal checks a signal's name and value, and replaces m.Value with its masked form. If
// the plan has a flow, that checks the signal too.
func checkSignal(plan *compositor.Plan, secrets secret.Set, m *Message) error {
	if err := drive.CheckSignalName(m.Signal); err != nil {
		return err
	}
	if secrets.Redact(m.Signal) != m.Signal {
		return errors.New("the signal's name holds a secret, and it would be stored")
	}
	if len(m.Value) > maxSignalSize {
		return fmt.Errorf("the value of the signal %q is larger than %d MiB", m.Signal, maxSignalSize>>20)
	}
	if err := checkNesting(m.Value); err != nil {
		return fmt.Errorf("the value of the signal %q: %w", m.Signal, err)
	}
	value, err := encodeAnswer(signalValue(bytes.TrimSpace(m.Value)))
	if err != nil || !utf8.Valid(value) {
		return fmt.Errorf("the value of the signal %q is not JSON", m.Signal)
	}
	m.Value = secrets.RedactJSON(value)
	if driver := driverOf(plan); driver != nil {
		return driver.CheckSignal(m.Signal, m.Value)
	}
	return nil
}

// checkAnswer checks an answer against the call that waits for it. It sets m.Since, which ties
// the answer to this wait, so that it is not used if the same call later waits again.
func checkAnswer(plan *compositor.Plan, m *Message, waits *DeferredCall) error {
	if len(m.Answers.IDs()) == 0 || waits == nil || m.callID() != waits.ID {
		return errors.New("an answer must be for one waiting call")
	}
	m.Since = waits.Since
	owner, tool := findTool(plan, waits)
	result, err := m.Answers.resultFor(waits, tool)
	if err == nil && owner != nil && waits.Step != "" && waits.Kind == snapshot.KindResult && !waits.AskedByTool {
		innermost := waits.Step[strings.LastIndex(waits.Step, "/")+1:]
		err = checkStepResult(owner, innermost, result)
	}
	if err != nil {
		return answerError(waits, err)
	}

	// A denial, an error, and a result for an uncertain call end the call without its tool. Any
	// other answer needs the tool to be as it was when the call began to wait.
	_, hasValue := m.Answers.Calls[waits.ID]
	needsTool := !m.Answers.OnlyDeniesOrFails() && (!hasValue || waits.Kind != snapshot.KindUncertain)
	isDeclared := len(waits.Path) == 0 && !isDiscovered(waits.ToolDigest) // the plan may not know a sub-agent
	if needsTool && isDeclared && tool == nil {
		d := new(drift)
		d.lose("the tool %q changed or was removed while the call %s waits", waits.Name, waits.ID)
		return d.refusal()
	}
	return nil
}
